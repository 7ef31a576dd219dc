"""What every backend provides: it describes its devices, compiles kernels, and runs them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

from ..catalogue import Kernel
from ..exceptions import BuildError, InputError
from ..floats import F32, Bits, FloatFormat
from .sweep_protocol import Records, ScreenResult
from .user_types import require_own_floats

Before = TypeVar("Before")
After = TypeVar("After")

#: How a run's record of a source file begins. The name of the function follows.
ENTRY_COMMENT = "// entry: "

#: For each kernel, what the compiler made of it, or why it did not compile.
Outcomes = dict[Kernel, After | BuildError]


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
    #: None if the compiler is part of the driver.
    compiler: str | None = None
    #: Its position in its own driver's list. This tells two equal cards from one listed twice.
    place: int = 0
    #: `supported` or `unsupported`, if the device declares it. In OpenCL, CL_FP_DENORM.
    subnormals: str | None = None
    #: `full` or `embedded`, if the device declares it. In OpenCL, CL_DEVICE_PROFILE.
    device_profile: str | None = None
    #: The OpenCL platform that lists the device. Two platforms may list the same processor.
    platform: str | None = None
    #: The names of the narrow formats for which it has a type of its own.
    narrow_formats: tuple[str, ...] = ()
    #: For a C device, what follows `c:` in its selector. It has no index.
    code: str | None = None
    #: What else its runs record, as labels in order of their keys.
    labels: tuple[tuple[str, str], ...] = ()

    def has_type(self, dtype: FloatFormat) -> bool:
        return dtype == F32 or dtype.name in self.narrow_formats

    @property
    def selector(self) -> str:
        """The `--device` that names this device and no other."""
        place = f"#{self.index}" if self.code is None else self.code
        return f"{self.backend}:{place}" if place else self.backend

    def __str__(self) -> str:
        return f"{self.name} ({self.selector})"


@dataclass(frozen=True)
class UserSource:
    """The user's own code for a kernel: an expression in x, y and z, or a function in a file."""

    text: str
    #: The function's name, or None for an expression.
    entry: str | None = None
    #: The file that the text came from, beside which a C compiler looks for headers.
    path: Path | None = None


@dataclass(frozen=True)
class Variant:
    """One way for a device to compute a kernel."""

    options: str = ""
    width: int = 1
    native: bool = False
    user: UserSource | None = None
    #: Whether a narrow format's results are computed in float32, and then rounded.
    via_f32: bool = False
    #: What a Python function is given: `numpy`, `torch` or `cuda`. None leaves it open.
    arrays: str | None = None

    @property
    def form(self) -> str:
        return "user" if self.user else "native" if self.native else "standard"

    @property
    def is_plain(self) -> bool:
        """Whether it asks nothing of a compiler, so that code on the host can have it."""
        return not (self.options or self.native or self.user) and self.width == 1

    @property
    def stored_source(self) -> str | None:
        """The user's code, as a run records it."""
        if self.user and self.user.entry:
            return f"{ENTRY_COMMENT}{self.user.entry}\n{self.user.text}"
        return self.user.text if self.user else None

    def check_kernels(self, kernels: Sequence[Kernel]) -> None:
        if self.user and len(kernels) != 1:
            raise InputError("your own code needs exactly one --kernel: the one that it computes")
        if self.via_f32 and any(kernel.dtype == F32 for kernel in kernels):
            raise InputError("--via-f32 goes with a narrow format, such as --dtype bf16; found f32")
        if self.user and self.user.entry:
            require_own_floats(self.user.text, self.user.entry, kernels[0], self.via_f32)

    def refuse_arrays(self) -> None:
        if self.arrays:
            raise UnsupportedVariant("--arrays goes with a Python function as the device")

    def check_width(self, language: str, widths: Sequence[int]) -> None:
        if self.width not in widths:
            listed = ", ".join(map(str, widths))
            raise UnsupportedVariant(f"{language}'s vector widths are {listed}; found {self.width}")


class UnsupportedVariant(InputError):
    """This device lacks the variant, or cannot compile the user's code. Another device might."""


class Compiled(Protocol):
    """What a run records about a compiled kernel."""

    @property
    def source(self) -> str:
        """All the text that its outputs depend on."""

    @property
    def launch_size(self) -> int | None:
        """Work-items in each work-group, or None on a device that has no work-groups."""


