"""Finding out whether a device can build and run anything at all."""

import shutil
import zlib
from pathlib import Path

import numpy as np
import pyopencl as cl

from ...exceptions import SystemFailure
from .. import child
from . import source
from .compiler import build
from .discovery import driver_errors, handles


def probe(queue: cl.CommandQueue, options: str = "") -> None:
    built = build(queue, source.read("probe.cl"), options)
    value = np.array([41], np.uint32)
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    buffer = cl.Buffer(queue.context, flags, hostbuf=value)
    entry = cl.Kernel(built, "probe")
    entry.set_args(buffer)
    cl.enqueue_nd_range_kernel(queue, entry, (1,), (1,))
    cl.enqueue_copy(queue, value, buffer)
    if value[0] != 42:
        raise SystemFailure(f"expected 41 + 1 to be 42 on it, found {value[0]}")


def probe_in_child(index: int) -> None:
    """Probe in another process: PoCL aborts when it cannot link, or does not know the CPU."""
    # A cached probe says nothing of a linker that has changed since, so that is in the cache key.
    linker = shutil.which("ld")
    stamp = f"{linker} {linker and Path(linker).stat().st_mtime_ns}"
    try:
        child.call(_probe_device, index, f"-DLINKER={zlib.crc32(stamp.encode())}")
    except SystemFailure as failure:
        advice = "" if linker else " PoCL needs the linker `ld`: install binutils."
        raise SystemFailure(f"it cannot run a trivial kernel.{advice}\n{failure}") from None


def _probe_device(index: int, options: str) -> None:
    with driver_errors("running a trivial kernel"):
        probe(cl.CommandQueue(cl.Context([handles()[index]])), options)
