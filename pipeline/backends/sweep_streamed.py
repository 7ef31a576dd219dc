"""Sweeping with a device that cannot judge: the host makes the operands and reads every output.

The host's judge costs far more than the transfers do, so such a device needs no sweep code.
Vectors are filled as `kernels/opencl/sweep/subject.cl` fills them, and a test holds the two equal.
"""

from dataclasses import dataclass

import numpy as np

from ..catalogue.inputs import blocks
from ..catalogue.inputs.blocks import BLOCK_LANES
from ..exceptions import SystemFailure
from ..floats import Bits
from .contract import Program
from .sweep_protocol import Judge, Records

#: In a team, each block moves on one lane after so many vectors, and so meets every position.
_STAY_VECTORS = 4096


@dataclass(frozen=True)
class StreamedSweeper:
    program: Program
    arity: int
    width: int
    why_no_judge: str

    @property
    def source(self) -> str:
        return self.program.source

    @property
    def launch_size(self) -> int | None:
        return self.program.launch_size

    def judge(self) -> Judge:
        raise SystemFailure(self.why_no_judge)

    def outputs(self, orders: Records) -> Bits:
        return self._adjacent(orders) if len(orders) == 1 else self._mixed(orders)

    def _adjacent(self, orders: Records) -> Bits:
        # Whole vectors, so that a lane has the same neighbours wherever a range ends.
        vectors = int(orders["last"][0]) // self.width + 1
        offsets = np.arange(vectors * self.width, dtype=np.uint32)
        return self.program.run(blocks.operands(orders, offsets, self.arity))[None, :BLOCK_LANES]

    def _mixed(self, orders: Records) -> Bits:
        """Each vector has one lane from each block."""
        team = len(orders)
        members = np.arange(team, dtype=np.uint32)
        # Each block takes its offsets in an order of its own, or the lanes of a vector would share
        # their low bits. A search's operands are scrambled already.
        if self.arity == 1:
            vector = np.arange(BLOCK_LANES, dtype=np.uint32)
            scrambles = blocks._mix(orders["base"] + members) % BLOCK_LANES
        else:
            vector = np.arange(orders["last"].max() + 1, dtype=np.uint32)
            scrambles = np.zeros(team, np.uint32)
        offsets = vector ^ scrambles[:, None]
        lanes = vector * team + (members.astype(np.intp)[:, None] - vector // _STAY_VECTORS) % team

        operand_bits = np.empty((self.arity, lanes.size), np.uint32)
        for member in members.tolist():
            order = orders[member : member + 1]
            operand_bits[:, lanes[member]] = blocks.operands(order, offsets[member], self.arity)
        out_bits = np.empty_like(offsets)
        np.put_along_axis(out_bits, offsets, self.program.run(operand_bits)[lanes], axis=1)
        return out_bits
