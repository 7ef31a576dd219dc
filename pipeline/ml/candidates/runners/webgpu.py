"""WGSL kernels. Buffers are bound in order, and the numbers follow them in one uniform."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import wgpu
from wgpu.backends.wgpu_native._api import libf

from ....backends import Device
from ....backends.webgpu.discovery import ERRORS, adapters
from ....exceptions import BuildError
from ..bundle import Bundle, Config
from ..memory import GUARD_BYTES, Array
from ..signature import Kind, Launch
from .clocks import CheckedClock
from .contract import DeviceLimit, Timed, require_at_most, require_each_at_most
from .kernels import LoopWatch, Queue

_TIMESTAMPS, _FLOAT16 = "timestamp-query", "shader-f16"
_USAGE = wgpu.BufferUsage
#: How wgpu says that a pipeline's group, its shared memory or its bindings are too large.
_OVER_A_LIMIT = re.compile(r"(?i)must be less or equal to the (per-dimension )?limit|limit is \d")
_WATCH_ENTRY = "ulpmap_watch"

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_BUILTIN = re.compile(r"@\s*builtin\s*\([^)]*\)")
_LOOP_WATCH = """
@group(0) @binding({binding}) var<storage, read_write> ulpmap_loop: array<u32, 2>;

{attributes} fn {name}({parameters}) {{
    {entry}({arguments});
    var ulpmap_count = 0u;
    while (ulpmap_count < ulpmap_loop[0]) {{ ulpmap_count++; }}
    if (ulpmap_count != ulpmap_loop[0]) {{ ulpmap_loop[1] = 1u; }}
}}
"""


class DeviceQueue(Queue):
    def __init__(self, device: Device) -> None:
        adapter = adapters()[device.index]
        features = {_FLOAT16, _TIMESTAMPS} & adapter.features
        self._gpu = adapter.request_device_sync(required_features=list(features))
        usage = _USAGE.QUERY_RESOLVE | _USAGE.COPY_SRC
        self._resolved = self._gpu.create_buffer(size=16, usage=usage)
        self._stamps, self._tick_ns, trivial = None, 0.0, None
        if _TIMESTAMPS in features:
            self._stamps = self._gpu.create_query_set(type="timestamp", count=2)
            # Timestamps come in the device's ticks, and wgpu has no public name for their length.
            # That is why pyproject.toml bounds wgpu's version.
            self._tick_ns = libf.wgpuQueueGetTimestampPeriod(self._gpu.queue._internal)
            idle = self._pipeline("@compute @workgroup_size(1) fn idle() {}", "idle", [])
            trivial = partial(self._dispatch, idle, self._bound(idle, []), (1, 1, 1))
        self.clock = CheckedClock(trivial)

    def compile(
        self, bundle: Bundle, constants: Config, kinds: Sequence[Kind]
    ) -> wgpu.GPUComputePipeline:
        if bundle.options:
            raise BuildError(f"WebGPU takes no compiler options; found {bundle.options!r}")
        return self._pipeline(_code(bundle, constants), bundle.entry, _bindings(kinds))

    def upload(self, memory: Array) -> wgpu.GPUBuffer:
        limits, bound = self._gpu.limits, memory.nbytes - GUARD_BYTES
        require_at_most(bound, limits["max-storage-buffer-binding-size"], "bytes in one binding")
        require_at_most(memory.nbytes, limits["max-buffer-size"], "bytes in one buffer")
        usage = _USAGE.STORAGE | _USAGE.COPY_SRC
        return self._gpu.create_buffer_with_data(data=memory, usage=usage)

    def download(self, buffer: wgpu.GPUBuffer, like: Array) -> Array:
        return np.frombuffer(self._gpu.queue.read_buffer(buffer), like.dtype).copy()

    def prepare(self, kernel: Any, launch: Launch, buffers: Mapping[str, wgpu.GPUBuffer]) -> Timed:
        most = self._gpu.limits["max-compute-workgroups-per-dimension"]
        require_each_at_most(launch.grid, [most] * 3, "groups")
        group = self._bound(kernel, self._resources(launch, buffers))
        return partial(self.clock.time, partial(self._dispatch, kernel, group, launch.grid))

    def watch_loops(self, bundle: Bundle, constants: Config, kinds: Sequence[Kind]) -> LoopWatch:
        bindings = _bindings(kinds)
        code = _with_loop_watch(_code(bundle, constants), bundle.entry, binding=len(bindings))
        kernel = self._pipeline(code, _WATCH_ENTRY, [*bindings, "storage"])

        def watched(launch: Launch, buffers: Mapping[str, wgpu.GPUBuffer]) -> bool:
            watch = np.array([3, 0], np.uint32)
            buffer = self.upload(watch)
            resources = [*self._resources(launch, buffers), {"buffer": buffer}]
            self._dispatch(kernel, self._bound(kernel, resources), launch.grid)
            return bool(self.download(buffer, watch)[1])

        return watched

    def _pipeline(self, code: str, entry: str, kinds: Sequence[str]) -> wgpu.GPUComputePipeline:
        entries = [
            {"binding": binding, "visibility": wgpu.ShaderStage.COMPUTE, "buffer": {"type": kind}}
            for binding, kind in enumerate(kinds)
        ]
        try:
            bindings = self._gpu.create_bind_group_layout(entries=entries)
            module = self._gpu.create_shader_module(code=code)
            return self._gpu.create_compute_pipeline(
                layout=self._gpu.create_pipeline_layout(bind_group_layouts=[bindings]),
                compute={"module": module, "entry_point": entry},
            )
        except ERRORS as error:
            log = str(error).strip()
        if _FLOAT16 not in self._gpu.features and re.search(r"(?m)^\s*enable\b[^;]*\bf16", code):
            raise DeviceLimit(
                f"the kernel needs float16 arithmetic ({_FLOAT16}), which the device lacks"
            )
        if _OVER_A_LIMIT.search(log):
            raise DeviceLimit(f"the kernel exceeds a device limit: {log.splitlines()[-1].strip()}")
        raise BuildError(log)

    def _resources(self, launch: Launch, buffers: Mapping[str, wgpu.GPUBuffer]) -> list[Any]:
        bound = (buffers[name] for name in launch.arguments if isinstance(name, str))
        inner = [{"buffer": b, "offset": GUARD_BYTES, "size": b.size - GUARD_BYTES} for b in bound]
        numbers = b"".join(each.tobytes() for each in launch.arguments if not isinstance(each, str))
        numbers += bytes(16 - len(numbers) % 16)
        uniform = self._gpu.create_buffer_with_data(data=numbers, usage=_USAGE.UNIFORM)
        return [*inner, {"buffer": uniform}]

    def _bound(self, kernel: Any, resources: Sequence[Any]) -> wgpu.GPUBindGroup:
        entries = [{"binding": place, "resource": each} for place, each in enumerate(resources)]
        return self._gpu.create_bind_group(layout=kernel.get_bind_group_layout(0), entries=entries)

    def _dispatch(self, kernel: Any, group: Any, grid: tuple[int, ...]) -> tuple[int, int]:
        writes = None
        if self._stamps:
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
        self._gpu.queue.submit([encoder.finish()])
        # Reading waits for all submitted work, so read even if there are no timestamps.
        first, last = np.frombuffer(self._gpu.queue.read_buffer(self._resolved), np.uint64).tolist()
        start_ns = round(first * self._tick_ns)
        return start_ns, start_ns + round((last - first) * self._tick_ns)


def _code(bundle: Bundle, constants: Config) -> str:
    # The constants go last, so that the log's line numbers are the user's.
    declared = (f"const {name} = {value};" for name, value in constants.items())
    return "\n".join([*(text for _, text in bundle.files), *declared])


def _bindings(kinds: Sequence[Kind]) -> list[str]:
    buffers = {"out": "storage", "operand": "read-only-storage"}
    return [*(buffers[kind] for kind in kinds if kind in buffers), "uniform"]


def _with_loop_watch(code: str, entry: str, binding: int) -> str:
    """Wrap the kernel. WGSL cannot call an entry point, so its attributes move to the wrapper."""
    code = _COMMENT.sub(" ", code)
    head = re.search(rf"(@[^;{{}}]*?)\bfn\s+{re.escape(entry)}\s*\(([^{{]*)\)\s*\{{", code)
    if not head:
        raise BuildError(f"the entry point {entry} was not found")
    attributes, parameters = head.groups()
    plain = _BUILTIN.sub("", parameters)
    wrapper = _LOOP_WATCH.format(
        binding=binding, attributes=attributes, name=_WATCH_ENTRY, parameters=parameters,
        entry=entry, arguments=", ".join(re.findall(r"(\w+)\s*:", plain)),
    )  # fmt: skip
    return f"{code[: head.start()]}fn {entry}({plain}) {{{code[head.end() :]}{wrapper}"
