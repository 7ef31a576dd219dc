"""Finding out whether a device can build and run kernels at all."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import pyopencl as cl
from numpy.typing import NDArray

from ...exceptions import SystemFailure
from ...lanes.identity import content_id
from ...parallel import child
from ..contract import Device
from . import source
from .compiler import build
from .discovery import driver_errors, handles

#: A working PoCL takes a second or two.
TIMEOUT_S = 60.0

_INSTALL_LINKER = "PoCL needs the linker `ld`: install binutils."
_INSTALL_POCL = (
    "Check that the linker `ld` works. If it does, this PoCL does not work on this CPU: install a "
    "later one, such as Debian's pocl-opencl-icd or, without root, conda-forge's pocl. Set "
    "OCL_ICD_VENDORS to its etc/OpenCL/vendors folder if that is not under /."
)


def probe(queue: cl.CommandQueue) -> None:
    (value,) = _run(queue, "probe.cl", "", np.array([41], np.uint32))
    if value != 42:
        raise SystemFailure(f"expected 41 + 1 to be 42; found {value}")


def probe_in_child(device: Device) -> None:
    """Probe PoCL in a child, because it aborts or hangs if it cannot link or mistakes the CPU.

    That is slow, so a pass is cached until the driver, its settings, the CPU or the linker change.
    """
    linker = shutil.which("ld")
    settings = {name: value for name, value in os.environ.items() if name.startswith("POCL_")}
    instruction_sets = np.show_config(mode="dicts")["SIMD Extensions"]
    stamp = content_id(
        [device.name, device.driver, cl.__file__, settings, instruction_sets],
        [linker, linker and Path(linker).stat().st_mtime_ns, source.read("probe_vectors.cl")],
    )
    passed = platformdirs.user_cache_path("ulpmap") / f"probed-{stamp}"
    if os.access(passed, os.F_OK):
        return
    try:  # The option keeps PoCL from answering out of its own cache.
        child.call(_probe_device, device.index, f"-DSTAMP_{stamp}", timeout_s=TIMEOUT_S)
    except SystemFailure as failure:
        advice = _INSTALL_POCL if linker else _INSTALL_LINKER
        raise SystemFailure(f"it cannot run a simple kernel. {advice}\n{failure}") from None
    with suppress(OSError):
        passed.parent.mkdir(parents=True, exist_ok=True)
        passed.touch()


def _probe_device(index: int, options: str) -> None:
    values = np.arange(1, 33, dtype=np.float32)
    with driver_errors("running a simple kernel"):
        queue = cl.CommandQueue(cl.Context([handles()[index]]))
        found = _run(queue, "probe_vectors.cl", options, values)
    # Far looser than any specification: this looks for garbage, and does not judge accuracy.
    for lane in np.flatnonzero(~np.isclose(found, values**2, rtol=1e-2)):
        raise SystemFailure(
            f"expected exp(2 log {values[lane]:g}) to be {values[lane] ** 2:g} in a vector of 16; "
            f"found {found[lane]:g}"
        )


def _run(queue: cl.CommandQueue, path: str, options: str, values: NDArray[Any]) -> NDArray[Any]:
    """Run one work-item of the file's kernel `probe` on the array, and return the result."""
    built = build(queue, source.read(path), options)
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    buffer = cl.Buffer(queue.context, flags, hostbuf=values)
    entry = cl.Kernel(built, "probe")
    entry.set_args(buffer)
    cl.enqueue_nd_range_kernel(queue, entry, (1,), (1,))
    found = np.empty_like(values)
    cl.enqueue_copy(queue, found, buffer)
    return found
