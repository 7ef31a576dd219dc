"""Running under the default floating-point mode, whatever the host has been switched to.

Loading a library that was linked with fast math turns on flush-to-zero for the whole thread, and
any C code may change the rounding direction. Either would silently corrupt a reference.
"""

import ctypes
import ctypes.util
import functools
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ..exceptions import SystemFailure

# As doubles: 2^-149, and two values on which each directed rounding differs from the nearest.
_PROBE = np.array([0x36A0000000000000, 0x3FF0000010000000, 0x3FF0000030000000], np.uint64)
_PROBE_ROUNDED = [0x0000_0001, 0x3F80_0000, 0x3F80_0002]
_FENV_BYTES = 256  # Ample: fenv_t takes 8 to 32 bytes on the platforms that NumPy supports.


def is_default_mode() -> bool:
    """Whether this thread rounds to nearest and keeps subnormal operands and results."""
    with np.errstate(all="ignore"):
        rounded = _PROBE.view(np.float64).astype(np.float32)
        widened = rounded.astype(np.float64).view(np.uint64)
    return rounded.view(np.uint32).tolist() == _PROBE_ROUNDED and bool(widened[0] == _PROBE[0])


@contextmanager
def default_mode() -> Iterator[None]:
    """Compute in the default mode with NumPy's warnings off, then put the caller's mode back."""
    with np.errstate(all="ignore"):
        if is_default_mode():
            yield
            return
        libm, default = _environment_control()
        saved = ctypes.create_string_buffer(_FENV_BYTES)
        libm.fegetenv(saved)
        try:
            libm.fesetenv(default)
            if not is_default_mode():
                raise _refusal()
            yield
        finally:
            libm.fesetenv(saved)


@functools.cache
def _environment_control() -> tuple[ctypes.CDLL, ctypes.c_void_p]:
    """The C library that has `fesetenv`, and its FE_DFL_ENV."""
    if sys.platform not in ("linux", "darwin"):
        raise _refusal()
    libm = ctypes.CDLL(ctypes.util.find_library("m"))
    if sys.platform == "darwin":
        return libm, ctypes.c_void_p(ctypes.addressof(ctypes.c_char.in_dll(libm, "_FE_DFL_ENV")))
    return libm, ctypes.c_void_p(-1)


def _refusal() -> SystemFailure:
    return SystemFailure(
        "expected the host to round to nearest and keep subnormals, but its floating-point mode "
        "has been changed and cannot be reset. A library built with fast math is the usual "
        "cause: run ulpmap in a process that does not load it."
    )
