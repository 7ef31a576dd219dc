"""The float64 judge on an OpenCL device: a program of its own, which no user's option reaches."""

from collections.abc import Callable, Sequence

import numpy as np
import pyopencl as cl

from ...catalogue import Kernel
from ...exceptions import SystemFailure
from ...floats import Bits, Doubles
from ..sweep_fused import FusedJudge, Replies, judge_source
from ..sweep_layout import SLICES, Geometry, Mailbox, Workspace
from ..sweep_protocol import Records
from . import source
from .compiler import build_each
from .discovery import driver_errors

_ZERO = np.zeros(1, np.uint32)


def compile_all(
    queue: cl.CommandQueue, kernels: Sequence[Kernel], geometry: Geometry
) -> dict[Kernel, cl.Program | SystemFailure]:
    """Each kernel's judge, or why it has none."""
    if not has_float64(queue.device):
        return dict.fromkeys(kernels, SystemFailure("the device has no float64"))
    texts = [judge_source(source.read, kernel, geometry) for kernel in kernels]
    return dict(zip(kernels, build_each(queue, texts), strict=True))


def has_float64(device: cl.Device) -> bool:
    return "cl_khr_fp64" in device.extensions


class OpenCLJudge(FusedJudge[cl.Buffer]):
    def __init__(
        self,
        queue: cl.CommandQueue,
        program: cl.Program,
        workspace: Workspace[cl.Buffer],
        start_subject: Callable[[Records, cl.Buffer], list[cl.Event]],
        team: int,
    ) -> None:
        self._queue, self._start_subject = queue, start_subject
        with driver_errors("loading a judge"):
            self._audit, self._screen, self._gather = (
                cl.Kernel(program, name) for name in ("audit", "screen", "gather")
            )
        super().__init__(workspace, team)

    def _start_audit(self, operands: Bits, given: cl.Buffer, results: cl.Buffer) -> None:
        count, group = operands.shape[1], self._workspace.geometry.group
        with driver_errors("auditing its float64"):
            cl.enqueue_copy(self._queue, given, operands)
            self._audit.set_args(given, np.uint32(count), results)
            cl.enqueue_nd_range_kernel(self._queue, self._audit, (count,), (group,))

    def _start_screen(
        self, orders: Records, margin: int, box: Mailbox[cl.Buffer], replies: Replies
    ) -> Callable[[], float]:
        queue, space = self._queue, self._workspace
        group = space.geometry.group
        with driver_errors("starting a sweep's launch"):
            cl.enqueue_fill_buffer(queue, box.counts, _ZERO, 0, replies.counts.nbytes)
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
                    (replies.counts, box.counts),
                    (replies.leads, box.leads),
                    (replies.head, box.deferred),
                )
            ]
            queue.flush()

        def finish() -> float:
            with driver_errors("running a sweep's launch"):
                cl.wait_for_events([sent, *reads])
                return (screen.profile.end - subject.profile.start) / 1e9

        return finish

    def _read(self, buffer: cl.Buffer, into: Bits | Doubles) -> None:
        with driver_errors("reading a judge's results"):
            cl.enqueue_copy(self._queue, into, buffer)
