"""OpenCL kernels, timed by their events."""

from collections.abc import Mapping

import numpy as np
import pyopencl as cl

from ...backends import Device
from ...backends.opencl.compiler import build
from ...backends.opencl.discovery import handles
from ...exceptions import BuildError, SystemFailure
from ..bundle import Bundle, Config
from ..calling import Launch
from ..memory import GUARD_BYTES, Array
from .contract import Queue, Timed
from .kernels import c_source


def open_queue(device: Device) -> Queue:
    return _Queue(device)


class _Queue:
    clock = "device"

    def __init__(self, device: Device) -> None:
        timed = cl.command_queue_properties.PROFILING_ENABLE
        self._queue = cl.CommandQueue(cl.Context([handles()[device.index]]), properties=timed)

    def compile(self, bundle: Bundle, constants: Config) -> cl.Kernel:
        program = build(self._queue, c_source(bundle, constants), bundle.options)
        if bundle.entry not in (names := program.kernel_names.split(";")):
            raise BuildError(f"expected the kernel {bundle.entry}; found {', '.join(names)}")
        return cl.Kernel(program, bundle.entry)

    def upload(self, memory: Array) -> cl.Buffer:
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        return cl.Buffer(self._queue.context, flags, hostbuf=memory)

    def download(self, buffer: cl.Buffer, like: Array) -> Array:
        memory = np.empty_like(like)
        cl.enqueue_copy(self._queue, memory, buffer)
        return memory

    def prepare(self, kernel: cl.Kernel, launch: Launch, buffers: Mapping[str, cl.Buffer]) -> Timed:
        inner = {
            name: buffer.get_sub_region(GUARD_BYTES, buffer.size - GUARD_BYTES)
            for name, buffer in buffers.items()
        }
        arguments = [inner[each] if isinstance(each, str) else each for each in launch.arguments]
        if len(arguments) != kernel.num_args:
            raise SystemFailure(
                f"the kernel takes {kernel.num_args} arguments, and `arguments` gives it "
                f"{len(arguments)}"
            )
        items = tuple(a * b for a, b in zip(launch.grid, launch.block, strict=True))

        def timed() -> int:
            for position, argument in enumerate(arguments):
                kernel.set_arg(position, argument)
            event = cl.enqueue_nd_range_kernel(self._queue, kernel, items, launch.block)
            event.wait()
            return int(event.profile.end - event.profile.start)

        return timed
