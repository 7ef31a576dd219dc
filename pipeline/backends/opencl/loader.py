"""The two slow steps of opening a device, taken so that other threads can run meanwhile.

pyopencl holds Python's global lock while it loads the drivers and while it makes a context, and a
GPU needs tenths of a second for that. ctypes releases the lock, so these steps call the same OpenCL
loader through ctypes. If that fails, pyopencl takes the step again and names the error.
"""

import ctypes
import functools
from typing import Any

import pyopencl as cl
from pyopencl import _cl


def platforms() -> list[cl.Platform]:
    if loader := _loader():
        loader.clGetPlatformIDs(0, None, ctypes.byref(ctypes.c_uint()))
    return list(cl.get_platforms())


class Queue(cl.CommandQueue):
    """A queue that keeps its own context alive, which those of Intel's CPU driver do not."""

    def __init__(self, handle: cl.Device, properties: Any = 0) -> None:
        self._own_context = context(handle)
        super().__init__(self._own_context, handle, properties)


def context(handle: cl.Device) -> cl.Context:
    if loader := _loader():
        devices = (ctypes.c_void_p * 1)(handle.int_ptr)
        if address := loader.clCreateContext(None, 1, devices, None, None, None):
            return cl.Context.from_int_ptr(address, retain=False)
    return cl.Context([handle])


@functools.cache
def _loader() -> ctypes.CDLL | None:
    """Except on Windows, looking up a symbol in a library also searches those that it links."""
    try:
        library = ctypes.CDLL(_cl.__file__)
        library.clCreateContext.restype = ctypes.c_void_p
    except (OSError, AttributeError):
        return None
    return library
