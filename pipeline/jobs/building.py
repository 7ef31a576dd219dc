"""Compiling a choice of kernels for a device, and the provenance of what they will compute."""

import logging
import socket
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from ..backends import Program, Session, Variant
from ..catalogue import Kernel
from ..exceptions import BuildError, InputError, SystemFailure
from ..records import Provenance
from ..records.identity import content_id

log = logging.getLogger(__name__)


@dataclass
class Build:
    """The kernels that compiled, and why each of the others did not compile or run."""

    session: Session
    variant: Variant
    programs: dict[Kernel, Program] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def fail(self, kernel: Kernel, failure: SystemFailure) -> None:
        verb = "build" if isinstance(failure, BuildError) else "run"
        log.warning("%s failed to %s:\n%s", kernel.name, verb, failure)
        self.programs.pop(kernel, None)
        self.failures[kernel.name] = str(failure)

    def require_some(self) -> None:
        if not self.programs:
            raise SystemFailure(f"no kernel could be run on {self.session.device.name}")

    def provenance(self) -> Provenance:
        device = self.session.device
        return Provenance(
            backend=device.backend,
            device=device.name,
            device_type=device.type,
            driver=device.driver,
            api=device.api,
            language=device.language,
            options=self.variant.options,
            width=self.variant.width,
            form=self.variant.form,
            source_hash=content_id([program.source for program in self.programs.values()]),
            host=socket.gethostname(),
            captured_at=datetime.now(UTC),
        )


def build(session: Session, kernels: Sequence[Kernel], variant: Variant) -> Build:
    supported = [kernel for kernel in kernels if session.supports(kernel, variant)]
    if lacking := ", ".join(kernel.name for kernel in kernels if kernel not in supported):
        message = f"no {variant.form} form on this device: {lacking}"
        if not supported:
            raise InputError(message)
        log.warning("skipped, with %s", message)
    result = Build(session, variant)
    for kernel, outcome in session.compile(supported, variant).items():
        if isinstance(outcome, BuildError):
            result.fail(kernel, outcome)
        else:
            result.programs[kernel] = outcome
    result.require_some()
    return result
