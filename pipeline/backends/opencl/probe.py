"""Finding out whether a device can build and run anything at all."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import platformdirs
import pyopencl as cl

from ...exceptions import SystemFailure
from ...records.identity import content_id
from .. import child
from ..contract import Device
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


def probe_in_child(device: Device) -> None:
    """Probe in another process: PoCL aborts when it cannot link, or does not know the CPU.

    That is slow, so a pass is remembered until the driver, its settings or the linker change.
    """
    linker = shutil.which("ld")
    settings = {name: value for name, value in os.environ.items() if name.startswith("POCL_")}
    stamp = content_id(
        [device.name, device.driver, cl.__file__, settings],
        [linker, linker and Path(linker).stat().st_mtime_ns],
    )
    passed = platformdirs.user_cache_path("ulpmap") / f"probed-{stamp}"
    if os.access(passed, os.F_OK):
        return
    try:  # The option keeps PoCL from answering out of its own cache.
        child.call(_probe_device, device.index, f"-DSTAMP_{stamp}")
    except SystemFailure as failure:
        advice = "" if linker else " PoCL needs the linker `ld`: install binutils."
        raise SystemFailure(f"it cannot run a trivial kernel.{advice}\n{failure}") from None
    with suppress(OSError):
        passed.parent.mkdir(parents=True, exist_ok=True)
        passed.touch()


def _probe_device(index: int, options: str) -> None:
    with driver_errors("running a trivial kernel"):
        probe(cl.CommandQueue(cl.Context([handles()[index]])), options)
