"""Comparing lanes with an `ErrorLimit`, in the very measures that `stats` shows."""

import math

import numpy as np

from ....floats import INCOMPARABLE, Bits, Doubles, Mask, distance
from ....oracle import Sample
from ...error_limit import ErrorLimit
from .exact_value import Exact, Steps, at_least, at_most, bits_at


def is_judged(limit: ErrorLimit, sample: Sample) -> Mask:
    kernel = sample.kernel
    judged = sample.right.defined & kernel.is_float
    if limit.within:
        low, high = limit.within.ordinals_in(kernel.operand_dtype)
        operands = kernel.operand_dtype.ordinal(sample.operand_bits[: kernel.float_operands or 1])
        judged &= ((low <= operands) & (operands <= high)).all(axis=0)
    return judged


def is_within(limit: ErrorLimit, sample: Sample, error: Doubles) -> Mask:
    steps = sample.kernel.dtype.ulp(sample.out_bits, sample.right.bits)
    within: Mask = (steps != INCOMPARABLE) & (steps <= limit.max_ulp) & (error <= limit.max_error)
    return within


def allowed_ends(limit: ErrorLimit, sample: Sample) -> tuple[Bits, Bits]:
    """The lowest and the highest float that pass. If none does, the first is above the second."""
    dtype, count = sample.kernel.dtype, len(sample)
    ref = sample.right.beside(dtype, np.zeros(count, np.uint32)).bits
    nearest, reach = dtype.ordinal(ref), int(min(limit.max_ulp, 2 * dtype.top))
    low, high = np.maximum(nearest - reach, -dtype.top), np.minimum(nearest + reach, dtype.top)
    if limit.max_error < math.inf:
        lowest, highest = _within_error(limit.max_error, sample)
        low, high = np.maximum(low, lowest), np.minimum(high, highest)
    is_single = dtype.is_nan(ref) | (low == high)
    low_bits, high_bits = (np.where(is_single, ref, bits_at(dtype, end)) for end in (low, high))
    return low_bits, high_bits


def _within_error(most: float, sample: Sample) -> tuple[Steps, Steps]:
    dtype = sample.kernel.dtype
    exact = Exact.of(sample.kernel, sample.operand_bits, sample.right)
    top = dtype.overflow if dtype.has_infinity else dtype.largest
    value = np.clip(exact.value, -top, top)
    value = np.where(dtype.has_infinity | exact.overflows_to_nan, value, exact.value)

    def fits(steps: Steps) -> Mask:
        return distance.error(dtype, bits_at(dtype, steps), exact.ref_bits, exact.residual) <= most

    def settled(end: Steps, outward: int) -> Steps:
        """Rounding in float64 may have left an end one step off."""
        further = np.clip(end + outward, -dtype.top, dtype.top)
        is_past = (end - dtype.ordinal(exact.ref_bits)) * outward > 0
        return np.where(fits(further), further, end - outward * (is_past & ~fits(end)))

    radius = most * exact.gap
    return settled(at_least(dtype, value - radius), -1), settled(at_most(dtype, value + radius), 1)
