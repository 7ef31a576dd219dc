"""Any shared library with the CBLAS interface. Its integers may have 32 or 64 bits."""

import ctypes
import os
import platform
import sys
from pathlib import Path
from typing import Any

import numpy as np

from ...exceptions import InputError
from ..routines import BLAS
from ..routines.routine import Routine
from .library import C_RESULTS, EVERY_TRANSPOSE, Function, Library, on_host

_TRANSPOSE = {"N": 111, "T": 112, "C": 113}
_ENUMS = {
    "layout": {"row": 101, "col": 102},
    **dict.fromkeys(("trans", "transa", "transb"), _TRANSPOSE),
    "uplo": {"U": 121, "L": 122},
    "diag": {"N": 131, "U": 132},
    "side": {"L": 141, "R": 142},
}
# SciPy's wheels rename their copy of OpenBLAS, so that it cannot clash with another.
SCIPY_PREFIX = "scipy_"
_PREFIXES = (SCIPY_PREFIX, "")
_OLDER_NAMES = {"sgemmtr": ("sgemmt",)}


def load(path: str | os.PathLike[str], name: str | None = None) -> Library:
    """The routines may be in the file itself, or in a library that it links."""
    file = Path(path).absolute() if Path(path).is_file() else Path(path)
    try:
        handle = ctypes.CDLL(str(file))
    except OSError as error:
        raise InputError(f"expected a shared library, or module:object; {error}") from None

    integer = _integer_type(handle)

    def function(routine: Routine) -> Function | None:
        names = (routine.name, *_OLDER_NAMES.get(routine.name, ()))
        entry = _symbol(handle, *(f"cblas_{name}" for name in names))
        if entry is None:
            return None
        entry.restype = C_RESULTS[routine.returns]
        return lambda **arguments: entry(*(_as_c(integer, *named) for named in arguments.items()))

    if not any(map(function, BLAS.values())):
        raise InputError(f"expected CBLAS routines, such as cblas_sgemm, in {file}; found none")
    version = _openblas_configuration(handle)
    return Library(name or file.name, version, on_host(), function, EVERY_TRANSPOSE)


def _integer_type(handle: ctypes.CDLL) -> Any:
    """The type to pass sizes and strides as.

    Each integer argument has a whole register or stack slot, and a 32-bit library reads its low
    half. So a full-width integer suits both kinds of library. Only Apple's ARM convention packs
    the stack, and there the library's own width must be found.
    """
    packs_the_stack = (sys.platform, platform.machine()) == ("darwin", "arm64")
    return ctypes.c_int if packs_the_stack and not has_wide_integers(handle) else ctypes.c_ssize_t


def has_wide_integers(handle: ctypes.CDLL) -> bool:
    """Call sasum with a length that is 1 as a 32-bit integer, and negative as a 64-bit one."""
    entry = _symbol(handle, "cblas_sasum")
    if entry is None:
        return False
    entry.restype = ctypes.c_float
    one = ctypes.c_float(1)
    return bool(entry(ctypes.c_int64(1 - 2**32), ctypes.byref(one), ctypes.c_int64(1)) == 0)


def _as_c(integer: Any, name: str, value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return ctypes.c_void_p(value.ctypes.data)
    if isinstance(value, np.float32):
        return ctypes.c_float.from_buffer_copy(value.tobytes())
    return ctypes.c_int(_ENUMS[name][value]) if isinstance(value, str) else integer(value)


def _symbol(handle: ctypes.CDLL, *names: str) -> Any:
    found = (getattr(handle, prefix + name, None) for name in names for prefix in _PREFIXES)
    return next(filter(None, found), None)


def _openblas_configuration(handle: ctypes.CDLL) -> str | None:
    """OpenBLAS's version, and the kernels that it chose for this CPU, which affect its results."""
    entry = _symbol(handle, "openblas_get_config")
    if entry is None:
        return None
    entry.restype = ctypes.c_char_p
    return " ".join(entry().decode().split())
