"""The function under test in a sweep: it makes its own operands, and fills the output buffer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyopencl as cl

from ...catalogue import Kernel
from ...exceptions import BuildError, SystemFailure
from ...floats.bits import Bits
from ...inputs.blocks import BLOCK_LANES
from ..contract import Variant
from ..screening import Judge, Records, Sweeper
from . import judge, source
from .compiler import build_entries
from .discovery import driver_errors
from .geometry import Workspace


def compile_all(
    queue: cl.CommandQueue, kernels: Sequence[Kernel], variant: Variant, team: int
) -> dict[Kernel, Sweeper | BuildError]:
    """Build the functions under test with the user's options, and their judges with none."""
    with driver_errors("allocating a sweep's buffers"):
        workspace = Workspace(queue, team)
    geometry = workspace.geometry
    shape = {
        "BLOCK_LANES": BLOCK_LANES,
        "GROUP": geometry.group,
        "TURNS": geometry.turns,
        "TEAM": team,
    }
    harness = source.Harness(
        source.read("sweep/blocks.cl"), source.with_macros(shape, source.read("sweep/subject.cl"))
    )
    entries = build_entries(queue, kernels, variant, harness)
    built = [kernel for kernel, entry in entries.items() if not isinstance(entry, BuildError)]
    judges = judge.compile_all(built, workspace)
    return {
        kernel: (
            entry
            if isinstance(entry, BuildError)
            else _Sweeper(
                entry.source,
                workspace,
                entry.kernel,
                kernel.arity,
                variant.width,
                team,
                judges[kernel],
            )
        )
        for kernel, entry in entries.items()
    }


@dataclass(frozen=True)
class _Sweeper:
    source: str
    workspace: Workspace
    entry: cl.Kernel
    arity: int
    width: int
    team: int
    judge_program: cl.Program | SystemFailure

    @property
    def launch_size(self) -> int:
        return self.workspace.geometry.group

    def outputs(self, orders: Records) -> Bits:
        out_bits = np.empty((len(orders), BLOCK_LANES), np.uint32)
        with driver_errors("running a kernel"):
            self.start(orders, next(self.workspace.mailboxes).orders)
            cl.enqueue_copy(self.workspace.queue, out_bits, self.workspace.outputs)
        return out_bits

    def judge(self) -> Judge:
        if isinstance(self.judge_program, SystemFailure):
            raise self.judge_program
        return judge.OpenCLJudge(self.judge_program, self.workspace, self.start, self.team)

    def start(self, orders: Records, buffer: cl.Buffer) -> list[cl.Event]:
        """Send the orders and evaluate their blocks, from the lowest offset to the highest."""
        queue, geometry = self.workspace.queue, self.workspace.geometry
        group_lanes = geometry.group * geometry.turns * self.width // self.team
        first, last = int(orders["first"].min()), int(orders["last"].max())
        if self.team > 1 and self.arity == 1:  # Scrambled offsets may lie anywhere in a block.
            first, last = 0, BLOCK_LANES - 1
        first_group, last_group = min(first, last) // group_lanes, last // group_lanes
        groups = last_group - first_group + 1
        sent = cl.enqueue_copy(queue, buffer, orders, is_blocking=False)
        self.entry.set_args(buffer, np.uint32(first_group), self.workspace.outputs)
        size = (groups * geometry.group, len(orders) // self.team)
        return [sent, cl.enqueue_nd_range_kernel(queue, self.entry, size, (geometry.group, 1))]
