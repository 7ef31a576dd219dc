"""The range of floats that a numeric limit, or correct rounding, allows."""

from fractions import Fraction

import numpy as np

from .... import oracle
from ....floats import Doubles
from ..profiles.clauses import Rules
from .exact_value import UNCERTAINTY, Exact, Steps, at_least, at_most, is_far_out_of_range, value_at

#: The lowest and the highest float, as steps.
Ends = tuple[Steps, Steps]


def limited(kind: str, limit: Doubles, exact: Exact, rules: Rules, out: Steps | None) -> Ends:
    """The range for one key of a clause, such as `ulp` or `abs`."""
    if kind == "steps":
        dtype = exact.kernel.dtype
        nearest = dtype.ordinal(exact.ref_bits)
        reach = np.minimum(limit, 2 * dtype.top).astype(np.int64)
        reach *= ~is_far_out_of_range(dtype, exact.value)
        return np.maximum(nearest - reach, -dtype.top), np.minimum(nearest + reach, dtype.top)
    scale = exact.gap if kind == "ulp" else np.abs(exact.value) if kind == "relative" else 1.0
    radius = np.where(np.isfinite(exact.value), limit * scale, 0)
    return around(exact, radius, rules, out, strict=kind == "abs_below")


def around(
    exact: Exact, radius: Doubles, rules: Rules, out: Steps | None, strict: bool = False
) -> Ends:
    """The floats within `radius` of the exact value; if `strict`, less than `radius` from it.

    Where an output in `out` is too near an end for float64 to tell, the oracle decides.
    """
    dtype = exact.kernel.dtype
    low, high = at_least(dtype, exact.value - radius), at_most(dtype, exact.value + radius)
    if strict:
        low += value_at(dtype, low) == exact.value - radius
        high -= value_at(dtype, high) == exact.value + radius
    if out is not None:
        apart = value_at(dtype, out) - exact.value
        margin = UNCERTAINTY * exact.gap + radius * 2.0**-50
        doubtful = (np.abs(np.abs(apart) - radius) <= margin) & (
            out != dtype.ordinal(exact.ref_bits)
        )
        for lane in np.flatnonzero(doubtful & np.isfinite(radius)):
            side = 1 if apart[lane] > 0 else -1
            # The output passes if the exact value comes at least this near to it.
            edge = Fraction(value_at(dtype, out[lane : lane + 1])[0]) - side * Fraction(
                radius[lane]
            )
            nearer = side * oracle.compare(exact.kernel, exact.operand_bits[:, lane], edge)
            passes = nearer > 0 or (nearer == 0 and not strict)
            (high if side > 0 else low)[lane] = out[lane] - side * (not passes)
    if rules.overflow != "2^128":
        high[exact.value + radius > dtype.largest] = dtype.top
        low[exact.value - radius < -dtype.largest] = -dtype.top
        return np.minimum(low, dtype.largest_bits), np.maximum(high, -dtype.largest_bits)
    return low, high


def neighbours(exact: Exact) -> Ends:
    """The two floats around each exact value. They are equal if the value is itself a float."""
    return rounded(exact, "either neighbour", exact.kernel.dtype.ordinal(exact.ref_bits) + 1)


def rounded(exact: Exact, rounding: str, out: Steps | None) -> Ends:
    """The floats that count as correctly rounded under a profile's `rounding` rule."""
    dtype = exact.kernel.dtype
    nearest = dtype.ordinal(exact.ref_bits)
    if rounding == "nearest":
        return nearest, nearest.copy()
    side = np.sign(np.nan_to_num(exact.value - value_at(dtype, nearest))).astype(np.int64)
    if out is not None and exact.kernel.is_estimated:
        is_close = np.abs(exact.value - value_at(dtype, nearest)) <= UNCERTAINTY * exact.gap
        for lane in np.flatnonzero(is_close & (np.abs(out - nearest) == 1)):
            float_there = Fraction(value_at(dtype, nearest[lane : lane + 1])[0])
            side[lane] = oracle.compare(exact.kernel, exact.operand_bits[:, lane], float_there)
    # The neighbours of a finite result that overflows are the largest float and infinity.
    overflows = (np.abs(nearest) == dtype.infinity) & np.isfinite(exact.value)
    side = np.where(overflows, -np.sign(nearest), side * (np.abs(nearest + side) <= dtype.top))
    if rounding == "nearest or toward zero":
        side *= side * nearest < 0
    return nearest + np.minimum(side, 0), nearest + np.maximum(side, 0)
