"""What is under test."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ...backends import Device
from ...backends.processor import processor_name
from ...lanes import Provenance
from ..cases import Choices
from ..outcomes import Function
from ..routines import Routine

#: The choices of a library that takes ConjTrans, as every BLAS must.
EVERY_TRANSPOSE: Choices = dict.fromkeys(("trans", "transa", "transb"), ("N", "T", "C"))


@dataclass(frozen=True)
class Library:
    name: str
    version: str | None
    provenance: Provenance
    #: The library's function for a routine. None if it lacks one.
    function: Callable[[Routine], Function | None]
    choices: Choices = field(default_factory=dict)


def on_device(device: Device, options: str = "") -> Provenance:
    return Provenance(
        device.backend, device.name, device.type, device.driver, options=options or None
    )


def on_host() -> Provenance:
    return Provenance("host", processor_name(), "cpu")
