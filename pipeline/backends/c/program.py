"""One C function as a kernel."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...catalogue import Kernel
from ...catalogue.inputs.blocks import BLOCK_LANES
from ...floats import F32, Bits
from ...floats.text import hex_text
from ...parallel.c_worker import Function, Span
from ..array_libraries import NumpyArrays
from .workers import Workers

_ARRAYS = NumpyArrays()


@dataclass(frozen=True)
class CProgram:
    kernel: Kernel
    workers: Workers
    function: Function
    #: What the user calls the function.
    name: str
    via_f32: bool
    launch_size: None = None

    @property
    def source(self) -> str:
        """The machine code's hashes, so that no sweep resumes across a rebuilt library."""
        return f"{self.name} as {self.function.signature} in {' '.join(self.workers.loaded.hashes)}"

    @property
    def can_count(self) -> bool:
        """Whether the function's one operand is a whole word, which the loop can count up."""
        return self.kernel.arity == 1 and self.kernel.operand_dtype == F32

    def run(self, operand_bits: Bits) -> Bits:
        rows, start = self.workers.rows, self.workers.blocks * BLOCK_LANES
        out_bits = np.empty(operand_bits.shape[1], np.uint32)
        for first in range(0, len(out_bits), BLOCK_LANES):
            some = operand_bits[: self.kernel.arity, first : first + BLOCK_LANES]
            span = Span(start, some.shape[1])
            rows[1 : 1 + len(some), start : start + span.lanes] = some
            self.fill([span], is_careful=True)
            out_bits[first : first + span.lanes] = rows[0, start : start + span.lanes]
        return out_bits

    def fill(
        self, spans: Sequence[Span], *, is_counting: bool = False, is_careful: bool = False
    ) -> None:
        """Compute the outputs of these spans of the workers' rows. The operands may be changed."""
        kernel = self.kernel
        pieces = [self.workers.rows[:, s.start : s.start + s.lanes] for s in spans if self.via_f32]
        for piece in pieces if not is_counting else ():
            for row, (words, _, _) in enumerate(_ARRAYS.operands(kernel, list(piece[1:]), True), 1):
                piece[row] = words
        self.workers.run(
            self.function, spans, self._call_text, is_counting=is_counting, is_careful=is_careful
        )
        for piece in pieces:
            piece[0] = _ARRAYS.rounded(piece[0], kernel.dtype)

    def _call_text(self, operand_bits: Bits) -> str:
        """Such as `my_expf(0x1.8p+0), with input bits 0x3fc00000`."""
        takes = self.function.signature[: self.kernel.arity]
        given = list(zip(takes, operand_bits.tolist(), strict=False))
        values = ", ".join(_operand_text(kind, bits) for kind, bits in given)
        patterns = ", ".join(f"{bits:#010x}" for _, bits in given)
        return f"{self.name}({values}), with input bits {patterns}"


def _operand_text(kind: str, bits: int) -> str:
    if kind == "f":
        return hex_text(bits)
    return str(np.uint32(bits).astype(np.int32) if kind == "i" else bits)
