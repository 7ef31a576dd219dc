"""The part of a fused sweep that OpenCL and CUDA share: its work-groups, buffers and launches.

In a fused sweep, the device makes the operands, evaluates them and judges the outputs.
"""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Generic, NamedTuple, Self, TypeVar

import numpy as np

from ..catalogue.inputs.blocks import BLOCK_LANES
from ..floats import Bits, Doubles
from ..lanes import MAX_ARITY
from . import sweep_protocol
from .sweep_protocol import Records, ScreenResult

Buffer = TypeVar("Buffer")

#: The part of a block that one work-group screens. The judges' series need it to be 1/128 binade.
SLICE_LANES = 1 << 16
SLICES = BLOCK_LANES // SLICE_LANES

#: The device works on one launch while the host certifies the results of another.
_LAUNCHES_IN_FLIGHT = 3

_BLOCK_BYTES = 4 * BLOCK_LANES
# This many deferred lanes are read back with the counts. A launch rarely has more.
_DEFERRED_AT_ONCE = 1024


@dataclass(frozen=True)
class Geometry:
    #: The most blocks in a launch, which is a whole number of block sets.
    blocks: int
    #: The judge's own vector width, which has nothing to do with the variant's.
    judge_width: int
    #: Work-items in a group. The defaults suit a GPU.
    group: int = 128
    #: Vectors that each work-item of the function under test evaluates.
    turns: int = 32

    @staticmethod
    def most_blocks(spare_bytes: int, compute_units: int, blocks_per_vector: int = 1) -> int:
        blocks = min(spare_bytes // _BLOCK_BYTES, 8 * compute_units, 1024)
        return max(blocks // blocks_per_vector, 1) * blocks_per_vector


@dataclass(frozen=True)
class LaunchBuffers(Generic[Buffer]):
    """The buffers of one launch, which must last until the host has read them."""

    specs: Buffer
    counts: Buffer
    worst_lanes: Buffer
    deferred: Buffer


class Workspace(Generic[Buffer]):
    """Device memory that all the kernels of a sweep share."""

    def __init__(self, geometry: Geometry, allocate: Callable[[int], Buffer]) -> None:
        self.geometry = geometry
        blocks = geometry.blocks
        self.outputs = allocate(blocks * _BLOCK_BYTES)
        self.slice_worst_lanes = allocate(blocks * SLICES * sweep_protocol.WORST_LANES.itemsize)
        sizes = (
            blocks * sweep_protocol.BLOCK_SPEC.itemsize,
            blocks * sweep_protocol.COUNTS * 4,
            blocks * sweep_protocol.WORST_LANES.itemsize,
            (1 + sweep_protocol.DEFERRED_LANES) * 8,
        )
        buffers = [LaunchBuffers(*map(allocate, sizes)) for _ in range(_LAUNCHES_IN_FLIGHT)]
        self.launch_buffers = itertools.cycle(buffers)


class HostCopies(NamedTuple):
    """The host's copies of a launch's result buffers."""

    counts: Bits
    worst_lanes: Records
    #: The start of the buffer of deferred lanes. Its first row holds their number.
    deferred_head: Bits


@dataclass
class FusedSweeper(ABC, Generic[Buffer]):
    """A `Sweeper` that is also its own `Judge`. A subclass makes the calls to the driver."""

    source: str
    workspace: Workspace[Buffer]
    arity: int
    width: int
    blocks_per_vector: int

    def __post_init__(self) -> None:
        self.launch_size = self.workspace.geometry.group
        self.most_blocks, self.most_in_flight = self.workspace.geometry.blocks, _LAUNCHES_IN_FLIGHT

    def outputs(self, specs: Records) -> Bits:
        out_bits = np.empty((len(specs), BLOCK_LANES), np.uint32)
        with self._doing("running a kernel"):
            self._start_function(specs, next(self.workspace.launch_buffers).specs)
            self._read(self.workspace.outputs, out_bits)
        return out_bits

    def judge(self) -> Self:
        self._load_judge()
        # Drivers finish compiling and allocating on first use, so warm up with empty launches.
        idle = np.zeros(self.blocks_per_vector, sweep_protocol.BLOCK_SPEC)
        idle["first"] = BLOCK_LANES
        for wait in [self.launch(idle, 0) for _ in range(_LAUNCHES_IN_FLIGHT)]:
            wait()
        self.evaluate(np.zeros((1, 1), np.uint32))
        return self

    def evaluate(self, operand_bits: Bits) -> tuple[Doubles, Doubles]:
        space = self.workspace
        arity, count = operand_bits.shape
        operands = np.zeros((MAX_ARITY, count + -count % self.launch_size), np.uint32)
        operands[:arity, :count] = operand_bits
        results = np.empty((operands.shape[1], 2))
        # No launch is in flight, so these two buffers are free, and each holds several megabytes.
        with self._doing("auditing its float64"):
            self._start_audit(operands, next(space.launch_buffers).deferred, space.outputs)
            self._read(space.outputs, results)
        return results[:count, 0].copy(), results[:count, 1].copy()

    def launch(self, specs: Records, margin: int) -> Callable[[], ScreenResult]:
        buffers = next(self.workspace.launch_buffers)
        copies = HostCopies(
            np.empty((len(specs), sweep_protocol.COUNTS), np.uint32),
            np.empty(len(specs), sweep_protocol.WORST_LANES),
            np.empty((1 + _DEFERRED_AT_ONCE, 2), np.uint32),
        )
        with self._doing("starting a sweep's launch"):
            finish = self._start_screen(specs, margin, buffers, copies)

        def wait() -> ScreenResult:
            with self._doing("running a sweep's launch"):
                seconds = finish()
                deferred = self._deferred(copies.deferred_head, buffers.deferred)
            return ScreenResult(copies.counts, copies.worst_lanes, deferred, seconds)

        return wait

    def _deferred(self, head: Bits, buffer: Buffer) -> Bits | None:
        count = int(head[0, 0])
        if count > sweep_protocol.DEFERRED_LANES:
            return None
        if count > _DEFERRED_AT_ONCE:
            head = np.empty((1 + count, 2), np.uint32)
            self._read(buffer, head)
        return head[1 : 1 + count]

    def _work_groups(self, specs: Records) -> range:
        """The work-groups of the function under test that cover these blocks' offsets."""
        group_vectors = self.launch_size * self.workspace.geometry.turns
        group_lanes = group_vectors * self.width // self.blocks_per_vector
        first, last = int(specs["first"].min()), int(specs["last"].max())
        if self.blocks_per_vector > 1 and self.arity == 1:
            first, last = 0, BLOCK_LANES - 1  # Scrambled offsets may lie anywhere in a block.
        return range(min(first, last) // group_lanes, last // group_lanes + 1)

    @abstractmethod
    def _doing(self, what: str) -> AbstractContextManager[None]:
        """The context for calls to the driver. It turns the driver's errors into SystemFailure."""

    @abstractmethod
    def _load_judge(self) -> None:
        """Raises SystemFailure, with the reason, if there is no judge."""

    @abstractmethod
    def _start_function(self, specs: Records, buffer: Buffer) -> object:
        """Send the blocks' specs to `buffer`, and start the function under test on them."""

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
