"""The range of floats that a numeric limit, or correct rounding, allows."""

from fractions import Fraction

import numpy as np

from .... import oracle
from ....floats import F32, Doubles
from ..profiles.clauses import Rules
from .exact_value import UNCERTAINTY, Exact, Steps, at_least, at_most, value_at

_LARGEST = F32.infinity - 1

#: The lowest and the highest float, as steps.
Ends = tuple[Steps, Steps]


def limited(kind: str, limit: Doubles, exact: Exact, rules: Rules, out: Steps | None) -> Ends:
    """The range for one key of a clause, such as `ulp` or `abs`."""
    if kind == "steps":
        nearest = F32.ordinal(exact.ref_bits)
        # An infinity stands for the binade after FLT_MAX. Beyond that, only the infinity passes.
        reach = np.minimum(limit, 2 * F32.infinity).astype(np.int64)
        reach *= np.abs(exact.value) < 2 * F32.overflow
        return np.maximum(nearest - reach, -F32.infinity), np.minimum(nearest + reach, F32.infinity)
    scale = exact.gap if kind == "ulp" else np.abs(exact.value) if kind == "relative" else 1.0
    radius = np.where(np.isfinite(exact.value), limit * scale, 0)
    return around(exact, radius, rules, out, strict=kind == "abs_below")


def around(
    exact: Exact, radius: Doubles, rules: Rules, out: Steps | None, strict: bool = False
) -> Ends:
    """The floats within `radius` of the exact value; if `strict`, less than `radius` from it.

    Where an output in `out` is too near an end for float64 to tell, the oracle decides.
    """
    low, high = at_least(exact.value - radius), at_most(exact.value + radius)
    if strict:
        low += value_at(low) == exact.value - radius
        high -= value_at(high) == exact.value + radius
    if out is not None:
        apart = value_at(out) - exact.value
        margin = UNCERTAINTY * exact.gap + radius * 2.0**-50
        doubtful = (np.abs(np.abs(apart) - radius) <= margin) & (out != F32.ordinal(exact.ref_bits))
        for lane in np.flatnonzero(doubtful & np.isfinite(radius)):
            side = 1 if apart[lane] > 0 else -1
            # The output passes if the exact value comes at least this near to it.
            edge = Fraction(value_at(out[lane : lane + 1])[0]) - side * Fraction(radius[lane])
            nearer = side * oracle.compare(exact.kernel, exact.operand_bits[:, lane], edge)
            passes = nearer > 0 or (nearer == 0 and not strict)
            (high if side > 0 else low)[lane] = out[lane] - side * (not passes)
    if rules.overflow != "2^128":
        largest = value_at(np.array([_LARGEST]))
        high[exact.value + radius > largest] = F32.infinity
        low[exact.value - radius < -largest] = -F32.infinity
        return np.minimum(low, _LARGEST), np.maximum(high, -_LARGEST)
    return low, high


def neighbours(exact: Exact) -> Ends:
    """The two floats around each exact value. They are equal if the value is itself a float."""
    return rounded(exact, "either neighbour", F32.ordinal(exact.ref_bits) + 1)


def rounded(exact: Exact, rounding: str, out: Steps | None) -> Ends:
    """The floats that count as correctly rounded under a profile's `rounding` rule."""
    nearest = F32.ordinal(exact.ref_bits)
    if rounding == "nearest":
        return nearest, nearest.copy()
    side = np.sign(np.nan_to_num(exact.value - value_at(nearest))).astype(np.int64)
    if out is not None and exact.kernel.real:
        is_close = np.abs(exact.value - value_at(nearest)) <= UNCERTAINTY * exact.gap
        for lane in np.flatnonzero(is_close & (np.abs(out - nearest) == 1)):
            float_there = Fraction(value_at(nearest[lane : lane + 1])[0])
            side[lane] = oracle.compare(exact.kernel, exact.operand_bits[:, lane], float_there)
    # The neighbours of a finite result that overflows are FLT_MAX and infinity.
    overflows = (np.abs(nearest) == F32.infinity) & np.isfinite(exact.value)
    side = np.where(overflows, -np.sign(nearest), side * (np.abs(nearest) < F32.infinity))
    if rounding == "nearest or toward zero":
        side *= side * nearest < 0
    return nearest + np.minimum(side, 0), nearest + np.maximum(side, 0)
