"""How a fused sweep is laid over a device, and the device memory that it works in."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from ..catalogue.inputs.blocks import BLOCK_LANES
from . import sweep_protocol
from .sweep_protocol import Records

Buffer = TypeVar("Buffer")

#: A work-group's share of a block. The judges' series rely on it spanning 1/128 of a binade.
SLICE_LANES = 1 << 16
SLICES = BLOCK_LANES // SLICE_LANES

#: Launches in flight: the device works on one while the host certifies another.
WAITING = 3

_BLOCK_BYTES = 4 * BLOCK_LANES


@dataclass(frozen=True)
class Geometry:
    #: The most blocks in a launch: whole teams.
    blocks: int
    #: The judge's own vector width, which has nothing to do with the variant's.
    judge_width: int
    #: Work-items in a group. The defaults suit a GPU.
    group: int = 128
    #: Vectors that each work-item of the function under test evaluates.
    turns: int = 32

    def groups(self, orders: Records, arity: int, width: int, team: int) -> range:
        """A team's groups of the function under test, from the lowest offset to the highest."""
        group_lanes = self.group * self.turns * width // team
        first, last = int(orders["first"].min()), int(orders["last"].max())
        if team > 1 and arity == 1:  # Scrambled offsets may lie anywhere in a block.
            first, last = 0, BLOCK_LANES - 1
        return range(min(first, last) // group_lanes, last // group_lanes + 1)


def most_blocks(spare_bytes: int, compute_units: int, team: int) -> int:
    return max(min(spare_bytes // _BLOCK_BYTES, 8 * compute_units, 1024) // team, 1) * team


@dataclass(frozen=True)
class Mailbox(Generic[Buffer]):
    """The buffers of one launch, which must last until the host has read them."""

    orders: Buffer
    counts: Buffer
    leads: Buffer
    deferred: Buffer


class Workspace(Generic[Buffer]):
    """Device memory that all the kernels of a sweep share."""

    def __init__(self, geometry: Geometry, allocate: Callable[[int], Buffer]) -> None:
        self.geometry = geometry
        blocks = geometry.blocks
        self.outputs = allocate(blocks * _BLOCK_BYTES)
        self.slice_leads = allocate(blocks * SLICES * sweep_protocol.LEADS.itemsize)
        self.mailboxes = itertools.cycle(
            [
                Mailbox(
                    allocate(blocks * sweep_protocol.ORDER.itemsize),
                    allocate(blocks * sweep_protocol.COUNTS * 4),
                    allocate(blocks * sweep_protocol.LEADS.itemsize),
                    allocate((1 + sweep_protocol.DEFERRED_LANES) * 8),
                )
                for _ in range(WAITING)
            ]
        )
