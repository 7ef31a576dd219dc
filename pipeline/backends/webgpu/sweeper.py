"""The WebGPU calls with which a device judges a sweep."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import wgpu

from ...catalogue import Kernel
from ...exceptions import BuildError, SystemFailure
from ...floats import Bits
from .. import sweep_device
from ..contract import Outcomes, Sweeper, Variant, or_build_error
from ..sweep_device import Buffers, Driver, Subject
from ..sweep_sources import Geometry, JudgeParts
from . import source
from .discovery import driver_errors
from .pipelines import build_first, layout_of

# WebGPU does not say how much memory a device has, or how many cores.
_MOST_OUTPUT_BYTES = 1 << 29
_COMPUTE_UNITS = 16
_USAGE = wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_SRC | wgpu.BufferUsage.COPY_DST
#: For each binding of kernels/judge/primitives.wgsl, whether it is written.
_IS_WRITTEN = (False, False, False, True, True, True, True, False)


def compile_all(
    gpu: wgpu.GPUDevice,
    kernels: Sequence[Kernel],
    variant: Variant,
    blocks_per_vector: int,
    has_verdicts: bool,
) -> Outcomes[Sweeper]:
    """The kernels must be unary."""
    limits = (gpu.limits[name] for name in ("max-storage-buffer-binding-size", "max-buffer-size"))
    spare_bytes = min(_MOST_OUTPUT_BYTES, *limits)
    geometry = Geometry(sweep_device.most_blocks(spare_bytes, _COMPUTE_UNITS, blocks_per_vector))
    driver = WebGPUDriver(geometry, variant, blocks_per_vector, gpu)
    return sweep_device.compile_all(driver, kernels, has_verdicts)


@dataclass
class WebGPUDriver(Driver):
    """A launch's commands are gathered, and submitted when its results are asked for."""

    gpu: wgpu.GPUDevice

    def __post_init__(self) -> None:
        self._bindings, self._layout = layout_of(self.gpu, _IS_WRITTEN)
        self._groups: dict[Buffers, wgpu.GPUBindGroup] = {}
        #: For each buffer that has been read, one that the host can map.
        self._copies: dict[wgpu.GPUBuffer, wgpu.GPUBuffer] = {}

    def doing(self, what: str) -> AbstractContextManager[None]:
        return driver_errors(what)

    def subject_source(self, kernel: Kernel) -> str:
        return self._subject_texts(kernel)[0]

    def build_subjects(self, kernels: Sequence[Kernel]) -> Outcomes[Subject]:
        def subject(kernel: Kernel) -> Subject:
            text, (entry,) = self._build(self._subject_texts(kernel), [source.ENTRY_POINT])
            return Subject(entry, text)

        return {kernel: or_build_error(subject, kernel) for kernel in kernels}

    def build_fused(self, parts: dict[Kernel, JudgeParts]) -> Outcomes[wgpu.GPUComputePipeline]:
        def fused(kernel: Kernel) -> wgpu.GPUComputePipeline:
            texts = source.fused(kernel, self.variant, self.geometry, parts[kernel])
            return self._build(texts, ["ulpmap_screen"])[1][0]

        return {kernel: or_build_error(fused, kernel) for kernel in parts}

    def build_judge(self, parts: JudgeParts, names: Sequence[str]) -> list[wgpu.GPUComputePipeline]:
        return self._build([source.judge(self.geometry, parts)], names)[1]

    def build_searches(
        self, kernels: Sequence[Kernel]
    ) -> dict[Kernel, list[wgpu.GPUComputePipeline] | SystemFailure]:
        return dict.fromkeys(kernels, BuildError("WGSL has no float64"))

    def allocate(self, word_count: int) -> wgpu.GPUBuffer:
        return self.gpu.create_buffer(size=4 * (word_count + -word_count % 4), usage=_USAGE)

    def write(self, buffer: wgpu.GPUBuffer, data: Bits) -> None:
        self.gpu.queue.write_buffer(buffer, 0, data)

    def clear(self, buffer: wgpu.GPUBuffer, word_count: int) -> None:
        self._encoder.clear_buffer(buffer, 0, 4 * word_count)

    def start(
        self, entry: wgpu.GPUComputePipeline, groups: tuple[int, int], buffers: Buffers
    ) -> None:
        if buffers not in self._groups:
            bound = enumerate([*buffers, buffers.table])
            entries = [{"binding": n, "resource": {"buffer": buffer}} for n, buffer in bound]
            self._groups[buffers] = self.gpu.create_bind_group(
                layout=self._bindings, entries=entries
            )
        compute = self._encoder.begin_compute_pass()
        compute.set_pipeline(entry)
        compute.set_bind_group(0, self._groups[buffers])
        compute.dispatch_workgroups(*groups)
        compute.end()

    def start_reading(self, buffer: wgpu.GPUBuffer, word_count: int) -> Callable[[], Bits]:
        size, copy = 4 * word_count, self._copies.get(buffer)
        if copy is None or copy.size < size:
            usage = wgpu.BufferUsage.MAP_READ | wgpu.BufferUsage.COPY_DST
            room = max(size, min(buffer.size, 1 << 20))
            copy = self._copies[buffer] = self.gpu.create_buffer(size=room, usage=usage)
        self._encoder.copy_buffer_to_buffer(buffer, 0, copy, 0, size)
        self.gpu.queue.submit([self._encoder.finish()])
        del self._encoder

        def wait() -> Bits:
            copy.map_sync(wgpu.MapMode.READ, 0, size)
            try:
                return np.frombuffer(copy.read_mapped(0, size), np.uint32)
            finally:
                copy.unmap()

        return wait

    @cached_property
    def _encoder(self) -> wgpu.GPUCommandEncoder:
        return self.gpu.create_command_encoder()

    def _subject_texts(self, kernel: Kernel) -> list[str]:
        return source.subjects(kernel, self.variant, self.geometry, self.blocks_per_vector)

    def _build(
        self, texts: Iterable[str], names: Sequence[str]
    ) -> tuple[str, list[wgpu.GPUComputePipeline]]:
        return build_first(self.gpu, self._layout, texts, names)
