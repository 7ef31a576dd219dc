"""The result of compiling kernels for a device, and the provenance of what they compute."""

import logging
import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Generic, Self, TypeVar

from ..catalogue import Catalogue, Kernel
from ..exceptions import BuildError, NoKernelRan, SystemFailure
from ..floats import F32
from ..lanes import Provenance
from ..lanes.identity import content_id
from ..parallel.child import Crash
from . import USER_CODE_BACKENDS
from .contract import Compiled, Device, Outcomes, Program, Session, UnsupportedVariant, Variant
from .sources import is_cast
from .user_types import entry_mistake

log = logging.getLogger(__name__)

AnyCompiled = TypeVar("AnyCompiled", bound=Compiled)
Result = TypeVar("Result")


@dataclass
class Build(Generic[AnyCompiled]):
    """The kernels that work, and why each of the others did not compile or run."""

    device: Device
    variant: Variant
    programs: dict[Kernel, AnyCompiled] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    #: The first crash or hang of the user's code, which may name its input.
    crash: Crash | None = None

    def add(self, kernels: Sequence[Kernel], outcomes: Outcomes[AnyCompiled]) -> Self:
        """Record what the compiler made of `kernels`. Those with no outcome are unsupported."""
        if unsupported := [kernel for kernel in kernels if kernel not in outcomes]:
            message = self._why_unsupported(unsupported)
            if not outcomes:
                raise UnsupportedVariant(message)
            log.warning("skipped as %s", message)
        for kernel in filter(outcomes.__contains__, kernels):
            outcome = outcomes[kernel]
            if not isinstance(outcome, BuildError):
                self.programs[kernel] = outcome
            elif self.variant.user:
                raise UnsupportedVariant(_why_not_built(kernel, self.variant, self.device, outcome))
            else:
                self.fail(kernel, outcome)
        self.require_programs()
        return self

    def _why_unsupported(self, kernels: Sequence[Kernel]) -> str:
        names, dtype = ", ".join(kernel.name for kernel in kernels), kernels[0].dtype
        lacking = f"{self.variant.form} form"
        if dtype == F32 or self.variant.via_f32:
            return f"unsupported, with no {lacking} on this device: {names}"
        lacking = f"{lacking} in" if self.device.has_type(dtype) else "type for"
        return (
            f"unsupported, with no {lacking} {dtype.name} on this device: {names}. "
            "--via-f32 computes in float32, and rounds the results."
        )

    def fail(self, kernel: Kernel, failure: SystemFailure) -> None:
        verb = "build" if isinstance(failure, BuildError) else "run"
        log.warning("%s failed to %s:\n%s", kernel.name, verb, failure)
        self.programs.pop(kernel, None)
        self.failures[kernel.name] = str(failure)
        self.crash = self.crash or (failure if isinstance(failure, Crash) else None)

    def drop_failed(self, results: Mapping[Kernel, Result | SystemFailure]) -> dict[Kernel, Result]:
        """Record the kernels that failed, and return the results of the others."""
        for kernel, result in results.items():
            if isinstance(result, SystemFailure):
                self.fail(kernel, result)
        return {k: result for k, result in results.items() if not isinstance(result, SystemFailure)}

    def require_programs(self) -> None:
        if not self.programs:
            first_lines = (reason.partition("\n")[0] for reason in self.failures.values())
            cause = f": {why}" if (why := self.crash or next(first_lines, None)) else ""
            message = f"no kernel could be run on {self.device.name}{cause}"
            raise NoKernelRan(message, [*self.failures])

    @property
    def is_self_contained(self) -> bool:
        """Whether the recorded source is all the code. Globals and headers are not recorded."""
        if self.device.backend in USER_CODE_BACKENDS:
            return USER_CODE_BACKENDS[self.device.backend].isolates
        return "include" not in f"{self.variant.options} {self.variant.stored_source}"

    def provenance(self) -> Provenance:
        catalogue = Catalogue.holding(self.programs)
        launch_sizes = {program.launch_size for program in self.programs.values()}
        return replace(
            provenance_of(self.device, self.variant, catalogue),
            launch_size=launch_sizes.pop() if len(launch_sizes) == 1 else None,
            source_hash=content_id([program.source for program in self.programs.values()]),
            captured_at=datetime.now(UTC),
            failures=tuple(sorted(self.failures.items())),
        )


def provenance_of(device: Device, variant: Variant, catalogue: Catalogue) -> Provenance:
    """The part of a run's provenance that is known before anything is compiled."""
    return Provenance(
        backend=device.backend,
        device=device.name,
        device_type=device.type,
        driver=device.driver,
        api=variant.arrays or device.api,
        language=device.language,
        compiler=device.compiler,
        subnormals=device.subnormals,
        device_profile=device.device_profile,
        options=variant.options,
        width=variant.width,
        form=variant.form,
        source=variant.stored_source,
        host=socket.gethostname(),
        labels=device.labels,
        computed_in=F32.name if variant.via_f32 else None,
    ).with_catalogue(catalogue)


def build(session: Session, kernels: Sequence[Kernel], variant: Variant) -> Build[Program]:
    variant.check_kernels(kernels)
    supported = [kernel for kernel in kernels if session.supports(kernel, variant)]
    outcomes = session.compile(supported, variant) if supported else {}
    return Build[Program](session.device, variant).add(kernels, outcomes)


def _why_not_built(kernel: Kernel, variant: Variant, device: Device, error: Exception) -> str:
    user = variant.user
    if user and user.entry and (why := entry_mistake(user.text, user.entry, kernel, str(error))):
        return why
    hint = _entry_hint(kernel, variant, device)
    return f"your code does not compile as {device.language}.{hint}\n{error}"


def _entry_hint(kernel: Kernel, variant: Variant, device: Device) -> str:
    if kernel.dtype != F32 and not variant.via_f32:
        result = f"{kernel.dtype.name} or its bits" if is_cast(kernel) else kernel.dtype.name
        return (
            f" It must take the device's own type for {kernel.operand_dtype.name}, and return "
            f"{result}. For code that computes in float32, give --via-f32."
        )
    if not (variant.user and variant.user.entry) or device.language == "c":  # Its log says more.
        return ""
    return (
        f" An error outside your source means that {variant.user.entry} is missing, takes "
        f"neither scalars nor vectors of --width {variant.width}, or does not return float32 (for "
        "an integer kernel, an unsigned integer)."
    )
