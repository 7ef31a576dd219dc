"""The BLAS that SciPy links, which in most of its wheels is OpenBLAS.

It is called directly, because SciPy's Python wrappers copy and reorder arrays, and so hide faults.
"""

import ctypes
from functools import partial
from typing import Any

import numpy as np
import scipy
from scipy.linalg import cython_blas

from ..routines.routine import Routine
from . import cblas
from .library import C_RESULTS, EVERY_TRANSPOSE, Function, Library, on_host

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def load() -> Library:
    """Use SciPy's own copy of CBLAS if it can be reached, since CBLAS also has row-major layout.

    A plain name such as `cblas_sgemm` is not trusted: on macOS it reaches the old Accelerate,
    which SciPy does not use. On Windows no name can be reached at all.
    """
    if hasattr(ctypes.CDLL(cython_blas.__file__), f"{cblas.SCIPY_PREFIX}cblas_sgemm"):
        return cblas.load(cython_blas.__file__, "scipy")
    built_with = scipy.show_config(mode="dicts")["Build Dependencies"]["blas"]
    version = f"{built_with['name']} {built_with['version']}"
    return Library("scipy", version, on_host(), _fortran, {"layout": ("col",), **EVERY_TRANSPOSE})


def _fortran(routine: Routine) -> Function | None:
    """The Fortran routine, from the pointers that SciPy publishes for Cython on every platform."""
    capsule = cython_blas.__pyx_capi__.get(routine.name)
    if capsule is None:
        return None
    address = _capsule_pointer(capsule, _capsule_name(capsule))
    count = sum(parameter.name != "layout" for parameter in routine.signature)
    entry = ctypes.CFUNCTYPE(C_RESULTS[routine.returns], *[ctypes.c_void_p] * count)(address)
    return partial(_call, entry, routine)


def _call(entry: Any, routine: Routine, **arguments: Any) -> Any:
    arguments.pop("layout", None)
    result = entry(*map(_by_reference, arguments.values()))
    # Fortran counts from 1, and gives 0 for no element.
    return result - (arguments["n"] > 0) if routine.returns == "index" else result


def _by_reference(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.ctypes.data
    if isinstance(value, np.float32):
        return ctypes.byref(ctypes.c_float.from_buffer_copy(value.tobytes()))
    return value.encode() if isinstance(value, str) else ctypes.byref(ctypes.c_int(value))
