"""The function under test in a sweep: it makes its own operands, and fills the output buffer."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyopencl as cl

from ...catalogue import Kernel
from ...catalogue.inputs.blocks import BLOCK_LANES
from ...exceptions import BuildError, SystemFailure
from ...floats import Bits
from ..contract import Variant
from ..sweep_fused import subject_source
from ..sweep_layout import Geometry, Workspace, most_blocks
from ..sweep_protocol import Judge, Records, Sweeper
from . import judge, source
from .compiler import build_entries, group_limit
from .discovery import driver_errors


def compile_all(
    queue: cl.CommandQueue, kernels: Sequence[Kernel], variant: Variant, team: int
) -> dict[Kernel, Sweeper | BuildError]:
    """Build the functions under test with the user's options, and their judges with none."""
    geometry = geometry_of(queue.device, team)
    while True:
        harness = source.Harness(
            source.read("sweep/blocks.cl"), subject_source(source.read, geometry, team)
        )
        entries = build_entries(queue, kernels, variant, harness)
        built = {k: it.kernel for k, it in entries.items() if not isinstance(it, BuildError)}
        judges = judge.compile_all(queue, list(built), geometry)
        group = _fitting_group(queue.device, geometry.group, built.values(), judges.values())
        if group == geometry.group:
            break
        geometry = replace(geometry, group=group)  # The source depends on it.
    with driver_errors("allocating a sweep's buffers"):
        workspace = Workspace(geometry, partial(cl.Buffer, queue.context, cl.mem_flags.READ_WRITE))
    return {
        kernel: (
            entry
            if isinstance(entry, BuildError)
            else _Sweeper(
                entry.source,
                queue,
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


def geometry_of(device: cl.Device, team: int) -> Geometry:
    spare_bytes = min(device.max_mem_alloc_size, device.global_mem_size // 16)
    blocks = most_blocks(spare_bytes, device.max_compute_units, team)
    if device.type & cl.device_type.CPU:  # It does best looping over long runs of vectors.
        return Geometry(blocks, judge_width=8, group=1, turns=4096)
    group = min(Geometry.group, 1 << device.max_work_group_size.bit_length() - 1)
    return Geometry(blocks, judge_width=4, group=group)


def _fitting_group(
    device: cl.Device,
    group: int,
    subjects: Iterable[cl.Kernel],
    judges: Iterable[cl.Program | SystemFailure],
) -> int:
    """The largest power of two, up to `group`, that every one of these kernels can run."""
    if group == 1:
        return 1
    with driver_errors("asking for a kernel's limits"):
        programs = (each for each in judges if not isinstance(each, SystemFailure))
        kernels = [*subjects, *(kernel for each in programs for kernel in each.all_kernels())]
        most = min([group, *(group_limit(kernel, device) for kernel in kernels)])
    return 1 << most.bit_length() - 1


@dataclass(frozen=True)
class _Sweeper:
    source: str
    queue: cl.CommandQueue
    workspace: Workspace[cl.Buffer]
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
            cl.enqueue_copy(self.queue, out_bits, self.workspace.outputs)
        return out_bits

    def judge(self) -> Judge:
        if isinstance(self.judge_program, SystemFailure):
            raise self.judge_program
        return judge.OpenCLJudge(
            self.queue, self.judge_program, self.workspace, self.start, self.team
        )

    def start(self, orders: Records, buffer: cl.Buffer) -> list[cl.Event]:
        """Send the orders and evaluate their blocks, from the lowest offset to the highest."""
        queue, geometry = self.queue, self.workspace.geometry
        groups = geometry.groups(orders, self.arity, self.width, self.team)
        sent = cl.enqueue_copy(queue, buffer, orders, is_blocking=False)
        self.entry.set_args(buffer, np.uint32(groups.start), self.workspace.outputs)
        size = (len(groups) * geometry.group, len(orders) // self.team)
        return [sent, cl.enqueue_nd_range_kernel(queue, self.entry, size, (geometry.group, 1))]
