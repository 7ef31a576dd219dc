"""Compiling and running kernels on one CUDA device."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...catalogue import Kernel
from ...exceptions import SystemFailure
from ...floats import Bits
from .. import poison
from ..contract import (
    Device,
    Outcomes,
    Program,
    Session,
    Sweeper,
    UnsupportedVariant,
    Variant,
    map_compiled,
)
from . import compiler, source, sweeper
from .discovery import target_of
from .gpu import Entry, Gpu

_GROUP_ITEMS = 128


def connect(device: Device) -> "CudaSession":
    gpu, target = Gpu(device.index), target_of(device.index)
    _probe(gpu, target)
    return CudaSession(device, gpu, target)


def _probe(gpu: Gpu, target: str) -> None:
    entry = gpu.entry(compiler.cached(source.read("probe.cu"), target), "probe")
    value = np.array([41], np.uint32)
    with gpu.doing("running a trivial kernel"):
        buffer = gpu.holding(value)
        entry.start((1, 1), 1, buffer)
        buffer.read(value)
    if value[0] != 42:
        raise SystemFailure(f"expected 41 + 1 to be 42; found {value[0]}")


@dataclass(frozen=True)
class CudaSession(Session):
    gpu: Gpu
    #: What NVRTC compiles for, such as `sm_90`.
    target: str

    def supports(self, kernel: Kernel, variant: Variant) -> bool:
        if variant.width != 1:
            raise UnsupportedVariant(
                f"CUDA's functions take scalars, so expected a width of 1; found {variant.width}"
            )
        variant.refuse_arrays()
        return source.has_form(kernel, variant)

    def compile(self, kernels: Sequence[Kernel], variant: Variant) -> Outcomes[Program]:
        texts = {kernel: source.capture(kernel, variant) for kernel in kernels}
        images = compiler.build_each(texts.values(), self.target, variant.options)

        def program(kernel: Kernel, image: bytes) -> Program:
            return _Program(texts[kernel], self.gpu, self.gpu.entry(image, source.ENTRY))

        return map_compiled(program, dict(zip(texts, images, strict=True)))

    def compile_sweeps(
        self,
        kernels: Sequence[Kernel],
        variant: Variant,
        blocks_per_vector: int,
        has_verdicts: bool,
    ) -> Outcomes[Sweeper]:
        """The width is always 1, so `blocks_per_vector` is 1 too."""
        return sweeper.compile_all(self.gpu, self.target, kernels, variant, has_verdicts)


@dataclass(frozen=True)
class _Program:
    source: str
    gpu: Gpu
    entry: Entry
    launch_size: int = _GROUP_ITEMS

    def run(self, operand_bits: Bits) -> Bits:
        with self.gpu.doing("running a kernel"):
            return poison.written_outputs(partial(self._launch, operand_bits))

    def _launch(self, operand_bits: Bits, poison_bits: int) -> Bits:
        count = operand_bits.shape[1]
        out_bits = np.full(count, poison_bits, np.uint32)
        inputs, out = self.gpu.holding(operand_bits), self.gpu.holding(out_bits)
        groups = -(-count // self.launch_size)
        self.entry.start((groups, 1), self.launch_size, inputs, count, out)
        out.read(out_bits)
        return out_bits
