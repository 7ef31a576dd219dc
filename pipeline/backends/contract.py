"""What every backend provides: describe its devices, compile kernels, run them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from ..catalogue import Kernel
from ..exceptions import BuildError
from ..floats import Bits
from .sweep_protocol import Sweeper


@dataclass(frozen=True)
class Device:
    backend: str
    name: str
    #: `discrete`, `integrated`, `accelerator` or `cpu`.
    type: str
    driver: str
    api: str
    language: str
    #: The backend's own number for the device.
    index: int = 0
    #: Where it is not part of the driver.
    compiler: str | None = None
    #: Its position under its own driver, which tells two like cards from one that is listed twice.
    place: int = 0
    #: `supported` or `unsupported`, where the device declares it. In OpenCL, CL_FP_DENORM.
    subnormals: str | None = None
    #: `full` or `embedded`, where the device declares it. In OpenCL, CL_DEVICE_PROFILE.
    device_profile: str | None = None
    #: OpenCL's name for the implementation that lists it. Two of them may list one processor.
    platform: str | None = None

    @property
    def selector(self) -> str:
        """The `--device` that names this device and no other."""
        return f"{self.backend}:#{self.index}"

    def __str__(self) -> str:
        return f"{self.name} ({self.selector})"


@dataclass(frozen=True)
class UserSource:
    """The user's own code for a kernel: an expression in x, y and z, or a function in a file."""

    text: str
    #: The function's name. None for an expression.
    entry: str | None = None


@dataclass(frozen=True)
class Variant:
    """One way for a device to compute a kernel."""

    options: str = ""
    width: int = 1
    native: bool = False
    user: UserSource | None = None

    @property
    def form(self) -> str:
        return "user" if self.user else "native" if self.native else "standard"


class Program(Protocol):
    """One kernel, compiled for one device and variant."""

    @property
    def source(self) -> str:
        """The text that decides its bits."""

    @property
    def launch_size(self) -> int | None:
        """Work-items in each group. None where there are no groups."""

    def run(self, operand_bits: Bits) -> Bits:
        """The outputs for operands given as one row each. Raises SystemFailure."""


class Session(Protocol):
    """A device that is open and known to work."""

    @property
    def device(self) -> Device: ...

    def supports(self, kernel: Kernel, variant: Variant) -> bool:
        """Whether the kernel has this form. Raises InputError for a variant that none can have."""

    def compile(
        self, kernels: Sequence[Kernel], variant: Variant
    ) -> dict[Kernel, Program | BuildError]:
        """A program for each kernel, or why there is none."""

    def compile_sweeps(
        self, kernels: Sequence[Kernel], variant: Variant, team: int
    ) -> dict[Kernel, Sweeper | BuildError]:
        """The same for sweeps. A vector draws on `team` blocks: one, or one for each lane."""


class Backend(Protocol):
    """A module that reaches devices."""

    def devices(self) -> list[Device]:
        """At least one device. Raises SystemFailure, saying why, if there is none."""

    def connect(self, device: Device) -> Session:
        """Raises SystemFailure if the device cannot build and run a trivial kernel."""
