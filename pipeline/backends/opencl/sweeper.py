"""A fused sweep on an OpenCL device: the function under test, and its float64 judge."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyopencl as cl

from ...catalogue import Kernel
from ...catalogue.inputs.blocks import BLOCK_LANES
from ...exceptions import BuildError, SystemFailure
from ...floats import Bits, Doubles
from .. import sources
from ..contract import Judge, Sweeper, Variant, map_compiled
from ..sweep_fused import FusedJudge, HostCopies
from ..sweep_layout import SLICES, Geometry, LaunchBuffers, Workspace, most_blocks
from ..sweep_protocol import Records
from . import source
from .compiler import Entry, build_each, build_entries, group_limit
from .discovery import driver_errors

_ZERO = np.zeros(1, np.uint32)


def compile_all(
    queue: cl.CommandQueue, kernels: Sequence[Kernel], variant: Variant, blocks_per_vector: int
) -> dict[Kernel, Sweeper | BuildError]:
    """Build the functions under test with the user's options, and their judges with none."""
    geometry = geometry_of(queue.device, blocks_per_vector)
    while True:
        harness = source.Harness(
            sources.blocks_source(source.read),
            sources.subject_source(source.read, geometry, blocks_per_vector),
        )
        entries = build_entries(queue, kernels, variant, harness)
        built = {k: it.kernel for k, it in entries.items() if not isinstance(it, BuildError)}
        judges = _compile_judges(queue, list(built), geometry)
        group = _fitting_group(queue.device, geometry.group, built.values(), judges.values())
        if group == geometry.group:
            break
        geometry = replace(geometry, group=group)  # The size is in the source, so build again.
    with driver_errors("allocating a sweep's buffers"):
        workspace = Workspace(geometry, partial(cl.Buffer, queue.context, cl.mem_flags.READ_WRITE))

    def sweeper(kernel: Kernel, entry: Entry) -> Sweeper:
        shape = kernel.arity, variant.width, blocks_per_vector
        return _Sweeper(entry.source, queue, workspace, entry.kernel, *shape, judges[kernel])

    return map_compiled(sweeper, entries)


def _compile_judges(
    queue: cl.CommandQueue, kernels: Sequence[Kernel], geometry: Geometry
) -> dict[Kernel, cl.Program | SystemFailure]:
    """Each kernel's judge, or why it has none."""
    if not has_float64(queue.device):
        return dict.fromkeys(kernels, SystemFailure("the device has no float64"))
    texts = [sources.judge_source(source.read, kernel, geometry) for kernel in kernels]
    return dict(zip(kernels, build_each(queue, texts), strict=True))


def has_float64(device: cl.Device) -> bool:
    return "cl_khr_fp64" in device.extensions


