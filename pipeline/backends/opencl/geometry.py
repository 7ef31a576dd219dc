"""How a sweep is laid over a device, and the device memory that it works in."""

import itertools
from dataclasses import dataclass
from typing import Self

import pyopencl as cl

from ...inputs.blocks import BLOCK_LANES
from .. import screening

#: A work-group's share of a block. The judges' series rely on it spanning 1/128 of a binade.
SLICE_LANES = 1 << 16
SLICES = BLOCK_LANES // SLICE_LANES

#: Launches in flight: the device works on one while the host certifies another.
WAITING = 3

_BLOCK_BYTES = 4 * BLOCK_LANES


@dataclass(frozen=True)
class Geometry:
    #: Work-items in a group. A CPU does best with one, looping over long runs of vectors.
    group: int
    #: Vectors that each work-item of the function under test evaluates.
    turns: int
    #: The judge's own vector width, which has nothing to do with the variant's.
    judge_width: int
    #: The most blocks in a launch: whole teams.
    blocks: int

    @classmethod
    def of(cls, device: cl.Device, team: int) -> Self:
        fitting = min(device.max_mem_alloc_size, device.global_mem_size // 16) // _BLOCK_BYTES
        blocks = max(min(fitting, 8 * device.max_compute_units, 1024) // team, 1) * team
        if device.type & cl.device_type.CPU:
            return cls(group=1, turns=4096, judge_width=8, blocks=blocks)
        group = min(128, 1 << device.max_work_group_size.bit_length() - 1)
        return cls(group=group, turns=32, judge_width=4, blocks=blocks)


@dataclass(frozen=True)
class Mailbox:
    """The buffers of one launch, which must last until the host has read them."""

    orders: cl.Buffer
    counts: cl.Buffer
    leads: cl.Buffer
    deferred: cl.Buffer


class Workspace:
    """Device memory that all the kernels of a sweep share."""

    def __init__(self, queue: cl.CommandQueue, team: int) -> None:
        self.queue = queue
        self.geometry = Geometry.of(queue.device, team)
        blocks = self.geometry.blocks

        def buffer(size: int) -> cl.Buffer:
            return cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, size)

        self.outputs = buffer(blocks * _BLOCK_BYTES)
        self.slice_leads = buffer(blocks * SLICES * screening.LEADS.itemsize)
        self.mailboxes = itertools.cycle(
            [
                Mailbox(
                    buffer(blocks * screening.ORDER.itemsize),
                    buffer(blocks * screening.COUNTS * 4),
                    buffer(blocks * screening.LEADS.itemsize),
                    buffer((1 + screening.DEFERRED_LANES) * 8),
                )
                for _ in range(WAITING)
            ]
        )
