"""How a fused sweep is divided into work-groups, and the device memory that it uses."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from ..catalogue.inputs.blocks import BLOCK_LANES
from . import sweep_protocol

Buffer = TypeVar("Buffer")

#: The part of a block that one work-group screens. The judges' series need it to be 1/128 binade.
SLICE_LANES = 1 << 16
SLICES = BLOCK_LANES // SLICE_LANES

#: The device works on one launch while the host certifies the results of another.
LAUNCHES_IN_FLIGHT = 3

_BLOCK_BYTES = 4 * BLOCK_LANES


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


def most_blocks(spare_bytes: int, compute_units: int, blocks_per_vector: int) -> int:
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
        self.launch_buffers = itertools.cycle(
            [
                LaunchBuffers(
                    allocate(blocks * sweep_protocol.BLOCK_SPEC.itemsize),
                    allocate(blocks * sweep_protocol.COUNTS * 4),
                    allocate(blocks * sweep_protocol.WORST_LANES.itemsize),
                    allocate((1 + sweep_protocol.DEFERRED_LANES) * 8),
                )
                for _ in range(LAUNCHES_IN_FLIGHT)
            ]
        )
