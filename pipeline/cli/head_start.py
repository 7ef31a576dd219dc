"""Starting a device while the rest of ulpmap is imported. On a GPU, each takes about as long.

Nothing heavy is imported at the top of this module, because the driver must start first.
"""

import ctypes
import gc
import os
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

#: With any of these options, the device is opened in another process.
_RUN_ELSEWHERE = {"expr", "source", "cluster", "timeout"}


@contextmanager
def opening_device(options: Mapping[str, Any]) -> Iterator[None]:
    """Open the device that a command's options name, for the block's job to find ready."""
    selector = options.get("device")
    backend = (selector or "opencl").partition(":")[0].strip().lower()
    if backend not in ("opencl", "cuda", "webgpu") or _RUN_ELSEWHERE & options.keys():
        yield
        return
    if backend != "webgpu":
        # NVIDIA's driver takes time to set up each of its queues to the GPU, and ulpmap uses one.
        os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "1")
        threading.Thread(target=_start_nvidia_driver, args=(backend,), daemon=True).start()
    with ExitStack() as opening:
        with importing():
            from .. import backends

            opening.enter_context(backends.opening_early(selector))
        yield


@contextmanager
def importing() -> Iterator[None]:
    """Keep the cycle collector away from what the block imports, which is never garbage."""
    was_enabled, modules = gc.isenabled(), len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > modules:
            gc.freeze()
        if was_enabled:
            gc.enable()


def _start_nvidia_driver(backend: str) -> None:
    """OpenCL and CUDA both do this first, if the driver is installed. They report any failure."""
    with suppress(OSError, AttributeError):
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        if driver.cuInit(0) or backend != "cuda":
            return
        count, device, context = ctypes.c_int(), ctypes.c_int(), ctypes.c_void_p()
        driver.cuDeviceGetCount(ctypes.byref(count))
        if count.value == 1:  # So there is no doubt which GPU's context will be needed.
            driver.cuDeviceGet(ctypes.byref(device), 0)
            driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)


def import_arrow_without_pandas() -> None:
    """pyarrow looks for pandas when it makes its first array, and imports it if it is installed.

    That takes longer than importing all of ulpmap, which never uses it. pyarrow looks only once.
    """
    import pyarrow as pa

    finder = _WithoutPandas()
    sys.meta_path.insert(0, finder)
    try:
        pa.array([0])
    finally:
        sys.meta_path.remove(finder)


class _WithoutPandas:
    def find_spec(self, fullname: str, path: object, target: object = None) -> None:
        if fullname == "pandas":
            raise ModuleNotFoundError(name=fullname)
