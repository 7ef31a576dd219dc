"""Exact results in float64, and conversions between real numbers and steps."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .... import oracle
from ....catalogue import Kernel
from ....floats import Bits, Doubles, FloatFormat, Mask, distance
from ....floats.rounding import RESIDUAL_UNITS, Residuals, has_overflowed

#: Floats as signed steps from zero. The infinities are the steps after the largest float.
Steps = NDArray[np.int64]

#: How far `Exact.value` may be off, in gaps. The oracle's residual is right to 2^-20 of a gap.
UNCERTAINTY = 2.0**-19


@dataclass(frozen=True)
class Exact:
    """Operands of one kernel, with the exact result of each lane."""

    kernel: Kernel
    operand_bits: Bits
    operands: Doubles
    #: An overflow in a format with no infinity has the largest float here, whatever the output is.
    ref_bits: Bits
    residual: Residuals
    defined: Mask
    #: The result, to within `UNCERTAINTY` gaps. It is not clamped where it overflows.
    value: Doubles
    gap: Doubles

    @classmethod
    def of(cls, kernel: Kernel, operand_bits: Bits, right: oracle.Reference | None = None) -> Self:
        right = right or oracle.reference(kernel, operand_bits)
        dtype = kernel.dtype
        right = right.beside(dtype, np.zeros(len(right.bits), np.uint32))
        operands = np.asarray(kernel.operand_values(operand_bits), np.float64)
        gap = distance.gap_around(dtype, right.bits, right.residual)
        magnitude = right.bits & dtype.magnitude_mask
        size = np.minimum(dtype.values(magnitude), dtype.overflow)
        sign = 1 - 2 * (right.bits & dtype.sign != 0).astype(np.int8)
        value = sign * (size + right.residual / RESIDUAL_UNITS * gap)
        # A residual cannot describe a result past the format's range, or an arithmetic result that
        # is off a float by less than one unit of the residual. So those are evaluated directly.
        if kernel.is_estimated:
            lanes = np.flatnonzero((magnitude == dtype.top) & (right.residual >= 0) & right.defined)
            if len(lanes):
                value[lanes] = oracle.unrounded(kernel, operand_bits[:, lanes])
        elif kernel.is_float:
            value[:] = oracle.unrounded(kernel, operand_bits)
        return cls(
            kernel, operand_bits, operands, right.bits, right.residual, right.defined, value, gap
        )

    @property
    def is_special(self) -> Mask:
        """Where an operand or the reference is an infinity or a NaN, or the result overflows."""
        special: Mask = np.logical_or.reduce(~np.isfinite(self.operands))
        if self.kernel.is_float:
            special |= ~self.kernel.dtype.is_finite(self.ref_bits) | self.overflows_to_nan
        return special

    @property
    def overflows_to_nan(self) -> Mask:
        """Where a NaN is as right as the largest float, in a format with no infinity."""
        if self.kernel.dtype.has_infinity:
            return np.zeros(len(self.value), bool)
        return has_overflowed(self.kernel.dtype, self.ref_bits, self.residual)

    def __getitem__(self, lanes: NDArray[np.intp]) -> Self:
        arrays = {
            name: array.take(lanes, axis=-1)
            for name, array in vars(self).items()
            if name != "kernel"
        }
        return replace(self, **arrays)


def bits_at(dtype: FloatFormat, steps: Steps) -> Bits:
    return np.array(np.abs(steps) | (steps < 0) * dtype.sign, np.uint32)


def value_at(dtype: FloatFormat, steps: Steps) -> Doubles:
    """An infinity counts as the format's `overflow`, which is 2^128 in float32."""
    return np.clip(dtype.values(bits_at(dtype, steps)), -dtype.overflow, dtype.overflow)


def at_most(dtype: FloatFormat, values: Doubles) -> Steps:
    """The highest float that is not above each value."""
    values = np.clip(np.nan_to_num(values), -dtype.overflow, dtype.overflow)
    nearest = dtype.ordinal(dtype.cast(values))
    steps: Steps = nearest - (value_at(dtype, nearest) > values)
    return steps


def at_least(dtype: FloatFormat, values: Doubles) -> Steps:
    """The lowest float that is not below each value."""
    return -at_most(dtype, -values)


def is_far_out_of_range(dtype: FloatFormat, values: Doubles) -> Mask:
    """An overflow stands for the binade after the largest float. These values lie beyond it."""
    return np.abs(values) >= 2.0 ** (dtype.max_exponent + 2)
