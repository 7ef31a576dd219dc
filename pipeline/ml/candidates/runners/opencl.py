"""OpenCL kernels, timed by their events."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, cast

import numpy as np
import pyopencl as cl
from msgspec.structs import replace

from ....arrays.guards import GuardedBuffer
from ....backends import Device
from ....backends.opencl import loader
from ....backends.opencl.compiler import build, group_limit
from ....backends.opencl.discovery import handles
from ....exceptions import BuildError, SystemFailure
from ..bundle import Bundle, Config
from ..memory import GUARD_BYTES, Array
from ..signature import Kind, Launch
from .clocks import CheckedClock
from .contract import DeviceLimit, Timed, require_at_most, require_each_at_most
from .kernels import LoopWatch, Queue, c_source

#: Each optional type, with the words by which a compiler's error names it.
_OPTIONAL_TYPES = {
    "cl_khr_fp64": ("float64", r"fp64|'double\d*'|double precision"),
    "cl_khr_fp16": ("float16 arithmetic", r"fp16|'(__private )?half\d*'"),
}
_LOCAL_BYTES = cl.kernel_work_group_info.LOCAL_MEM_SIZE
_LOOP_WATCH = """
__kernel void ulpmap_watch({parameters}, volatile __global uint *watch) {{
    {entry}({arguments});
    uint ulpmap_count = 0;
    while (ulpmap_count < watch[0]) ulpmap_count++;
    if (ulpmap_count != watch[0]) watch[1] = 1;
}}
"""


class DeviceQueue(Queue):
    def __init__(self, device: Device) -> None:
        self._device = handles()[device.index]
        timed = cl.command_queue_properties.PROFILING_ENABLE
        self._queue = queue = loader.Queue(self._device, timed)
        target, origin = (self._buffer_of(np.zeros(1, np.uint32)) for _ in range(2))
        self.clock = CheckedClock(lambda: _span(cl.enqueue_copy(queue, target, origin)))

    def compile(self, bundle: Bundle, constants: Config, kinds: Sequence[Kind]) -> cl.Kernel:
        try:
            program = build(self._queue, c_source(bundle, constants), bundle.options)
        except BuildError as failure:
            self._require_types(str(failure))
            raise
        if bundle.entry not in (names := program.kernel_names.split(";")):
            raise BuildError(f"expected the kernel {bundle.entry}; found {', '.join(names)}")
        return cl.Kernel(program, bundle.entry)

    def upload(self, memory: Array) -> GuardedBuffer:
        padding = -GUARD_BYTES % max(self._device.mem_base_addr_align // 8, 1)
        most = self._device.max_mem_alloc_size
        require_at_most(padding + memory.nbytes, most, "bytes in one buffer")
        return GuardedBuffer(self._queue, memory, GUARD_BYTES)

    def download(self, buffer: GuardedBuffer, like: Array) -> Array:
        memory = np.empty_like(like)
        buffer.read_into(memory).wait()
        return memory

    def prepare(self, kernel: cl.Kernel, launch: Launch, buffers: Mapping[str, Any]) -> Timed:
        arguments = self._arguments(launch, buffers)
        if len(arguments) != kernel.num_args:
            raise SystemFailure(
                f"the kernel takes {kernel.num_args} arguments, and `arguments` gives it "
                f"{len(arguments)}"
            )
        what = "work-items in a group"
        require_at_most(math.prod(launch.block), self._device.max_work_group_size, what)
        require_each_at_most(launch.block, self._device.max_work_item_sizes, what)
        return partial(self.clock.time, partial(self._run, kernel, launch, arguments))

    def watch_loops(self, bundle: Bundle, constants: Config, kinds: Sequence[Kind]) -> LoopWatch:
        types = [kind if kind in ("float", "int") else "__global void *" for kind in kinds]
        wrapper = _LOOP_WATCH.format(
            entry=bundle.entry,
            parameters=", ".join(f"{kind} argument{i}" for i, kind in enumerate(types)),
            arguments=", ".join(f"argument{i}" for i in range(len(types))),
        )
        files = [*bundle.files, ["loop watch", wrapper]]
        kernel = self.compile(replace(bundle, entry="ulpmap_watch", files=files), constants, kinds)

        def watched(launch: Launch, buffers: Mapping[str, GuardedBuffer]) -> bool:
            watch = np.array([3, 0], np.uint32)
            buffer = self._buffer_of(watch)
            self._run(kernel, launch, [*self._arguments(launch, buffers), buffer])
            cl.enqueue_copy(self._queue, watch, buffer)
            return bool(watch[1])

        return watched

    def _require_types(self, log: str) -> None:
        errors = [line for line in log.splitlines() if "error" in line.lower()]
        for extension, (name, words) in _OPTIONAL_TYPES.items():
            about_it = next((line for line in errors if re.search(words, line)), None)
            if about_it and extension not in self._device.extensions:
                raise DeviceLimit(
                    f"the kernel needs {name} ({extension}), which the device lacks: {about_it}"
                ) from None

    def _buffer_of(self, memory: Array) -> cl.Buffer:
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        return cl.Buffer(self._queue.context, flags, hostbuf=memory)

    def _arguments(self, launch: Launch, buffers: Mapping[str, GuardedBuffer]) -> list[Any]:
        inner = {name: buffer.argument() for name, buffer in buffers.items()}
        return [inner[each] if isinstance(each, str) else each for each in launch.arguments]

    def _run(self, kernel: cl.Kernel, launch: Launch, arguments: list[Any]) -> tuple[int, int]:
        for position, argument in enumerate(arguments):
            kernel.set_arg(position, argument)
        items = tuple(a * b for a, b in zip(launch.grid, launch.block, strict=True))
        try:
            return _span(cl.enqueue_nd_range_kernel(self._queue, kernel, items, launch.block))
        except cl.Error:
            # Check only after a failure, since some drivers run more than their stated limits.
            local = cast(int, kernel.get_work_group_info(_LOCAL_BYTES, self._device))
            require_at_most(local, self._device.local_mem_size, "bytes of local memory")
            most = group_limit(kernel, self._device)
            require_at_most(math.prod(launch.block), most, "work-items in a group", "the kernel's")
            raise


def _span(event: cl.Event) -> tuple[int, int]:
    event.wait()
    try:
        return event.profile.start, event.profile.end
    except cl.Error:  # The device has no clock, so the host's will be used.
        return 0, 0
