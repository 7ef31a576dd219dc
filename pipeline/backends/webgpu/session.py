"""Compiling and running kernels on one WebGPU device."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import wgpu

from ...catalogue import CATALOGUE, Kernel
from ...exceptions import BuildError, SystemFailure
from ...floats import Bits
from .. import poison, sources
from ..contract import (
    Device,
    Outcomes,
    Program,
    Sweeper,
    UnsupportedVariant,
    Variant,
    or_build_error,
)
from ..sweep_protocol import has_table
from ..sweep_streamed import StreamingSession
from . import source, sweeper
from .discovery import F16_FEATURE, adapters, driver_errors
from .pipelines import build_first, layout_of

#: For each binding of capture.wgsl, whether it is written.
_IS_WRITTEN = (False, True)


def connect(device: Device) -> "WebGPUSession":
    adapter = adapters()[device.index]
    with driver_errors("opening the device"):
        gpu = adapter.request_device_sync(required_features=list({F16_FEATURE} & adapter.features))
        session = WebGPUSession(device, gpu, layout_of(gpu, _IS_WRITTEN)[1])
    _probe(session)
    return session


def _probe(session: "WebGPUSession") -> None:
    (program,) = session.compile([CATALOGUE["bitcount"]], Variant()).values()
    if isinstance(program, BuildError):
        raise program
    (count,) = program.run(np.array([[0b1011]], np.uint32))
    if count != 3:
        raise SystemFailure(f"expected the bit count of 0b1011 to be 3; found {count}")


@dataclass(frozen=True)
class WebGPUSession(StreamingSession):
    gpu: wgpu.GPUDevice
    layout: wgpu.GPUPipelineLayout
    needs_tables = True
    why_no_judge = "a search needs float64, which WGSL lacks"

    def supports(self, kernel: Kernel, variant: Variant) -> bool:
        variant.check_width("WGSL", source.WIDTHS)
        if variant.options:
            raise UnsupportedVariant(f"WebGPU takes no compiler options; found {variant.options!r}")
        if variant.native:
            raise UnsupportedVariant("WGSL has one form of each function, so no --native")
        variant.refuse_arrays()
        if sources.needs_own_type(kernel, variant) and not self.device.has_type(kernel.dtype):
            return False
        return source.has_form(kernel, variant)

    def compile(self, kernels: Sequence[Kernel], variant: Variant) -> Outcomes[Program]:
        return {kernel: or_build_error(self._compile, kernel, variant) for kernel in kernels}

    def compile_sweeps(
        self,
        kernels: Sequence[Kernel],
        variant: Variant,
        blocks_per_vector: int,
        has_verdicts: bool,
    ) -> Outcomes[Sweeper]:
        unary, searched = ([k for k in kernels if has_table(k) == one] for one in (True, False))
        rest = variant, blocks_per_vector, has_verdicts
        return super().compile_sweeps(searched, *rest) | sweeper.compile_all(self.gpu, unary, *rest)

    def _compile(self, kernel: Kernel, variant: Variant) -> Program:
        texts = source.captures(kernel, variant)
        text, (pipeline,) = build_first(self.gpu, self.layout, texts, [source.ENTRY_POINT])
        return _Program(text, self.gpu, pipeline, variant.width, source.LAUNCH_SIZE)


@dataclass(frozen=True)
class _Program:
    source: str
    gpu: wgpu.GPUDevice
    pipeline: wgpu.GPUComputePipeline
    width: int
    launch_size: int

    def run(self, operand_bits: Bits) -> Bits:
        with driver_errors("running a kernel"):
            return poison.written_outputs(partial(self._launch, operand_bits))

    def _launch(self, operand_bits: Bits, poison_bits: int) -> Bits:
        count, group_lanes = operand_bits.shape[1], self.launch_size * self.width
        operands = np.ascontiguousarray(np.pad(operand_bits, ((0, 0), (0, -count % group_lanes))))
        poisoned = np.full(operands.shape[1], poison_bits, np.uint32)
        usage = wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_SRC
        inputs, out = (
            self.gpu.create_buffer_with_data(data=bits, usage=usage)
            for bits in (operands, poisoned)
        )
        try:
            self._dispatch([inputs, out], len(poisoned) // group_lanes)
            return np.frombuffer(self.gpu.queue.read_buffer(out), np.uint32, count).copy()
        finally:
            inputs.destroy()
            out.destroy()

    def _dispatch(self, buffers: Sequence[wgpu.GPUBuffer], groups: int) -> None:
        entries = [
            {"binding": binding, "resource": {"buffer": buffer}}
            for binding, buffer in enumerate(buffers)
        ]
        layout = self.pipeline.get_bind_group_layout(0)
        encoder = self.gpu.create_command_encoder()
        compute = encoder.begin_compute_pass()
        compute.set_pipeline(self.pipeline)
        compute.set_bind_group(0, self.gpu.create_bind_group(layout=layout, entries=entries))
        compute.dispatch_workgroups(groups)
        compute.end()
        self.gpu.queue.submit([encoder.finish()])
