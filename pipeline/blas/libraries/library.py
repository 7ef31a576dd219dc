"""What is under test."""

import platform
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ...backends import Device
from ...records import Provenance
from ...routines import Routine
from ..cases import Choices
from ..outcomes import Function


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
    model = None
    with suppress(OSError):
        model = re.search(r"(?m)^model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    name = model[1].strip() if model else platform.processor() or platform.machine()
    return Provenance("host", name, "cpu")
