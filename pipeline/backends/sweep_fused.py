"""The part of a device's judge that OpenCL and CUDA share.

In a fused sweep, the device makes the operands, evaluates them and judges the outputs.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Generic, NamedTuple

import numpy as np

from ..catalogue.inputs.blocks import BLOCK_LANES
from ..floats import Bits, Doubles
from ..lanes import MAX_ARITY
from . import sweep_protocol
from .sweep_layout import (
    LAUNCHES_IN_FLIGHT,
    Buffer,
    LaunchBuffers,
    Workspace,
)
from .sweep_protocol import Records, ScreenResult

# This many deferred lanes are read back with the counts. A launch rarely has more.
_DEFERRED_AT_ONCE = 1024


class HostCopies(NamedTuple):
    """The host's copies of a launch's result buffers."""

    counts: Bits
    worst_lanes: Records
    #: The start of the buffer of deferred lanes. Its first row holds their number.
    deferred_head: Bits


class FusedJudge(ABC, Generic[Buffer]):
    """A `Judge`, whose subclass makes the calls to the driver."""

    most_in_flight = LAUNCHES_IN_FLIGHT

    def __init__(self, workspace: Workspace[Buffer], blocks_per_vector: int) -> None:
        self.most_blocks = workspace.geometry.blocks
        self._workspace = workspace
        # Drivers finish compiling and allocating on first use, so warm up with empty launches.
        idle = np.zeros(blocks_per_vector, sweep_protocol.BLOCK_SPEC)
        idle["first"] = BLOCK_LANES
        for wait in [self.launch(idle, 0) for _ in range(LAUNCHES_IN_FLIGHT)]:
            wait()
        self.evaluate(np.zeros((1, 1), np.uint32))

    def evaluate(self, operand_bits: Bits) -> tuple[Doubles, Doubles]:
        space = self._workspace
        arity, count = operand_bits.shape
        operands = np.zeros((MAX_ARITY, count + -count % space.geometry.group), np.uint32)
        operands[:arity, :count] = operand_bits
        results = np.empty((operands.shape[1], 2))
        # No launch is in flight, so these two buffers are free, and each holds several megabytes.
        self._start_audit(operands, next(space.launch_buffers).deferred, space.outputs)
        self._read(space.outputs, results)
        return results[:count, 0].copy(), results[:count, 1].copy()

    def launch(self, specs: Records, margin: int) -> Callable[[], ScreenResult]:
        buffers = next(self._workspace.launch_buffers)
        copies = HostCopies(
            np.empty((len(specs), sweep_protocol.COUNTS), np.uint32),
            np.empty(len(specs), sweep_protocol.WORST_LANES),
            np.empty((1 + _DEFERRED_AT_ONCE, 2), np.uint32),
        )
        finish = self._start_screen(specs, margin, buffers, copies)

        def wait() -> ScreenResult:
            seconds = finish()
            deferred = self._deferred(copies.deferred_head, buffers.deferred)
            return ScreenResult(copies.counts, copies.worst_lanes, deferred, seconds)

        return wait

    def _deferred(self, deferred_head: Bits, buffer: Buffer) -> Bits | None:
        count = int(deferred_head[0, 0])
        if count > sweep_protocol.DEFERRED_LANES:
            return None
        if count > _DEFERRED_AT_ONCE:
            deferred_head = np.empty((1 + count, 2), np.uint32)
            self._read(buffer, deferred_head)
        return deferred_head[1 : 1 + count]

    @abstractmethod
    def _start_audit(self, operands: Bits, inputs: Buffer, results: Buffer) -> None:
        """Send the operands to `inputs`, and start `audit` on them."""

    @abstractmethod
    def _start_screen(
        self, specs: Records, margin: int, buffers: LaunchBuffers[Buffer], copies: HostCopies
    ) -> Callable[[], float]:
        """Clear the buffers, then start the function under test, `screen` and `gather`.

        The returned function waits until `copies` are filled in, and returns the device's seconds.
        """

    @abstractmethod
    def _read(self, buffer: Buffer, into: Bits | Doubles) -> None:
        """Wait for all the work that has been started, then copy the start of a buffer."""