def geometry_of(device: cl.Device, blocks_per_vector: int) -> Geometry:
    spare_bytes = min(device.max_mem_alloc_size, device.global_mem_size // 16)
    blocks = most_blocks(spare_bytes, device.max_compute_units, blocks_per_vector)
    if device.type & cl.device_type.CPU:  # A CPU is fastest with few, long work-items.
        return Geometry(blocks, judge_width=8, group=1, turns=4096)
    group = min(Geometry.group, 1 << device.max_work_group_size.bit_length() - 1)
    return Geometry(blocks, judge_width=4, group=group)


def _fitting_group(
    device: cl.Device,
    group: int,
    functions: Iterable[cl.Kernel],
    judges: Iterable[cl.Program | SystemFailure],
) -> int:
    """The largest power of two, up to `group`, that every one of these kernels can run."""
    if group == 1:
        return 1
    with driver_errors("asking for a kernel's limits"):
        programs = (each for each in judges if not isinstance(each, SystemFailure))
        kernels = [*functions, *(kernel for each in programs for kernel in each.all_kernels())]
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
    blocks_per_vector: int
    judge_program: cl.Program | SystemFailure

    @property
    def launch_size(self) -> int:
        return self.workspace.geometry.group

    def outputs(self, specs: Records) -> Bits:
        out_bits = np.empty((len(specs), BLOCK_LANES), np.uint32)
        with driver_errors("running a kernel"):
            self.start(specs, next(self.workspace.launch_buffers).specs)
            cl.enqueue_copy(self.queue, out_bits, self.workspace.outputs)
        return out_bits

    def judge(self) -> Judge:
        if isinstance(self.judge_program, SystemFailure):
            raise self.judge_program
        return OpenCLJudge(
            self.queue, self.judge_program, self.workspace, self.start, self.blocks_per_vector
        )

    def start(self, specs: Records, buffer: cl.Buffer) -> list[cl.Event]:
        """Send the blocks' specs, and start the function under test on them."""
        queue, geometry = self.queue, self.workspace.geometry
        groups = geometry.work_groups(specs, self.arity, self.width, self.blocks_per_vector)
        sent = cl.enqueue_copy(queue, buffer, specs, is_blocking=False)
        self.entry.set_args(buffer, np.uint32(groups.start), self.workspace.outputs)
        size = (len(groups) * geometry.group, len(specs) // self.blocks_per_vector)
        return [sent, cl.enqueue_nd_range_kernel(queue, self.entry, size, (geometry.group, 1))]


class OpenCLJudge(FusedJudge[cl.Buffer]):
    def __init__(
        self,
        queue: cl.CommandQueue,
        program: cl.Program,
        workspace: Workspace[cl.Buffer],
        start_function: Callable[[Records, cl.Buffer], list[cl.Event]],
        blocks_per_vector: int,
    ) -> None:
        self._queue, self._start_function = queue, start_function
        with driver_errors("loading a judge"):
            self._audit, self._screen, self._gather = (
                cl.Kernel(program, name) for name in ("audit", "screen", "gather")
            )
        super().__init__(workspace, blocks_per_vector)

    def _start_audit(self, operands: Bits, inputs: cl.Buffer, results: cl.Buffer) -> None:
        count, group = operands.shape[1], self._workspace.geometry.group
        with driver_errors("auditing its float64"):
            cl.enqueue_copy(self._queue, inputs, operands)
            self._audit.set_args(inputs, np.uint32(count), results)
            cl.enqueue_nd_range_kernel(self._queue, self._audit, (count,), (group,))

    def _start_screen(
        self, specs: Records, margin: int, buffers: LaunchBuffers[cl.Buffer], copies: HostCopies
    ) -> Callable[[], float]:
        queue, space = self._queue, self._workspace
        group = space.geometry.group
        with driver_errors("starting a sweep's launch"):
            cl.enqueue_fill_buffer(queue, buffers.counts, _ZERO, 0, copies.counts.nbytes)
            cl.enqueue_fill_buffer(queue, buffers.deferred, _ZERO, 0, 8)
            sent, function = self._start_function(specs, buffers.specs)
            self._screen.set_args(
                buffers.specs,
                space.outputs,
                np.uint32(margin),
                buffers.counts,
                space.slice_worst_lanes,
                buffers.deferred,
            )
            size = (SLICES * group, len(specs))
            screen = cl.enqueue_nd_range_kernel(queue, self._screen, size, (group, 1))
            self._gather.set_args(space.slice_worst_lanes, buffers.worst_lanes)
            cl.enqueue_nd_range_kernel(queue, self._gather, (len(specs),), (1,))
            reads = [
                cl.enqueue_copy(queue, array, buffer, is_blocking=False)
                for array, buffer in (
                    (copies.counts, buffers.counts),
                    (copies.worst_lanes, buffers.worst_lanes),
                    (copies.deferred_head, buffers.deferred),
                )
            ]
            queue.flush()

        def finish() -> float:
            with driver_errors("running a sweep's launch"):
                cl.wait_for_events([sent, *reads])
                return (screen.profile.end - function.profile.start) / 1e9

        return finish

    def _read(self, buffer: cl.Buffer, into: Bits | Doubles) -> None:
        with driver_errors("reading a judge's results"):
            cl.enqueue_copy(self._queue, into, buffer)
