"""References for arrays of lanes: float64 where it can decide, mpmath where it cannot."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..catalogue import Kernel, RealFunction
from ..floats import F32, Bits, Doubles, Mask, Selection
from ..floats.mode import default_mode
from ..floats.rounding import RESIDUAL_UNITS, Residuals, round_to_float32
from . import exact
from .estimate import ERROR_BOUND_STEPS, estimator

CHUNK_LANES = 1 << 16  # Small enough for a chunk's temporaries to stay in cache.
_MOST_THREADS = 8  # NumPy holds the GIL between operations, so more threads do not help.

# The gap between floats changes at the powers of two from 2^-125 to 2^127.
_FIRST_GAP_CHANGE = 2 * F32.smallest_normal_bits
_GAP_CHANGES_SPAN = F32.infinity - F32.smallest_normal_bits - _FIRST_GAP_CHANGE


@dataclass(frozen=True)
class Reference:
    """The exact results, rounded once. Every NaN is 0x7fc00000."""

    bits: Bits
    #: See `floats.rounding`. Accurate to 2^-20 of a gap. At a power of two its sign is exact.
    residual: Residuals
    #: False on lanes that have no reference, whose bits mean nothing.
    defined: Mask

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
            if kernel.is_float:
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


def _round(kernel: Kernel, operands: NDArray[Any]) -> tuple[Bits, Residuals]:
    """Round float64 results, then recompute the estimates that are too near a boundary."""
    real = kernel.real
    if real is None:
        return round_to_float32(kernel.evaluate(*operands))
    values = estimator(kernel, real)(*operands)
    bits, residual = round_to_float32(values)
    offset = np.abs(residual)
    near_midpoint = offset >= RESIDUAL_UNITS // 2 - ERROR_BOUND_STEPS
    near_power = (offset <= ERROR_BOUND_STEPS) & (bits & F32.fraction_mask == 0)
    near_power &= (bits & F32.magnitude_mask) - _FIRST_GAP_CHANGE <= _GAP_CHANGES_SPAN

    if real.side and near_power.any():
        lanes = np.flatnonzero(near_power)
        powers = F32.values(bits.take(lanes) & F32.magnitude_mask)
        side = real.side(powers, *operands.take(lanes, axis=1))
        # An estimate on the wrong side is within its bound of the power, and so is the result.
        sign = (side > 0).view(np.int8) - (side < 0).view(np.int8)
        residual[lanes] = np.maximum(residual.take(lanes) * sign, 1) * sign
        near_power[:] = False
        near_power[lanes[np.isnan(side)]] = True

    lanes = np.flatnonzero(near_midpoint | near_power)
    if lanes.size:
        resolved = _resolve(real, operands[:, lanes], values[lanes])
        bits[lanes], residual[lanes] = round_to_float32(resolved)
    return bits, residual


def _resolve(real: RealFunction, operands: Doubles, estimates: Doubles) -> Doubles:
    half_gap = F32.gap(estimates) / 2
    boundaries = np.rint(np.abs(estimates) / half_gap) * half_gap
    lanes = zip(operands.T.tolist(), boundaries.tolist(), strict=True)
    return np.copysign([exact.resolve(real, lane, boundary) for lane, boundary in lanes], estimates)
