"""WGSL kernels. Buffers are bound in order, and the numbers follow them in one uniform."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np
import wgpu
from wgpu.backends.wgpu_native._api import libf

from ...backends import Device
from ...backends.webgpu.discovery import ERRORS, adapters
from ...exceptions import BuildError
from ..bundle import Bundle, Config
from ..calling import BUFFERS, Launch
from ..memory import GUARD_BYTES, OUT, Array
from .contract import Queue, Timed

_TIMESTAMPS = "timestamp-query"
_USAGE = wgpu.BufferUsage


def open_queue(device: Device) -> Queue:
    return _Queue(device)


class _Queue:
    def __init__(self, device: Device) -> None:
        adapter = adapters()[device.index]
        features = {"shader-f16", _TIMESTAMPS} & adapter.features
        self._gpu = adapter.request_device_sync(required_features=list(features))
        self.clock = "device" if _TIMESTAMPS in features else "host"
        if self.clock == "device":
            self._stamps = self._gpu.create_query_set(type="timestamp", count=2)
            usage = _USAGE.QUERY_RESOLVE | _USAGE.COPY_SRC
            self._resolved = self._gpu.create_buffer(size=16, usage=usage)
            # Timestamps come in the device's ticks, and wgpu has no public name for their length.
            self._tick_ns = libf.wgpuQueueGetTimestampPeriod(self._gpu.queue._internal)

    def compile(self, bundle: Bundle, constants: Config) -> wgpu.GPUComputePipeline:
        if bundle.options:
            raise BuildError(f"WebGPU takes no compiler options; found {bundle.options!r}")
        # The constants go last, so that the log's line numbers are the user's.
        declared = (f"const {name} = {value};" for name, value in constants.items())
        code = "\n".join([*(text for _, text in bundle.files), *declared])
        buffers = [name for name in bundle.arguments if name in BUFFERS]
        kinds = ["storage" if name == OUT else "read-only-storage" for name in buffers]
        entries = [
            {"binding": binding, "visibility": wgpu.ShaderStage.COMPUTE, "buffer": {"type": kind}}
            for binding, kind in enumerate([*kinds, "uniform"])
        ]
        try:
            bindings = self._gpu.create_bind_group_layout(entries=entries)
            module = self._gpu.create_shader_module(code=code)
            return self._gpu.create_compute_pipeline(
                layout=self._gpu.create_pipeline_layout(bind_group_layouts=[bindings]),
                compute={"module": module, "entry_point": bundle.entry},
            )
        except ERRORS as error:
            raise BuildError(str(error).strip()) from None

    def upload(self, memory: Array) -> wgpu.GPUBuffer:
        usage = _USAGE.STORAGE | _USAGE.COPY_SRC
        return self._gpu.create_buffer_with_data(data=memory, usage=usage)

    def download(self, buffer: wgpu.GPUBuffer, like: Array) -> Array:
        return np.frombuffer(self._gpu.queue.read_buffer(buffer), like.dtype).copy()

    def prepare(self, kernel: Any, launch: Launch, buffers: Mapping[str, wgpu.GPUBuffer]) -> Timed:
        resources = [
            {
                "buffer": buffers[name],
                "offset": GUARD_BYTES,
                "size": buffers[name].size - GUARD_BYTES,
            }
            for name in launch.arguments
            if isinstance(name, str)
        ]
        numbers = b"".join(each.tobytes() for each in launch.arguments if not isinstance(each, str))
        numbers += bytes(16 - len(numbers) % 16)
        uniform = self._gpu.create_buffer_with_data(data=numbers, usage=_USAGE.UNIFORM)
        entries = [
            {"binding": binding, "resource": resource}
            for binding, resource in enumerate([*resources, {"buffer": uniform}])
        ]
        group = self._gpu.create_bind_group(layout=kernel.get_bind_group_layout(0), entries=entries)
        return lambda: self._dispatch(kernel, group, launch.grid, buffers[OUT])

    def _dispatch(self, kernel: Any, group: Any, grid: tuple[int, ...], out: wgpu.GPUBuffer) -> int:
        writes = None
        if self.clock == "device":
            ends = {"beginning_of_pass_write_index": 0, "end_of_pass_write_index": 1}
            writes = {"query_set": self._stamps, **ends}
        encoder = self._gpu.create_command_encoder()
        compute = encoder.begin_compute_pass(timestamp_writes=writes)
        compute.set_pipeline(kernel)
        compute.set_bind_group(0, group)
        compute.dispatch_workgroups(*grid)
        compute.end()
        if writes:
            encoder.resolve_query_set(self._stamps, 0, 2, self._resolved, 0)
        commands, started = encoder.finish(), time.perf_counter_ns()
        self._gpu.queue.submit([commands])
        if not writes:
            self._gpu.queue.read_buffer(out, 0, 4)  # Which waits for the kernel.
            return time.perf_counter_ns() - started
        first, last = np.frombuffer(self._gpu.queue.read_buffer(self._resolved), np.uint64).tolist()
        return round(float((last - first) * self._tick_ns))
