"""Exact results in float64, and conversions between real numbers and steps."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .... import oracle
from ....catalogue import Kernel
from ....floats import F32, Bits, Doubles, Mask, distance
from ....floats.rounding import RESIDUAL_UNITS, Residuals

#: Floats as signed steps from zero. The infinities are the steps after FLT_MAX.
Steps = NDArray[np.int64]

#: How far `Exact.value` may be off, in gaps. The oracle's residual is right to 2^-20 of a gap.
UNCERTAINTY = 2.0**-19


@dataclass(frozen=True)
class Exact:
    """Operands of one kernel, with the exact result of each lane."""

    kernel: Kernel
    operand_bits: Bits
    operands: Doubles
    ref_bits: Bits
    residual: Residuals
    defined: Mask
    #: The result, to within `UNCERTAINTY` gaps. It is not clamped at 2^128.
    value: Doubles
    gap: Doubles

    @classmethod
    def of(cls, kernel: Kernel, operand_bits: Bits, right: oracle.Reference | None = None) -> Self:
        right = right or oracle.reference(kernel, operand_bits)
        takes_floats = kernel.operands == "float"
        operands = F32.values(operand_bits) if takes_floats else operand_bits.astype(np.float64)
        gap = distance.gap_around(F32, right.bits, right.residual)
        size = np.minimum(F32.values(right.bits & F32.magnitude_mask), F32.overflow)
        sign = 1 - 2 * (right.bits & F32.sign != 0).astype(np.int8)
        value = sign * (size + right.residual / RESIDUAL_UNITS * gap)
        if kernel.is_float:
            # A residual cannot describe a result past 2^128, or an arithmetic result that is off a
            # float by less than one unit of the residual. So those are evaluated directly.
            is_past = F32.is_infinite(right.bits) & (right.residual == 0)
            lanes = np.flatnonzero(is_past) if kernel.real else slice(None)
            value[lanes] = kernel.evaluate(*(operands if takes_floats else operand_bits)[:, lanes])
        return cls(
            kernel, operand_bits, operands, right.bits, right.residual, right.defined, value, gap
        )

    @property
    def is_special(self) -> Mask:
        """Where an operand or the reference is an infinity or a NaN."""
        special: Mask = np.logical_or.reduce(~np.isfinite(self.operands))
        if self.kernel.is_float:
            special |= self.ref_bits & F32.magnitude_mask >= F32.infinity
        return special

    def __getitem__(self, lanes: NDArray[np.intp]) -> Self:
        arrays = {
            name: array.take(lanes, axis=-1)
            for name, array in vars(self).items()
            if name != "kernel"
        }
        return replace(self, **arrays)


def bits_at(steps: Steps) -> Bits:
    return np.array(np.abs(steps) | (steps < 0) * F32.sign, np.uint32)


def value_at(steps: Steps) -> Doubles:
    """An infinity counts as 2^128."""
    return np.clip(F32.values(bits_at(steps)), -F32.overflow, F32.overflow)


def at_most(values: Doubles) -> Steps:
    """The highest float that is not above each value."""
    values = np.clip(np.nan_to_num(values), -F32.overflow, F32.overflow)
    nearest = F32.ordinal(F32.cast(values))
    steps: Steps = nearest - (value_at(nearest) > values)
    return steps


def at_least(values: Doubles) -> Steps:
    """The lowest float that is not below each value."""
    return -at_most(-values)
