"""A fused sweep on a CUDA device: the function under test, and its float64 judge."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from cupy import cuda

from ...catalogue import Kernel
from ...catalogue.inputs.blocks import BLOCK_LANES
from ...exceptions import BuildError
from ...floats import Bits, Doubles
from ..contract import Variant
from ..sweep_fused import FusedJudge, Replies
from ..sweep_layout import SLICES, Geometry, Mailbox, Workspace, most_blocks
from ..sweep_protocol import Judge, Records, Sweeper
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
    blocks = most_blocks(spare_bytes, device.attributes["MultiProcessorCount"], team=1)
    # C++ cannot overload `?:`, so only on scalars does the judges' source mean the same in it.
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

    def outputs(self, orders: Records) -> Bits:
        out_bits = np.empty((len(orders), BLOCK_LANES), np.uint32)
        with self.gpu.doing("running a kernel"):
            self.start(orders, next(self.workspace.mailboxes).orders)
            self.workspace.outputs.read(out_bits)
        return out_bits

    def judge(self) -> Judge:
        if isinstance(self.judge_image, BuildError):
            raise self.judge_image
        return CudaJudge(self.gpu, self.judge_image, self.workspace, self.start)

    def start(self, orders: Records, buffer: Buffer) -> None:
        """Send the orders and evaluate their blocks."""
        groups = self.workspace.geometry.groups(orders, self.arity, width=1, team=1)
        buffer.write(orders)
        grid = (len(groups), len(orders))
        self.entry.start(grid, self.launch_size, buffer, groups.start, self.workspace.outputs)


class CudaJudge(FusedJudge[Buffer]):
    def __init__(
        self,
        gpu: Gpu,
        image: bytes,
        workspace: Workspace[Buffer],
        start_subject: Callable[[Records, Buffer], None],
    ) -> None:
        self._gpu, self._start_subject = gpu, start_subject
        self._audit, self._screen, self._gather = gpu.entries(image, "audit", "screen", "gather")
        super().__init__(workspace, team=1)

    def _start_audit(self, operands: Bits, given: Buffer, results: Buffer) -> None:
        count, group = operands.shape[1], self._workspace.geometry.group
        with self._gpu.doing("auditing its float64"):
            given.write(operands)
            self._audit.start((count // group, 1), group, given, count, results)

    def _start_screen(
        self, orders: Records, margin: int, box: Mailbox[Buffer], replies: Replies
    ) -> Callable[[], float]:
        gpu, space = self._gpu, self._workspace
        with gpu.doing("starting a sweep's launch"):
            box.counts.clear(replies.counts.nbytes)
            box.deferred.clear(8)
            started = gpu.mark()
            self._start_subject(orders, box.orders)
            self._screen.start(
                (SLICES, len(orders)),
                space.geometry.group,
                box.orders,
                space.outputs,
                margin,
                box.counts,
                space.slice_leads,
                box.deferred,
            )
            self._gather.start((len(orders), 1), 1, space.slice_leads, box.leads)
            arriving = (
                box.counts.start_reading(replies.counts),
                box.leads.start_reading(replies.leads),
                box.deferred.start_reading(replies.head),
            )
            ended = gpu.mark()

        def finish() -> float:
            with gpu.doing("running a sweep's launch"):
                seconds = gpu.seconds_between(started, ended)
            replies.counts[:], replies.leads[:], replies.head[:] = arriving
            return seconds

        return finish

    def _read(self, buffer: Buffer, into: Bits | Doubles) -> None:
        with self._gpu.doing("reading a judge's results"):
            buffer.read(into)
