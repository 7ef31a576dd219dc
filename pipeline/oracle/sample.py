"""What verdicts, traits and counts are all drawn from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..catalogue import Kernel
from ..floats import F32, Bits, Doubles, Mask
from .reference import Reference, reference


@dataclass(frozen=True)
class Sample:
    """Lanes of one kernel, beside their references."""

    kernel: Kernel
    #: A row for each operand that the kernel takes.
    operand_bits: Bits
    out_bits: Bits
    right: Reference

    @classmethod
    def of(cls, kernel: Kernel, operand_bits: Bits, out_bits: Bits) -> "Sample":
        return cls(kernel, operand_bits[: kernel.arity], out_bits, reference(kernel, operand_bits))

    def __getitem__(self, chosen: Mask) -> "Sample":
        if chosen.all():
            return self
        lanes = np.flatnonzero(chosen)
        operand_bits = self.operand_bits.take(lanes, axis=1)
        return Sample(self.kernel, operand_bits, self.out_bits.take(lanes), self.right[lanes])

    def __len__(self) -> int:
        return len(self.out_bits)

    def foremost(self, among: Mask, *sizes: NDArray[Any]) -> int:
        """Of some lanes, the largest by each size in turn, and then the smallest in bits."""
        lanes = np.flatnonzero(among)
        for size in sizes:
            lanes = lanes[size[lanes] == size[lanes].max()]
        for bits in (*self.operand_bits, self.out_bits):
            lanes = lanes[bits[lanes] == bits[lanes].min()]
        return int(lanes[0])

    @property
    def is_right(self) -> Mask:
        """Where the output has the reference's very bits."""
        return np.equal(self.out_bits, self.right.bits)

    @property
    def operands(self) -> Doubles:
        return F32.values(self.operand_bits)

    @property
    def out(self) -> Doubles:
        return F32.values(self.out_bits)
