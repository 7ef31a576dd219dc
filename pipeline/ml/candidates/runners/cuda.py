"""CUDA kernels, compiled as the cuda backend compiles its own, and timed by events."""

import math
import threading
from collections.abc import Callable, Mapping, Sequence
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
from ..signature import Kind, Launch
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

    def compile(self, bundle: Bundle, constants: Config, kinds: Sequence[Kind]) -> Entry:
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

        starter = Starter(kernel, launch)

        def timed() -> int:
            addresses = {name: buffer.address + GUARD_BYTES for name, buffer in buffers.items()}
            start = partial(starter, addresses, kernel.stream.value)
            return self.clock.time(partial(self._between_events, start))

        return timed

    def _between_events(self, start: Callable[[], None]) -> tuple[int, int]:
        with self._gpu.doing("running a kernel"):
            started = self._gpu.mark()
            start()
            elapsed_ns = round(self._gpu.seconds_between(started, self._gpu.mark()) * 1e9)
            start_ns = round(self._gpu.seconds_between(self._origin, started) * 1e9)
        return start_ns, start_ns + elapsed_ns


class Starter:
    """Starts one launch of a kernel on any buffers and stream, and does not wait for it."""

    def __init__(self, kernel: Entry, launch: Launch) -> None:
        self._kernel, self._launch = kernel, launch
        self._buffers = [(at, a) for at, a in enumerate(launch.arguments) if isinstance(a, str)]
        numbers = [0 if isinstance(a, str) else int(a.view(np.uint32)) for a in launch.arguments]
        self._values = np.zeros(max(len(numbers), _MOST_ARGUMENTS), np.uint64)
        self._values[: len(numbers)] = numbers
        self._places = self._values.ctypes.data + 8 * np.arange(len(self._values), dtype=np.uintp)
        self._first_place, self._lock = self._places.ctypes.data, threading.Lock()

    def __call__(self, addresses: Mapping[str, int], stream: int) -> None:
        """An operand that the key lacks gets a null pointer."""
        _, grid, block = self._launch
        with self._lock:
            for position, name in self._buffers:
                self._values[position] = addresses.get(name, 0)
            driver.launchKernel(
                self._kernel.function, *grid, *block, 0, stream, self._first_place, 0
            )
