"""A fused sweep on a CUDA device: the function under test, and its float64 judge."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from cupy import cuda

from ...catalogue import Kernel
from ...exceptions import BuildError
from ...floats import Bits, Doubles
from ..contract import Outcomes, Sweeper, Variant
from ..sweep_fused import SLICES, FusedSweeper, Geometry, HostCopies, LaunchBuffers, Workspace
from ..sweep_protocol import Records
from . import compiler, source
from .gpu import Buffer, Entry, Gpu


def compile_all(
    gpu: Gpu, target: str, kernels: Sequence[Kernel], variant: Variant
) -> Outcomes[Sweeper]:
    """Build the functions under test with the user's options, and their judges without."""
    with gpu.doing("allocating a sweep's buffers"):
        geometry = _geometry_of(cuda.Device())
        workspace = Workspace(geometry, gpu.allocate)
    texts = [source.subject(kernel, variant, geometry) for kernel in kernels]
    images = compiler.build_each(texts, target, variant.options)
    judges = compiler.build_each(
        [source.judge(kernel, geometry) for kernel in kernels], target, compiler.JUDGE_OPTIONS
    )
    sweepers: Outcomes[Sweeper] = {}
    for kernel, text, image, judge in zip(kernels, texts, images, judges, strict=True):
        if isinstance(image, BuildError):
            sweepers[kernel] = image
        else:
            function = gpu.entry(image, source.ENTRY)
            sweepers[kernel] = CudaSweeper(
                text, workspace, kernel.arity, 1, 1, gpu, function, judge
            )
    return sweepers


def _geometry_of(device: cuda.Device) -> Geometry:
    free_bytes, all_bytes = device.mem_info
    spare_bytes = min(free_bytes // 2, all_bytes // 16)
    blocks = Geometry.most_blocks(spare_bytes, device.attributes["MultiProcessorCount"])
    # The judges' source uses `?:`, which C++ cannot overload for vectors, so they use scalars.
    return Geometry(blocks, judge_width=1)


@dataclass
class CudaSweeper(FusedSweeper[Buffer]):
    gpu: Gpu
    function: Entry
    judge_image: bytes | BuildError

    def _doing(self, what: str) -> AbstractContextManager[None]:
        return self.gpu.doing(what)

    def _load_judge(self) -> None:
        if isinstance(self.judge_image, BuildError):
            raise self.judge_image
        entries = self.gpu.entries(self.judge_image, "audit", "screen", "gather")
        self._audit, self._screen, self._gather = entries

    def _start_function(self, specs: Records, buffer: Buffer) -> None:
        groups = self._work_groups(specs)
        buffer.write(specs)
        grid = (len(groups), len(specs))
        self.function.start(grid, self.launch_size, buffer, groups.start, self.workspace.outputs)

    def _start_audit(self, operands: Bits, inputs: Buffer, results: Buffer) -> None:
        count, group = operands.shape[1], self.launch_size
        inputs.write(operands)
        self._audit.start((count // group, 1), group, inputs, count, results)

    def _start_screen(
        self, specs: Records, margin: int, buffers: LaunchBuffers[Buffer], copies: HostCopies
    ) -> Callable[[], float]:
        buffers.counts.clear(copies.counts.nbytes)
        buffers.deferred.clear(8)
        started = self.gpu.mark()
        self._start_function(specs, buffers.specs)
        inputs = buffers.specs, self.workspace.outputs, margin
        results = buffers.counts, self.workspace.slice_worst_lanes, buffers.deferred
        self._screen.start((SLICES, len(specs)), self.launch_size, *inputs, *results)
        self._gather.start(
            (len(specs), 1), 1, self.workspace.slice_worst_lanes, buffers.worst_lanes
        )
        arriving = (
            buffers.counts.start_reading(copies.counts),
            buffers.worst_lanes.start_reading(copies.worst_lanes),
            buffers.deferred.start_reading(copies.deferred_head),
        )
        ended = self.gpu.mark()

        def finish() -> float:
            seconds = self.gpu.seconds_between(started, ended)
            copies.counts[:], copies.worst_lanes[:], copies.deferred_head[:] = arriving
            return seconds

        return finish

    def _read(self, buffer: Buffer, into: Bits | Doubles) -> None:
        buffer.read(into)
