"""CUDA kernels, compiled as the cuda backend compiles its own, and timed by events."""

import math
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from cupy.cuda import driver, runtime

from ....backends import Device
from ....backends.cuda import compiler
from ....backends.cuda.discovery import target_of
from ....backends.cuda.gpu import Buffer, Entry, Gpu
from ....exceptions import BuildError, SystemFailure
from ..bundle import Bundle, Config
from ..memory import GUARD_BYTES, Array
from ..signature import Launch
from .clocks import CheckedClock
from .contract import Timed, require_at_most, require_each_at_most
from .kernels import Queue, c_source

# The driver reads as many arguments as the kernel has. Any that were not given are then 0.
_MOST_ARGUMENTS = 128
_MAX_THREADS_PER_BLOCK = 0  # A CUfunction_attribute.


class DeviceQueue(Queue):
    def __init__(self, device: Device) -> None:
        self._gpu, self._target = Gpu(device.index), target_of(device.index)
        with self._gpu.doing("opening the device"):
            self._limits = runtime.getDeviceProperties(device.index)
            self._origin = self._gpu.mark()
        self.clock = CheckedClock(lambda: self._between_events(lambda: None))

    def compile(self, bundle: Bundle, constants: Config) -> Entry:
        image = compiler.build(c_source(bundle, constants), self._target, bundle.options)
        try:
            return self._gpu.entry(image, bundle.entry)
        except SystemFailure as failure:
            raise BuildError(f'expected an extern "C" kernel {bundle.entry}: {failure}') from None

    def upload(self, memory: Array) -> Buffer:
        with self._gpu.doing("copying to the device"):
            return self._gpu.holding(memory)

    def download(self, buffer: Buffer, like: Array) -> Array:
        memory = np.empty_like(like)
        with self._gpu.doing("copying from the device"):
            buffer.read(memory)
        return memory

    def prepare(self, kernel: Entry, launch: Launch, buffers: Mapping[str, Buffer]) -> Timed:
        require_each_at_most(launch.grid, self._limits["maxGridSize"], "groups")
        require_each_at_most(launch.block, self._limits["maxThreadsDim"], "threads in a group")
        with self._gpu.doing("asking for a kernel's limits"):
            most = driver.funcGetAttribute(_MAX_THREADS_PER_BLOCK, kernel.function)
        require_at_most(math.prod(launch.block), most, "threads in a group", "the kernel's")

        def timed() -> int:
            values = np.zeros(max(len(launch.arguments), _MOST_ARGUMENTS), np.uint64)
            values[: len(launch.arguments)] = [
                buffers[a].address + GUARD_BYTES if isinstance(a, str) else int(a.view(np.uint32))
                for a in launch.arguments
            ]
            places = values.ctypes.data + values.itemsize * np.arange(len(values), dtype=np.uintp)
            where = (*launch.grid, *launch.block, 0, kernel.stream.value, places.ctypes.data, 0)
            start = partial(driver.launchKernel, kernel.function, *where)
            return self.clock.time(partial(self._between_events, start))

        return timed

    def _between_events(self, start: Callable[[], None]) -> tuple[int, int]:
        with self._gpu.doing("running a kernel"):
            started = self._gpu.mark()
            start()
            elapsed_ns = round(self._gpu.seconds_between(started, self._gpu.mark()) * 1e9)
            start_ns = round(self._gpu.seconds_between(self._origin, started) * 1e9)
        return start_ns, start_ns + elapsed_ns
