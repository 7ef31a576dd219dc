"""The segments of an `ErrorLimit`, which allows the same distance for every operand."""

import math

import numpy as np

from ....backends.verdict_protocol import SEGMENT, Allows, Records, allowing_nothing
from ....catalogue import Kernel
from ....floats import F32, Doubles, Mask
from ...error_limit import ErrorLimit
from ..judging.exact_value import UNCERTAINTY, at_least
from .clause_limits import GAP_AT_OVERFLOW, MOST_DISTANCE, MOST_STEPS, operands_between, sure_error
from .kernel_ranges import results

#: Each binade is cut into this many segments, to find where results are past 2^128.
_PIECES = 16


def uniform_segments(limit: ErrorLimit, kernel: Kernel) -> Records:
    """Records for all 2^32 patterns, in order. Every lane that has a reference is judged."""
    size = F32.smallest_normal_bits // _PIECES
    starts = np.arange(0, 2**32, size).astype(np.uint32)
    is_finite = F32.is_finite(starts) | (kernel.operands != "float")
    firsts = np.where(is_finite, starts, np.uint32(F32.smallest_normal_bits))
    exact = results(kernel, [operands_between(kernel, firsts, firsts + np.uint32(size - 1))])
    is_clamped = is_finite & (exact.value.size.low >= F32.overflow)

    records = np.zeros(len(starts), SEGMENT)
    records["start"], records["is_simple"] = starts, True
    for name, side in (("inner", -1), ("outer", 1)):
        limits = allowing_nothing(len(starts))
        limits["allows"] = Allows.REFERENCE | Allows.LIMITS_AT_ZEROS | Allows.OTHER_ZERO
        if limit.max_ulp < math.inf:
            limits["steps"] = limits["steps_from_infinity"] = min(limit.max_ulp, MOST_STEPS)
        else:
            # The host's own figure decides a lane whose error is this near the limit.
            gaps = limit.max_error * (1 + side * 2.0**-48) + side * UNCERTAINTY
            limits["gaps"] = min(gaps, MOST_DISTANCE)
            limits["steps_from_infinity"] = _from_infinity(limit.max_error, is_clamped | (side < 0))
        records[name] = limits
    records["sure_error"] = sure_error(records["inner"], exact.value)
    return records


def _from_infinity(max_error: float, is_clamped: Mask) -> Doubles:
    """The steps allowed from an infinite reference. Its value is at most half a gap under 2^128."""
    gaps = min(max_error, MOST_DISTANCE) + np.where(is_clamped, 0, 0.5 + UNCERTAINTY)
    steps: Doubles = F32.infinity - at_least(F32, F32.overflow - gaps * GAP_AT_OVERFLOW) * 1.0
    return steps
