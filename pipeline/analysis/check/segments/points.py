"""What a profile allows for an operand that is one value: a NaN, or a zero in place of a subnormal.

The outputs that pass are one range, together with a few single values. So comparing the ends of
the range and those values shows the whole set.
"""

import numpy as np

from ....backends.verdict_protocol import (
    LAST_PLACE,
    SEGMENT,
    Allows,
    Records,
    Status,
    allowing_nothing,
    place_of,
    with_status,
)
from ....catalogue import Kernel
from ....floats import F32, Bits, Mask
from ....floats.rounding import RESIDUAL_UNITS
from ..judging.allowed_outputs import allowed, evaluated
from ..judging.exact_value import Exact, bits_at
from ..judging.lane_verdicts import compared_at_point
from ..profiles.clauses import Clause
from ..profiles.profile import Profile


def at_point(profile: Profile, kernel: Kernel, operand_bits: int, *, after_flush: bool) -> Records:
    """One segment's record, which uses only the range of places and the flags for NaNs."""
    record = np.zeros(1, SEGMENT)
    record["start"] = operand_bits
    record["inner"] = record["outer"] = allowing_nothing(1)
    exact = Exact.of(kernel, np.array([[operand_bits]], np.uint32))
    found = allowed(profile, exact)
    if found.clause[0] < 0:
        return with_status(record, Status.UNJUDGED)
    clause = profile.clauses[kernel.name][found.clause[0]]
    steps = np.concatenate([end + np.arange(-1, 2) for end in (found.low, found.high)])
    ends = bits_at(F32, np.clip(steps, -F32.infinity, F32.infinity))
    outputs = np.concatenate([ends, _single_values(clause, exact)])
    passes, passes_flushed, unjudged = compared_at_point(
        profile, exact[np.zeros(len(outputs), np.intp)], outputs, after_flush=after_flush
    )
    if unjudged.any():
        return with_status(record, Status.UNJUDGED if unjudged.all() else Status.UNDECIDED)
    if not after_flush and (passes != passes_flushed).any():
        return with_status(record, Status.UNDECIDED)

    is_nan = F32.is_nan(outputs) & kernel.is_float
    allows = Allows.ANY_NAN * bool((passes_flushed & is_nan).any())
    is_signalling = F32.infinity < operand_bits & F32.magnitude_mask < F32.quiet_nan
    allows |= Allows.EXCUSE * (is_signalling and clause.rules.signalling_nans == "optional")
    places, is_end = place_of(outputs)[~is_nan], np.arange(len(outputs))[~is_nan] < len(ends)
    ranges = _ranges(places, passes_flushed[~is_nan], is_end)
    if clause.rules.outcome == "observed":
        ranges = (0, LAST_PLACE), (0, LAST_PLACE)
    elif clause.may_reject_reference or not kernel.is_float or F32.is_nan(exact.ref_bits)[0]:
        # Only single values pass, so nothing between them is sure to.
        first, last = outer = ranges[1]
        ranges = outer if last - first <= 1 else (LAST_PLACE, 0), outer
    for name, (first, last) in zip(("inner", "outer"), ranges, strict=True):
        record[name]["first_place"], record[name]["last_place"] = first, last
        record[name]["allows"] = allows
    if F32.is_nan(exact.ref_bits)[0] and kernel.is_float:
        record["sure_error"] = RESIDUAL_UNITS // 2 * bool(allows & Allows.ANY_NAN)
    elif ranges[0][0] <= place_of(exact.ref_bits)[0] <= ranges[0][1]:
        record["sure_error"] = RESIDUAL_UNITS // 2
    return with_status(record, Status.JUDGED)


def result_bits(kernel: Kernel, result: int) -> Bits:
    """The outputs that have the value of a clause's `result`. There may be none, or two zeros."""
    if not kernel.whole_float:
        return np.array([result], np.int32).view(np.uint32)
    bits = F32.cast(np.array([-0.0, 0.0] if result == 0 else [result], np.float64))
    equal: Bits = bits[F32.values(bits) == result]
    return equal


def _single_values(clause: Clause, exact: Exact) -> Bits:
    values = [np.array([0, F32.sign, F32.quiet_nan], np.uint32), exact.ref_bits]
    values += [evaluated(F32, term, exact.operand_bits) for term in clause.either]
    if clause.rules.result is not None:
        values.append(result_bits(exact.kernel, clause.rules.result))
    return np.concatenate(values)


def _ranges(places: Bits, passes: Mask, is_end: Mask) -> tuple[tuple[int, int], tuple[int, int]]:
    """A range of places in which every output passes, and one outside which none does."""
    nothing = LAST_PLACE, 0
    if not passes.any():
        return nothing, nothing
    outer = int(places[passes].min()), int(places[passes].max())
    # A zero is at an end of the range if the other zero is.
    zeros = place_of(np.array([0, F32.sign], np.uint32))
    is_end = is_end | (np.isin(places, zeros) & np.isin(places[is_end], zeros).any())
    if not (passes & is_end).any():
        return nothing, outer
    first, last = int(places[passes & is_end].min()), int(places[passes & is_end].max())
    has_hole = (~passes & (first <= places) & (places <= last)).any()
    return nothing if has_hole else (first, last), outer
