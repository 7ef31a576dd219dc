"""Sweeping on a device that cannot judge: the host makes the operands and reads every output.

Judging on the host costs far more than the transfers, so such a backend needs no sweep code.
Vectors are filled exactly as `kernels/opencl/sweep/subject.cl` fills them, and a test checks that.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..catalogue import Kernel
from ..catalogue.inputs import blocks
from ..catalogue.inputs.blocks import BLOCK_LANES
from ..exceptions import SystemFailure
from ..floats import Bits
from .contract import Judge, Outcomes, Program, Session, Sweeper, Variant, map_compiled
from .sweep_protocol import Records

#: After this many vectors, each block moves to the next lane, so that it meets every position.
_VECTORS_PER_POSITION = 4096


@dataclass(frozen=True)
class StreamingSession(Session):
    """A session that provides `compile_sweeps` in terms of `compile`."""

    needs_tables = False
    why_no_judge = "this device runs on the host"

    def compile_sweeps(
        self,
        kernels: Sequence[Kernel],
        variant: Variant,
        blocks_per_vector: int,
        has_verdicts: bool,
    ) -> Outcomes[Sweeper]:
        def streamed(kernel: Kernel, program: Program) -> Sweeper:
            return StreamedSweeper(program, kernel.arity, variant.width, self.why_no_judge)

        return map_compiled(streamed, self.compile(kernels, variant))


@dataclass
class StreamedSweeper:
    program: Program
    arity: int
    width: int
    why_no_judge: str
    judge_width: int = 1

    @property
    def source(self) -> str:
        return self.program.source

    @property
    def launch_size(self) -> int | None:
        return self.program.launch_size

    def judge(self, table: Bits | None, limits: Bits | None) -> Judge:
        raise SystemFailure(self.why_no_judge)

    def outputs(self, specs: Records) -> Bits:
        return self._adjacent(specs) if len(specs) == 1 else self._mixed(specs)

    def _adjacent(self, specs: Records) -> Bits:
        # Run whole vectors, so that a lane has the same neighbours wherever a range ends.
        vectors = int(specs["last"][0]) // self.width + 1
        offsets = np.arange(vectors * self.width, dtype=np.uint32)
        return self.program.run(blocks.operands(specs, offsets, self.arity))[None, :BLOCK_LANES]

    def _mixed(self, specs: Records) -> Bits:
        """Each vector has one lane from each block."""
        width = len(specs)
        rows = np.arange(width, dtype=np.uint32)
        # Each block scrambles its offsets differently, or else the lanes of a vector would share
        # their low bits. A search's operands are scrambled already.
        if not specs["step"][0]:
            vector = np.arange(BLOCK_LANES, dtype=np.uint32)
            scrambles = blocks.mix(specs["base"] + rows) % BLOCK_LANES
        else:
            vector = np.arange(specs["last"].max() + 1, dtype=np.uint32)
            scrambles = np.zeros(width, np.uint32)
        offsets = vector ^ scrambles[:, None]
        positions = (rows.astype(np.intp)[:, None] - vector // _VECTORS_PER_POSITION) % width
        lanes = vector * width + positions

        operand_bits = np.empty((self.arity, lanes.size), np.uint32)
        for row in range(width):
            spec = specs[row : row + 1]
            operand_bits[:, lanes[row]] = blocks.operands(spec, offsets[row], self.arity)
        out_bits = np.empty_like(offsets)
        np.put_along_axis(out_bits, offsets, self.program.run(operand_bits)[lanes], axis=1)
        return out_bits
