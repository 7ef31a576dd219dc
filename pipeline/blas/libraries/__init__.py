"""The libraries that can be checked, and opening the one that `--library` names."""

import importlib
import os
from pathlib import Path

from ...exceptions import InputError
from .library import Library

#: For each named library: the module whose `load` opens it, and the options that `load` takes.
_NAMED = {
    "builtin": (".builtin", ("device", "options")),
    "scipy": (".scipy_blas", ()),
    "cublas": (".cublas", ("device",)),
}


def open_library(library: object, device: str | None, options: str) -> Library:
    """`library` is a name, a CBLAS shared library's path, `module:object`, or the object itself."""
    given: tuple[object, ...] = (library,)
    takes: tuple[str, ...] = ()
    if isinstance(library, str) and library in _NAMED:
        (module, takes), given = _NAMED[library], ()
    elif isinstance(library, str | os.PathLike) and Path(library).is_file():
        module = ".cblas"
    elif not isinstance(library, str | os.PathLike) or ":" in str(library):
        module = ".python_object"
    else:
        raise InputError(
            f"expected the library to be {', '.join(_NAMED)}, module:object, or the path of a "
            f"shared library; found {str(library)!r}"
        )
    stated = {name: value for name, value in (("device", device), ("options", options)) if value}
    if unwanted := stated.keys() - takes:
        fitting = " and ".join(name for name, (_, its) in _NAMED.items() if min(unwanted) in its)
        raise InputError(f"--{min(unwanted)} is only for {fitting}")
    opened: Library = importlib.import_module(module, __name__).load(*given, **stated)
    return opened
