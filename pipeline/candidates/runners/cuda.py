"""CUDA kernels, compiled as the cuda backend compiles its own, and timed by events."""

from collections.abc import Mapping

import numpy as np
from cupy.cuda import driver

from ...backends import Device
from ...backends.cuda import compiler
from ...backends.cuda.discovery import target_of
from ...backends.cuda.gpu import Buffer, Entry, Gpu
from ...exceptions import BuildError, SystemFailure
from ..bundle import Bundle, Config
from ..calling import Launch
from ..memory import GUARD_BYTES, Array
from .contract import Queue, Timed
from .kernels import c_source

# The driver reads as many arguments as the kernel has. Any that were not given are then 0.
_MOST_ARGUMENTS = 128


def open_queue(device: Device) -> Queue:
    return _Queue(device)


class _Queue:
    clock = "device"

    def __init__(self, device: Device) -> None:
        self._gpu, self._target = Gpu(device.index), target_of(device.index)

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
        def timed() -> int:
            values = np.zeros(max(len(launch.arguments), _MOST_ARGUMENTS), np.uint64)
            values[: len(launch.arguments)] = [
                buffers[a].address + GUARD_BYTES if isinstance(a, str) else int(a.view(np.uint32))
                for a in launch.arguments
            ]
            places = values.ctypes.data + values.itemsize * np.arange(len(values), dtype=np.uintp)
            where = (*launch.grid, *launch.block, 0, kernel.stream.value, places.ctypes.data, 0)
            with self._gpu.doing("running a kernel"):
                started = self._gpu.mark()
                driver.launchKernel(kernel.function, *where)
                return round(self._gpu.seconds_between(started, self._gpu.mark()) * 1e9)

        return timed
