"""The libraries that can be checked, and opening the one that `--library` names."""

import importlib
import os
import re
from pathlib import Path

from ...exceptions import InputError
from .library import Library

#: For each named library: the module whose `load` opens it, and the options that `load` takes.
_NAMED = {
    "builtin": (".builtin", ("device", "options")),
    "scipy": (".scipy_blas", ()),
    "cublas": (".cublas", ("device",)),
}


def is_shared_library(library: object) -> bool:
    """Whether it is a file, or a name such as libopenblas.so.0 for the system's loader to find."""
    if not isinstance(library, str | os.PathLike):
        return False
    is_name = re.fullmatch(r"[^/:]+\.(so(\.\d+)*|dylib|dll)", os.fspath(library))
    return Path(library).is_file() or bool(is_name)


def open_library(library: object, device: str | None, options: str) -> Library:
    """`library` is a name, a CBLAS shared library, `module:object`, or the object itself."""
    given: tuple[object, ...] = (library,)
    takes: tuple[str, ...] = ()
    if isinstance(library, str) and library in _NAMED:
        (module, takes), given = _NAMED[library], ()
    elif is_shared_library(library):
        module = ".cblas"
    elif not isinstance(library, str | os.PathLike) or ":" in str(library):
        module = ".python_object"
    else:
        raise InputError(
            f"expected the library to be {', '.join(_NAMED)}, module:object, or a shared library's "
            f"path or name, such as libopenblas.so.0; found {str(library)!r}"
        )
    stated = {name: value for name, value in (("device", device), ("options", options)) if value}
    if unwanted := stated.keys() - takes:
        fitting = " and ".join(name for name, (_, its) in _NAMED.items() if min(unwanted) in its)
        raise InputError(f"--{min(unwanted)} is only for {fitting}")
    opened: Library = importlib.import_module(module, __name__).load(*given, **stated)
    return opened
