"""A fused sweep on a CUDA device: the function under test, and its float64 judge."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from cupy import cuda

from ...catalogue import Kernel
from ...catalogue.inputs.blocks import BLOCK_LANES
from ...exceptions import BuildError
from ...floats import Bits, Doubles
from ..contract import Judge, Sweeper, Variant
from ..sweep_fused import FusedJudge, HostCopies
from ..sweep_layout import SLICES, Geometry, LaunchBuffers, Workspace, most_blocks
from ..sweep_protocol import Records
from . import compiler, source
from .gpu import Buffer, Entry, Gpu


def compile_all(
    gpu: Gpu, target: str, kernels: Sequence[Kernel], variant: Variant
) -> dict[Kernel, Sweeper | BuildError]:
    """Build the functions under test with the user's options, and their judges without."""
    with gpu.doing("allocating a sweep's buffers"):
        geometry = _geometry_of(cuda.Device())
        workspace = Workspace(geometry, gpu.allocate)
    texts = [source.subject(kernel, variant, geometry) for kernel in kernels]
    images = compiler.build_each(texts, target, variant.options)
    judges = compiler.build_each(
        [source.judge(kernel, geometry) for kernel in kernels], target, compiler.JUDGE_OPTIONS
    )
    return {
        kernel: (
            image
            if isinstance(image, BuildError)
            else _Sweeper(text, gpu, workspace, gpu.entry(image, source.ENTRY), kernel.arity, judge)
        )
        for kernel, text, image, judge in zip(kernels, texts, images, judges, strict=True)
    }


def _geometry_of(device: cuda.Device) -> Geometry:
    free_bytes, all_bytes = device.mem_info
    spare_bytes = min(free_bytes // 2, all_bytes // 16)
    blocks = most_blocks(spare_bytes, device.attributes["MultiProcessorCount"], blocks_per_vector=1)
    # The judges' source uses `?:`, which C++ cannot overload for vectors, so they use scalars.
    return Geometry(blocks, judge_width=1)


@dataclass(frozen=True)
class _Sweeper:
    source: str
    gpu: Gpu
    workspace: Workspace[Buffer]
    entry: Entry
    arity: int
    judge_image: bytes | BuildError

    @property
    def launch_size(self) -> int:
        return self.workspace.geometry.group

    def outputs(self, specs: Records) -> Bits:
        out_bits = np.empty((len(specs), BLOCK_LANES), np.uint32)
        with self.gpu.doing("running a kernel"):
            self.start(specs, next(self.workspace.launch_buffers).specs)
            self.workspace.outputs.read(out_bits)
        return out_bits

    def judge(self) -> Judge:
        if isinstance(self.judge_image, BuildError):
            raise self.judge_image
        return CudaJudge(self.gpu, self.judge_image, self.workspace, self.start)

    def start(self, specs: Records, buffer: Buffer) -> None:
        """Send the blocks' specs, and start the function under test on them."""
        groups = self.workspace.geometry.work_groups(
            specs, self.arity, width=1, blocks_per_vector=1
        )
        buffer.write(specs)
        grid = (len(groups), len(specs))
        self.entry.start(grid, self.launch_size, buffer, groups.start, self.workspace.outputs)


class CudaJudge(FusedJudge[Buffer]):
    def __init__(
        self,
        gpu: Gpu,
        image: bytes,
        workspace: Workspace[Buffer],
        start_function: Callable[[Records, Buffer], None],
    ) -> None:
        self._gpu, self._start_function = gpu, start_function
        self._audit, self._screen, self._gather = gpu.entries(image, "audit", "screen", "gather")
        super().__init__(workspace, blocks_per_vector=1)

    def _start_audit(self, operands: Bits, inputs: Buffer, results: Buffer) -> None:
        count, group = operands.shape[1], self._workspace.geometry.group
        with self._gpu.doing("auditing its float64"):
            inputs.write(operands)
            self._audit.start((count // group, 1), group, inputs, count, results)

    def _start_screen(
        self, specs: Records, margin: int, buffers: LaunchBuffers[Buffer], copies: HostCopies
    ) -> Callable[[], float]:
        gpu, space = self._gpu, self._workspace
        with gpu.doing("starting a sweep's launch"):
            buffers.counts.clear(copies.counts.nbytes)
            buffers.deferred.clear(8)
            started = gpu.mark()
            self._start_function(specs, buffers.specs)
            self._screen.start(
                (SLICES, len(specs)),
                space.geometry.group,
                buffers.specs,
                space.outputs,
                margin,
                buffers.counts,
                space.slice_worst_lanes,
                buffers.deferred,
            )
            self._gather.start((len(specs), 1), 1, space.slice_worst_lanes, buffers.worst_lanes)
            arriving = (
                buffers.counts.start_reading(copies.counts),
                buffers.worst_lanes.start_reading(copies.worst_lanes),
                buffers.deferred.start_reading(copies.deferred_head),
            )
            ended = gpu.mark()

        def finish() -> float:
            with gpu.doing("running a sweep's launch"):
                seconds = gpu.seconds_between(started, ended)
            copies.counts[:], copies.worst_lanes[:], copies.deferred_head[:] = arriving
            return seconds

        return finish

    def _read(self, buffer: Buffer, into: Bits | Doubles) -> None:
        with self._gpu.doing("reading a judge's results"):
            buffer.read(into)
