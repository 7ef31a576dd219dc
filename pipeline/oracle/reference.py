"""References for arrays of lanes: float64 where it can decide, mpmath where it cannot."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..catalogue import Kernel, RealFunction
from ..floats import F32, Bits, Doubles, FloatFormat, Mask, Selection
from ..floats.mode import default_mode
from ..floats.rounding import RESIDUAL_UNITS, Residuals, has_overflowed, round_to
from . import exact
from .estimate import ERROR_BOUND_STEPS, estimator

CHUNK_LANES = 1 << 16  # Small enough for a chunk's temporaries to stay in cache.
_MOST_THREADS = 8  # NumPy holds the GIL between operations, so more threads do not help.


@dataclass(frozen=True)
class Reference:
    """The exact results, rounded once. Every NaN is the format's `quiet_nan`."""

    bits: Bits
    #: See `floats.rounding`. Accurate to 2^-20 of a gap. At a power of two its sign is exact.
    residual: Residuals
    #: False on lanes that have no reference, whose bits mean nothing.
    defined: Mask

    def beside(self, dtype: FloatFormat, out_bits: Bits) -> "Reference":
        """Where an overflow has two right results, the one of the same kind as the output."""
        if dtype.has_infinity:
            return self
        nearer = self.bits & dtype.sign | np.uint32(dtype.top) + dtype.is_nan(out_bits)
        bits = np.where(has_overflowed(dtype, self.bits, self.residual), nearer, self.bits)
        return Reference(bits, self.residual, self.defined)

    def __getitem__(self, lanes: Selection) -> "Reference":
        return Reference(self.bits[lanes], self.residual[lanes], self.defined[lanes])


def reference(kernel: Kernel, operand_bits: Bits) -> Reference:
    """The references of lanes. `operand_bits` has one row for each operand."""
    count = operand_bits.shape[1]
    result = Reference(np.empty(count, np.uint32), np.zeros(count, np.int32), np.ones(count, bool))

    def fill(start: int) -> None:
        chunk = slice(start, start + CHUNK_LANES)
        with default_mode():  # Each thread has a mode of its own.
            operands = kernel.operand_values(operand_bits[: kernel.arity, chunk])
            if kernel.defined:
                result.defined[chunk] = kernel.defined(*operands)
            if kernel.expression:
                values, result.defined[chunk] = _of_definition(kernel, operands)
                result.bits[chunk], result.residual[chunk] = round_to(kernel.dtype, values)
            elif kernel.is_float:
                result.bits[chunk], result.residual[chunk] = _round(kernel, operands)
            else:
                result.bits[chunk] = kernel.evaluate(*operands)

    if kernel.real:  # Audit libm now, so that the threads do not each audit it.
        with default_mode():
            estimator(kernel, kernel.real)
    starts = range(0, count, CHUNK_LANES)
    if len(starts) == 1:
        fill(0)
    elif starts:
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
            list(pool.map(fill, starts))
    return result


def unrounded(kernel: Kernel, operand_bits: Bits) -> Doubles:
    """A float kernel's results in float64, which shows how far out of range an overflow is."""
    with default_mode():
        operands = kernel.operand_values(operand_bits[: kernel.arity])
        if kernel.expression:
            return _of_definition(kernel, operands)[0]
        return np.asarray(kernel.evaluate(*operands), np.float64)


def _of_definition(kernel: Kernel, operands: Doubles) -> tuple[Doubles, Mask]:
    from .definitions import settled_values

    assert kernel.expression
    return settled_values(kernel.expression, kernel.dtype, operands)


def _round(kernel: Kernel, operands: NDArray[Any]) -> tuple[Bits, Residuals]:
    """Round float64 results, then recompute the estimates that are too near a boundary."""
    real, dtype = kernel.real, kernel.dtype
    if real is None:
        return round_to(dtype, kernel.evaluate(*operands))
    values = estimator(kernel, real)(*operands)
    bits, residual = round_to(dtype, values)
    # A narrow format's unit is many float64 steps.
    bound = max(ERROR_BOUND_STEPS >> F32.fraction_width - dtype.fraction_width, 1)
    offset = np.abs(residual)
    near_midpoint = offset >= RESIDUAL_UNITS // 2 - bound
    if not dtype.has_infinity:  # The midpoint at which it overflows has no residual.
        near_midpoint |= np.isclose(np.abs(values), dtype.largest + dtype.gap(values) / 2)
    # In float32, the gap between floats changes at the powers of two from 2^-125 to 2^127.
    first_change = 2 * dtype.smallest_normal_bits
    near_power = (offset <= bound) & (bits & dtype.fraction_mask == 0)
    near_power &= (bits & dtype.magnitude_mask) - first_change <= dtype.largest_bits - first_change

    if real.side and near_power.any():
        lanes = np.flatnonzero(near_power)
        powers = dtype.values(bits.take(lanes) & dtype.magnitude_mask)
        side = real.side(powers, *operands.take(lanes, axis=1))
        # An estimate on the wrong side is within its bound of the power, and so is the result.
        sign = (side > 0).view(np.int8) - (side < 0).view(np.int8)
        residual[lanes] = np.maximum(residual.take(lanes) * sign, 1) * sign
        near_power[:] = False
        near_power[lanes[np.isnan(side)]] = True

    lanes = np.flatnonzero(near_midpoint | near_power)
    if lanes.size:
        resolved = _resolve(real, dtype, operands[:, lanes], values[lanes])
        bits[lanes], residual[lanes] = round_to(dtype, resolved)
    return bits, residual


def _resolve(
    real: RealFunction, dtype: FloatFormat, operands: Doubles, estimates: Doubles
) -> Doubles:
    half_gap = dtype.gap(estimates) / 2
    boundaries = np.rint(np.abs(estimates) / half_gap) * half_gap
    lanes = zip(operands.T.tolist(), boundaries.tolist(), strict=True)
    return np.copysign([exact.resolve(real, lane, boundary) for lane, boundary in lanes], estimates)
