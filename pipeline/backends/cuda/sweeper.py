"""The CUDA calls with which a device judges a sweep."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from cupy import cuda

from ...catalogue import Kernel
from ...exceptions import BuildError, SystemFailure
from ...floats import Bits
from .. import sweep_device
from ..contract import Outcomes, Sweeper, Variant, map_compiled
from ..sweep_device import Buffers, Driver, Subject
from ..sweep_sources import Geometry, JudgeParts
from . import compiler, source
from .gpu import Buffer, Entry, Gpu


def compile_all(
    gpu: Gpu, target: str, kernels: Sequence[Kernel], variant: Variant, has_verdicts: bool
) -> Outcomes[Sweeper]:
    with gpu.doing("asking for its limits"):
        device = cuda.Device()
        free_bytes, all_bytes = device.mem_info
        spare_bytes = min(free_bytes // 2, all_bytes // 16)
        blocks = sweep_device.most_blocks(spare_bytes, device.attributes["MultiProcessorCount"])
    driver = CudaDriver(Geometry(blocks), variant, 1, gpu, target)
    return sweep_device.compile_all(driver, kernels, has_verdicts)


@dataclass
class CudaDriver(Driver):
    gpu: Gpu
    target: str

    def doing(self, what: str) -> AbstractContextManager[None]:
        return self.gpu.doing(what)

    def subject_source(self, kernel: Kernel) -> str:
        return source.subject(kernel, self.variant, self.geometry)

    def build_subjects(self, kernels: Sequence[Kernel]) -> Outcomes[Subject]:
        texts = {kernel: self.subject_source(kernel) for kernel in kernels}
        return map_compiled(
            lambda kernel, image: Subject(self.gpu.entry(image, source.ENTRY), texts[kernel]),
            self._build_each(texts, self.variant.options),
        )

    def build_fused(self, parts: dict[Kernel, JudgeParts]) -> Outcomes[Entry]:
        texts = {k: source.fused(k, self.variant, self.geometry, parts[k]) for k in parts}
        return map_compiled(
            lambda kernel, image: self.gpu.entry(image, "ulpmap_screen"),
            self._build_each(texts, self.variant.options),
        )

    def build_judge(self, parts: JudgeParts, names: Sequence[str]) -> list[Entry]:
        image = compiler.cached(source.judge(self.geometry, parts), self.target)
        return self.gpu.entries(image, *names)

    def build_searches(
        self, kernels: Sequence[Kernel]
    ) -> dict[Kernel, list[Entry] | SystemFailure]:
        texts = {kernel: source.search(kernel, self.geometry) for kernel in kernels}
        names = "ulpmap_reference", "ulpmap_evaluate"
        return {
            kernel: image if isinstance(image, BuildError) else self.gpu.entries(image, *names)
            for kernel, image in self._build_each(texts, compiler.FLOAT64_OPTIONS).items()
        }

    def allocate(self, word_count: int) -> Buffer:
        return self.gpu.allocate(4 * word_count)

    def write(self, buffer: Buffer, data: Bits) -> None:
        buffer.write(data)

    def clear(self, buffer: Buffer, word_count: int) -> None:
        buffer.clear(4 * word_count)

    def start(self, entry: Entry, groups: tuple[int, int], buffers: Buffers) -> None:
        entry.start(groups, self.geometry.group, *buffers)

    def start_reading(self, buffer: Buffer, word_count: int) -> Callable[[], Bits]:
        arriving, ended = buffer.start_reading(word_count), self.gpu.mark()

        def wait() -> Bits:
            self.gpu.wait_for(ended)
            return arriving.copy()

        return wait

    def _build_each(self, texts: dict[Kernel, str], options: str) -> Outcomes[bytes]:
        images = compiler.build_each(texts.values(), self.target, options)
        return dict(zip(texts, images, strict=True))
