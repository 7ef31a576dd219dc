"""A library under test, and what the adapters for different libraries share."""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ...backends import Device
from ...backends.processor import processor_name
from ...lanes import Provenance
from ..cases.case import LibraryChoices
from ..routines.routine import Routine

#: Takes a routine's arguments by name, and works on the arrays in place.
Function = Callable[..., Any]

#: The choices of a library that takes ConjTrans, as every BLAS must.
EVERY_TRANSPOSE: LibraryChoices = dict.fromkeys(("trans", "transa", "transb"), ("N", "T", "C"))
#: The C type for each value of `Routine.returns`.
C_RESULTS = {"real": ctypes.c_float, "index": ctypes.c_int, None: None}


@dataclass(frozen=True)
class Library:
    name: str
    version: str | None
    provenance: Provenance
    #: The library's function for a routine. None if the library lacks the routine.
    function: Callable[[Routine], Function | None]
    choices: LibraryChoices = field(default_factory=dict)


def on_device(device: Device, options: str = "") -> Provenance:
    return Provenance(
        device.backend, device.name, device.type, device.driver, options=options or None
    )


def on_host() -> Provenance:
    return Provenance("host", processor_name(), "cpu")
