"""The float64 judge on an OpenCL device: a program of its own, which no user's option reaches."""

from collections.abc import Callable, Sequence

import numpy as np
import pyopencl as cl

from ...catalogue import Kernel
from ...exceptions import SystemFailure
from ...floats.bits import Bits, Doubles
from ...inputs.blocks import BLOCK_LANES
from ...records import MAX_ARITY
from .. import screening
from ..screening import Records, Screened
from . import source
from .compiler import build_each
from .discovery import driver_errors
from .geometry import SLICE_LANES, SLICES, WAITING, Workspace

_SHARED = ("sweep/blocks.cl", "sweep/float64.cl", "sweep/series.cl")
_SCREEN = ("sweep/lane.cl", "sweep/screen.cl")

# Nearly always all the deferred lanes, so they come back with the counts.
_DEFERRED_AT_ONCE = 1024
_ZERO = np.zeros(1, np.uint32)


def compile_all(
    kernels: Sequence[Kernel], workspace: Workspace
) -> dict[Kernel, cl.Program | SystemFailure]:
    """Each kernel's judge, or why it has none."""
    if not has_float64(workspace.queue.device):
        return dict.fromkeys(kernels, SystemFailure("the device has no float64"))
    programs = build_each(workspace.queue, [_program(kernel, workspace) for kernel in kernels])
    return dict(zip(kernels, programs, strict=True))


def _program(kernel: Kernel, workspace: Workspace) -> str:
    macros = {
        "ARITY": kernel.arity,
        "INTEGER": int(not kernel.is_float),
        "FLOAT_OPERANDS": int(kernel.operands == "float"),
        "GROUP": workspace.geometry.group,
        "BLOCK_LANES": BLOCK_LANES,
        "SLICE_LANES": SLICE_LANES,
        **{name: getattr(screening, name) for name in ("BINS", "COUNTS", "DEFERRED_LANES")},
        **{f"CLASS_{name.name}": index for index, name in enumerate(screening.CLASSES)},
        **{
            f"COUNT_{name}": getattr(screening, name)
            for name in ("DIVERGED", "INCOMPARABLE", "HISTOGRAM", "TOTAL_ULP", "CHECKSUM")
        },
    }
    text = "".join(map(source.read, (*_SHARED, f"judge/{kernel.name}.cl", *_SCREEN)))
    prelude = source.prelude(workspace.geometry.judge_width)
    return prelude + source.with_macros(macros, text)


def has_float64(device: cl.Device) -> bool:
    return "cl_khr_fp64" in device.extensions


class OpenCLJudge:
    most_waiting = WAITING

    def __init__(
        self,
        program: cl.Program,
        workspace: Workspace,
        start_subject: Callable[[Records, cl.Buffer], list[cl.Event]],
        team: int,
    ) -> None:
        self.most_orders = workspace.geometry.blocks
        self._workspace, self._start_subject = workspace, start_subject
        with driver_errors("loading a judge"):
            self._audit, self._screen, self._gather = (
                cl.Kernel(program, name) for name in ("audit", "screen", "gather")
            )
        # Drivers finish compiling, and find the memory, on first use. This launch judges nothing.
        idle = np.zeros(team, screening.ORDER)
        idle["first"] = BLOCK_LANES
        for wait in [self.launch(idle, 0) for _ in range(WAITING)]:
            wait()
        self.answers(np.zeros((1, 1), np.uint32))

    def answers(self, operand_bits: Bits) -> tuple[Doubles, Doubles]:
        queue, group = self._workspace.queue, self._workspace.geometry.group
        arity, count = operand_bits.shape
        operands = np.zeros((MAX_ARITY, count + -count % group), np.uint32)
        operands[:arity, :count] = operand_bits
        answers = np.empty((operands.shape[1], 2))
        # No launch is waiting, so these two buffers are free, and each holds several megabytes.
        given, results = next(self._workspace.mailboxes).deferred, self._workspace.outputs
        with driver_errors("auditing its float64"):
            cl.enqueue_copy(queue, given, operands)
            self._audit.set_args(given, np.uint32(len(answers)), results)
            cl.enqueue_nd_range_kernel(queue, self._audit, (len(answers),), (group,))
            cl.enqueue_copy(queue, answers, results)
        return answers[:count, 0].copy(), answers[:count, 1].copy()

    def launch(self, orders: Records, margin: int) -> Callable[[], Screened]:
        space = self._workspace
        queue, group, box = space.queue, space.geometry.group, next(space.mailboxes)
        counts = np.empty((len(orders), screening.COUNTS), np.uint32)
        leads = np.empty(len(orders), screening.LEADS)
        head = np.empty((1 + _DEFERRED_AT_ONCE, 2), np.uint32)
        with driver_errors("starting a sweep's launch"):
            cl.enqueue_fill_buffer(queue, box.counts, _ZERO, 0, counts.nbytes)
            cl.enqueue_fill_buffer(queue, box.deferred, _ZERO, 0, 8)
            sent, subject = self._start_subject(orders, box.orders)
            self._screen.set_args(
                box.orders,
                space.outputs,
                np.uint32(margin),
                box.counts,
                space.slice_leads,
                box.deferred,
            )
            size = (SLICES * group, len(orders))
            screen = cl.enqueue_nd_range_kernel(queue, self._screen, size, (group, 1))
            self._gather.set_args(space.slice_leads, box.leads)
            cl.enqueue_nd_range_kernel(queue, self._gather, (len(orders),), (1,))
            reads = [
                cl.enqueue_copy(queue, array, buffer, is_blocking=False)
                for array, buffer in (
                    (counts, box.counts),
                    (leads, box.leads),
                    (head, box.deferred),
                )
            ]
            queue.flush()

        def wait() -> Screened:
            with driver_errors("running a sweep's launch"):
                cl.wait_for_events([sent, *reads])
                seconds = (screen.profile.end - subject.profile.start) / 1e9
                return Screened(counts, leads, self._deferred(head, box.deferred), seconds)

        return wait

    def _deferred(self, head: Bits, buffer: cl.Buffer) -> Bits | None:
        count = int(head[0, 0])
        if count > screening.DEFERRED_LANES:
            return None
        if count > _DEFERRED_AT_ONCE:
            head = np.empty((1 + count, 2), np.uint32)
            cl.enqueue_copy(self._workspace.queue, head, buffer)
        return head[1 : 1 + count]
