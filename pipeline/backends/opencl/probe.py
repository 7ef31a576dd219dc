"""Finding out whether a device can build and run anything at all."""

import shutil
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pyopencl as cl

from ...exceptions import SystemFailure
from . import source
from .compiler import build
from .discovery import handles

_TIMEOUT_S = 120
_CHILD = f"import sys; sys.path[:] = sys.argv[3:]; import {__name__} as p; p.main(*sys.argv[1:3])"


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
    options = f"-DLINKER={zlib.crc32(stamp.encode())}"
    command = [sys.executable, "-c", _CHILD, str(index), options, *sys.path]
    try:
        child = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=_TIMEOUT_S
        )
    except subprocess.TimeoutExpired:
        raise SystemFailure(f"a trivial kernel did not finish in {_TIMEOUT_S} s") from None
    if child.returncode:
        advice = "" if linker else "PoCL needs the linker `ld`: install binutils. "
        said = child.stderr.strip() or f"it crashed with status {child.returncode}"
        raise SystemFailure(f"it cannot build and run a trivial kernel. {advice}\n{said}")


def main(index: str, options: str) -> None:
    try:
        probe(cl.CommandQueue(cl.Context([handles()[int(index)]])), options)
    except (cl.Error, SystemFailure) as failure:
        sys.exit(str(failure))
