"""A C device's selector, and what a run records about its library and its processor."""

import os
import platform
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Self

from ...exceptions import InputError
from ...parallel.c_worker import Loaded
from ..contract import Device
from ..processor import processor_features, processor_name
from . import compiler

_ON = " on "
_SOURCE = "C source"
#: The notes that compilers leave in a library's `.comment` section.
_COMPILER = re.compile(rb"\0(GCC: \([ -~]{1,80}|(?:[A-Za-z]+ )?clang version [ -~]{1,120})(?=\0)")


class Selector(NamedTuple):
    """What follows `c:`. With no library, the device compiles the user's source."""

    library: str = ""
    symbol: str | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        library, colon, symbol = text.rpartition(":")
        if not colon or "/" in symbol:
            library, symbol = text, ""
        elif not (library and re.fullmatch(r"[A-Za-z_][\w.$]*", symbol)):
            raise InputError(
                "expected c:LIBRARY or c:LIBRARY:SYMBOL, such as c:libm.so.6 or "
                f"c:./libmine.so:my_expf; found 'c:{text}'"
            )
        if library.endswith(".c"):
            raise InputError(
                f"expected a shared library; found {library}. To compile it, give --device c "
                f"--source {library} --entry {symbol or 'FUNCTION'}"
            )
        if "/" in library:
            library = str(Path(os.path.expanduser(library)).absolute())  # noqa: PTH111
        return cls(library, symbol or None)

    def __str__(self) -> str:
        return ":".join(filter(None, self))


def with_absolute_path(selector: str) -> str:
    """A whole selector, such as `c:./libmine.so`, as it must be given in another folder."""
    return f"c:{Selector.parse(selector.partition(':')[2].strip())}"


def of_source() -> Device:
    libc = " ".join(platform.libc_ver()).strip() or "an unknown C library"
    return _device(_SOURCE, Selector(), libc, compiler.version(), {})


def of_library(selector: Selector, loaded: Loaded) -> Device:
    """The name has neither the folder nor the hash, so a rebuilt library keeps its timeline."""
    path = Path(loaded.path).absolute()
    name = str(selector._replace(library=Path(selector.library).name))
    driver = ", ".join(filter(None, [_version(loaded), f"sha256 {loaded.sha256[:12]}"]))
    compilers = dict.fromkeys(note.decode() for note in _COMPILER.findall(path.read_bytes()))
    labels = {"library": str(path), "library_sha256": loaded.sha256}
    return _device(name, selector, driver, "; ".join(compilers) or None, labels)


def selector_for(device_name: str, labels: Mapping[str, str]) -> str | None:
    name = device_name.rpartition(_ON)[0]
    if name == _SOURCE or "library" not in labels:
        return "c" if name == _SOURCE else None
    return f"c:{Selector(labels['library'], name.partition(':')[2])}"


def _device(
    name: str, selector: Selector, driver: str, built_by: str | None, labels: dict[str, str]
) -> Device:
    # glibc chooses each function's code by the CPU's features, and its tunables can mask them.
    labels |= {
        "cpu_features": processor_features(),
        "glibc_tunables": os.environ.get("GLIBC_TUNABLES", ""),
    }
    return Device(
        "c", f"{name}{_ON}{processor_name()}", "cpu", driver, api="c", language="c",
        compiler=built_by, code=str(selector),
        labels=tuple(sorted((key, value) for key, value in labels.items() if value)),
    )  # fmt: skip


def _version(loaded: Loaded) -> str | None:
    """glibc's own for its libm, or else the numbers in the file's name, as in libmine.so.1.2."""
    real, libc = Path(loaded.path).resolve(), Path(loaded.libc_path).resolve()
    is_system = real.parent == libc.parent and re.match(r"lib(c|m|mvec)[.-]", real.name)
    if is_system and platform.libc_ver()[0]:
        return " ".join(platform.libc_ver())
    numbered = re.fullmatch(r"(.+)\.so\.([\d.]+)", real.name)
    return f"{numbered[1]} {numbered[2]}" if numbered else None
