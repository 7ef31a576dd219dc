"""A fused sweep on an OpenCL device: the function under test, and its float64 judge."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyopencl as cl

from ...catalogue import Kernel
from ...exceptions import BuildError, SystemFailure
from ...floats import Bits, Doubles
from .. import sources
from ..contract import Outcomes, Sweeper, Variant, map_compiled
from ..sweep_fused import SLICES, FusedSweeper, Geometry, HostCopies, LaunchBuffers, Workspace
from ..sweep_protocol import Records
from . import source
from .compiler import Entry, build_each, build_entries, group_limit
from .discovery import driver_errors

_ZERO = np.zeros(1, np.uint32)


def compile_all(
    queue: cl.CommandQueue, kernels: Sequence[Kernel], variant: Variant, blocks_per_vector: int
) -> Outcomes[Sweeper]:
    """Build the functions under test with the user's options, and their judges with none."""
    geometry = geometry_of(queue.device, blocks_per_vector)
    while True:
        subject = sources.subject_source(geometry, blocks_per_vector)
        harness = source.Harness(sources.blocks_source(), subject)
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
        return OpenCLSweeper(entry.source, workspace, *shape, queue, entry.kernel, judges[kernel])

    return map_compiled(sweeper, entries)


def _compile_judges(
    queue: cl.CommandQueue, kernels: Sequence[Kernel], geometry: Geometry
) -> dict[Kernel, cl.Program | SystemFailure]:
    """Each kernel's judge, or why it has none."""
    if not has_float64(queue.device):
        return dict.fromkeys(kernels, SystemFailure("the device has no float64"))
    texts = [sources.judge_source(kernel, geometry) for kernel in kernels]
    return dict(zip(kernels, build_each(queue, texts), strict=True))


def has_float64(device: cl.Device) -> bool:
    return "cl_khr_fp64" in device.extensions


def geometry_of(device: cl.Device, blocks_per_vector: int) -> Geometry:
    spare_bytes = min(device.max_mem_alloc_size, device.global_mem_size // 16)
    blocks = Geometry.most_blocks(spare_bytes, device.max_compute_units, blocks_per_vector)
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


@dataclass
class OpenCLSweeper(FusedSweeper[cl.Buffer]):
    queue: cl.CommandQueue
    function: cl.Kernel
    judge_program: cl.Program | SystemFailure

    def _doing(self, what: str) -> AbstractContextManager[None]:
        return driver_errors(what)

    def _load_judge(self) -> None:
        if isinstance(self.judge_program, SystemFailure):
            raise self.judge_program
        with driver_errors("loading a judge"):
            self._audit, self._screen, self._gather = (
                cl.Kernel(self.judge_program, name) for name in ("audit", "screen", "gather")
            )

    def _start_function(self, specs: Records, buffer: cl.Buffer) -> list[cl.Event]:
        groups, group = self._work_groups(specs), self.launch_size
        sent = cl.enqueue_copy(self.queue, buffer, specs, is_blocking=False)
        self.function.set_args(buffer, np.uint32(groups.start), self.workspace.outputs)
        size = (len(groups) * group, len(specs) // self.blocks_per_vector)
        return [sent, cl.enqueue_nd_range_kernel(self.queue, self.function, size, (group, 1))]

    def _start_audit(self, operands: Bits, inputs: cl.Buffer, results: cl.Buffer) -> None:
        count = operands.shape[1]
        cl.enqueue_copy(self.queue, inputs, operands)
        self._audit.set_args(inputs, np.uint32(count), results)
        cl.enqueue_nd_range_kernel(self.queue, self._audit, (count,), (self.launch_size,))

    def _start_screen(
        self, specs: Records, margin: int, buffers: LaunchBuffers[cl.Buffer], copies: HostCopies
    ) -> Callable[[], float]:
        queue, space, group = self.queue, self.workspace, self.launch_size
        cl.enqueue_fill_buffer(queue, buffers.counts, _ZERO, 0, copies.counts.nbytes)
        cl.enqueue_fill_buffer(queue, buffers.deferred, _ZERO, 0, 8)
        sent, function = self._start_function(specs, buffers.specs)
        inputs = buffers.specs, space.outputs, np.uint32(margin)
        self._screen.set_args(*inputs, buffers.counts, space.slice_worst_lanes, buffers.deferred)
        size = (SLICES * group, len(specs))
        screen = cl.enqueue_nd_range_kernel(queue, self._screen, size, (group, 1))
        self._gather.set_args(space.slice_worst_lanes, buffers.worst_lanes)
        cl.enqueue_nd_range_kernel(queue, self._gather, (len(specs),), (1,))
        reads = [
            cl.enqueue_copy(queue, copies.counts, buffers.counts, is_blocking=False),
            cl.enqueue_copy(queue, copies.worst_lanes, buffers.worst_lanes, is_blocking=False),
            cl.enqueue_copy(queue, copies.deferred_head, buffers.deferred, is_blocking=False),
        ]
        queue.flush()

        def finish() -> float:
            cl.wait_for_events([sent, *reads])
            return (screen.profile.end - function.profile.start) / 1e9

        return finish

    def _read(self, buffer: cl.Buffer, into: Bits | Doubles) -> None:
        cl.enqueue_copy(self.queue, into, buffer)
