"""What fused sweeps have in common, whichever driver runs them: their source, and its judge."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Generic, NamedTuple

import numpy as np

from ..catalogue import Kernel
from ..catalogue.inputs.blocks import BLOCK_LANES
from ..floats import Bits, Doubles
from ..lanes import MAX_ARITY
from . import sweep_protocol
from .sources import Reader, vectors, with_macros
from .sweep_layout import SLICE_LANES, WAITING, Buffer, Geometry, Mailbox, Workspace
from .sweep_protocol import Records, Screened

_BEFORE_JUDGE = ("sweep/blocks.cl", "sweep/float64.cl", "sweep/series.cl")
_AFTER_JUDGE = ("sweep/lane.cl", "sweep/vector.cl", "sweep/screen.cl")

# Nearly always all the deferred lanes, so they come back with the counts.
_DEFERRED_AT_ONCE = 1024


def subject_source(read: Reader, geometry: Geometry, team: int) -> str:
    """The entry point of a function under test. It needs `sweep/blocks.cl` before it."""
    shape = {
        "BLOCK_LANES": BLOCK_LANES,
        "GROUP": geometry.group,
        "TURNS": geometry.turns,
        "TEAM": team,
    }
    return with_macros(shape, read("sweep/subject.cl"))


def judge_source(read: Reader, kernel: Kernel, geometry: Geometry) -> str:
    """A whole program, with the entry points `audit`, `screen` and `gather`."""
    macros = {
        "ARITY": kernel.arity,
        "INTEGER": int(not kernel.is_float),
        "FLOAT_OPERANDS": int(kernel.operands == "float"),
        "GROUP": geometry.group,
        "BLOCK_LANES": BLOCK_LANES,
        "SLICE_LANES": SLICE_LANES,
        **{name: getattr(sweep_protocol, name) for name in ("BINS", "COUNTS", "DEFERRED_LANES")},
        **{f"CLASS_{name.name}": index for index, name in enumerate(sweep_protocol.CLASSES)},
        **{
            f"COUNT_{name}": getattr(sweep_protocol, name)
            for name in ("DIVERGED", "INCOMPARABLE", "HISTOGRAM", "TOTAL_ULP", "CHECKSUM")
        },
    }
    text = "".join(map(read, (*_BEFORE_JUDGE, f"judge/{kernel.name}.cl", *_AFTER_JUDGE)))
    return vectors(read, geometry.judge_width) + with_macros(macros, text)


class Replies(NamedTuple):
    """Where the host keeps what a launch left in its mailbox."""

    counts: Bits
    leads: Records
    #: The start of the deferred lanes. Its first row counts them.
    head: Bits


class FusedJudge(ABC, Generic[Buffer]):
    """A `screening.Judge`, but for the calls to the driver."""

    most_waiting = WAITING

    def __init__(self, workspace: Workspace[Buffer], team: int) -> None:
        self.most_orders = workspace.geometry.blocks
        self._workspace = workspace
        # Drivers finish compiling, and find the memory, on first use. This launch judges nothing.
        idle = np.zeros(team, sweep_protocol.ORDER)
        idle["first"] = BLOCK_LANES
        for wait in [self.launch(idle, 0) for _ in range(WAITING)]:
            wait()
        self.answers(np.zeros((1, 1), np.uint32))

    def answers(self, operand_bits: Bits) -> tuple[Doubles, Doubles]:
        space = self._workspace
        arity, count = operand_bits.shape
        operands = np.zeros((MAX_ARITY, count + -count % space.geometry.group), np.uint32)
        operands[:arity, :count] = operand_bits
        answers = np.empty((operands.shape[1], 2))
        # No launch is waiting, so these two buffers are free, and each holds several megabytes.
        self._start_audit(operands, next(space.mailboxes).deferred, space.outputs)
        self._read(space.outputs, answers)
        return answers[:count, 0].copy(), answers[:count, 1].copy()

    def launch(self, orders: Records, margin: int) -> Callable[[], Screened]:
        box = next(self._workspace.mailboxes)
        replies = Replies(
            np.empty((len(orders), sweep_protocol.COUNTS), np.uint32),
            np.empty(len(orders), sweep_protocol.LEADS),
            np.empty((1 + _DEFERRED_AT_ONCE, 2), np.uint32),
        )
        finish = self._start_screen(orders, margin, box, replies)

        def wait() -> Screened:
            seconds = finish()
            deferred = self._deferred(replies.head, box.deferred)
            return Screened(replies.counts, replies.leads, deferred, seconds)

        return wait

    def _deferred(self, head: Bits, buffer: Buffer) -> Bits | None:
        count = int(head[0, 0])
        if count > sweep_protocol.DEFERRED_LANES:
            return None
        if count > _DEFERRED_AT_ONCE:
            head = np.empty((1 + count, 2), np.uint32)
            self._read(buffer, head)
        return head[1 : 1 + count]

    @abstractmethod
    def _start_audit(self, operands: Bits, given: Buffer, results: Buffer) -> None:
        """Send the operands to `given`, and start `audit` on them."""

    @abstractmethod
    def _start_screen(
        self, orders: Records, margin: int, box: Mailbox[Buffer], replies: Replies
    ) -> Callable[[], float]:
        """Clear the mailbox, then start the function under test, `screen` and `gather`.

        The function that it gives waits until `replies` are filled in, and gives the seconds that
        the device took.
        """

    @abstractmethod
    def _read(self, buffer: Buffer, into: Bits | Doubles) -> None:
        """Copy the start of a buffer, once all that has been started is done."""