@dataclass(frozen=True)
class ProgramRecord:
    """A picklable stand-in for a kernel that was compiled in another process."""

    source: str
    launch_size: int | None

    @staticmethod
    def of(kernel: Kernel, compiled: Compiled) -> "ProgramRecord":
        return ProgramRecord(compiled.source, compiled.launch_size)


class Program(Compiled, Protocol):
    """One kernel, compiled for one device and variant."""

    def run(self, operand_bits: Bits) -> Bits:
        """Compute the outputs, given one row of bits for each operand. Raises SystemFailure."""


class Judge(Protocol):
    """Compares a kernel's outputs with their exact values, on the device."""

    #: The most blocks in one launch, and the most launches that may be unfinished at once.
    most_blocks: int
    most_in_flight: int

    def evaluate(self, operand_bits: Bits) -> Callable[[], Bits]:
        """Start computing references, and return a function that waits for four words a lane.

        For a unary kernel those are a TABLE_VALUE. For a search they are two float64s: the result
        and, if that is a power of two, the sign of |exact value| - |result|, or NaN if unknown.
        """

    def launch(self, specs: Records) -> Callable[[], ScreenResult]:
        """Start screening whole block sets, and return a function that waits for the result.

        A block whose `first` is past its `last` is evaluated to fill the vectors, but not judged.
        """


class Sweeper(Compiled, Protocol):
    """One kernel, compiled for a sweep, in which it generates its own operands."""

    #: The vector width for which a table must be laid out.
    judge_width: int

    def outputs(self, specs: Records) -> Bits:
        """The outputs of one block set: a row for each block, indexed by offset."""

    def judge(self, table: Bits | None, limits: Bits | None) -> Judge:
        """Give the judge the words of a unary kernel's table, and of a profile's limits.

        Raises SystemFailure, with the reason, if the device cannot judge.
        """


@dataclass(frozen=True)
class Session(ABC):
    """A device that is open and known to work. Each method may raise UnsupportedVariant."""

    device: Device

    @property
    def needs_tables(self) -> bool:
        """Whether the device judges the sweeps of unary kernels, and so needs their tables."""
        return True

    @abstractmethod
    def supports(self, kernel: Kernel, variant: Variant) -> bool:
        """Whether the device has this kernel in the variant's form."""

    @abstractmethod
    def compile(self, kernels: Sequence[Kernel], variant: Variant) -> Outcomes[Program]: ...

    @abstractmethod
    def compile_sweeps(
        self,
        kernels: Sequence[Kernel],
        variant: Variant,
        blocks_per_vector: int,
        has_verdicts: bool,
    ) -> Outcomes[Sweeper]:
        """`blocks_per_vector` is 1, or the width if each lane comes from a different block.

        With `has_verdicts`, the judge of each unary kernel applies a profile's limits.
        """


class Backend(Protocol):
    """A module that lists devices and opens them."""

    def devices(self) -> list[Device]:
        """At least one device. Raises SystemFailure, with the reason, if there is none."""

    def connect(self, device: Device) -> Session:
        """Raises SystemFailure if the device cannot build and run a trivial kernel."""


class UserCodeBackend(Protocol):
    """A module that makes a device out of the user's own code."""

    def open_selector(self, text: str, arrays: str | None, timeout_s: float) -> Session:
        """Load the code that the selector `BACKEND:text` names. `arrays` is the variant's.

        The time limit is for a backend that runs the code in child processes of its own.
        """

    def selector_for(self, device_name: str, labels: Mapping[str, str]) -> str | None:
        """The selector that loads the device of a run with this name and these labels, if any."""


def or_build_error(build: Callable[..., After], *arguments: object) -> After | BuildError:
    """Call a compiler, and return its error in place of raising it."""
    try:
        return build(*arguments)
    except BuildError as failure:
        return failure


def map_compiled(
    convert: Callable[[Kernel, Before], After], outcomes: Outcomes[Before]
) -> Outcomes[After]:
    """Convert each kernel that compiled, and pass the errors of the others through."""
    return {
        kernel: outcome if isinstance(outcome, BuildError) else convert(kernel, outcome)
        for kernel, outcome in outcomes.items()
    }
