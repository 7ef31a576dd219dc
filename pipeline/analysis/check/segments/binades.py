"""Judging a whole binade of a sweep from its statistics, where they prove the verdict."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .... import oracle
from ....backends.verdict_protocol import Allows, Records, Status, allows_all, place_of
from ....catalogue import Kernel, Kind
from ....floats import F32, Bits, FloatFormat, Mask
from ....floats.distance import ERROR_BINS, Class
from ....floats.mode import default_mode
from ....oracle import Sample
from ..judging.exact_value import UNCERTAINTY
from ..judging.lane_verdicts import judge
from ..judging.prescribed import has_list
from ..judging.tally import BADLY_WRONG, Tally
from ..profiles.clauses import Clause
from ..profiles.profile import Profile
from .allowances import bounds_on, possible_clauses
from .clause_limits import allowed_gaps, limits_on, operands_between
from .intervals import Interval
from .kernel_ranges import results
from .points import at_point

#: A row of a sweep's statistics.
Row = Mapping[str, Any]


def from_statistics(
    profile: Profile, rows: Sequence[Row], kept: Sample
) -> tuple[Tally, dict[int, int]]:
    """The tally of the proven binades, and the lane count of each other one.

    A binade is that of the first operand, numbered as by `FloatFormat.binade`.
    """
    kernel, dtype, unproven = kept.kernel, kept.kernel.operand_dtype, {}
    tally, positions = Tally(kernel.name), [position_of(dtype, row) for row in rows]
    with default_mode():
        prove = _by_segments if kernel.arity == 1 and kernel.dtype == F32 else _by_clauses
        firsts = np.array(positions, np.uint32) << dtype.fraction_width
        statuses = list(prove(profile, kernel, rows, firsts)) if rows else []
    for row, position, status in zip(rows, positions, statuses, strict=True):
        if (counts := _proven(kernel, row, status)) is None:
            unproven[position] = row["lanes"]
        else:
            tally.counts += counts
    tally.add_witnesses(judge(profile, kept[~lie_in(kept, unproven)]))
    return tally, unproven


def lie_in(lanes: Sample, binades: Iterable[int]) -> Mask:
    return np.isin(lanes.kernel.operand_dtype.binade(lanes.operand_bits[0]), list(binades))


def position_of(dtype: FloatFormat, row: Row) -> int:
    return int((row["sign"] == "-") * dtype.binades // 2 + row["binade"] + dtype.bias)


def count_of(row: Row, *classes: Class) -> int:
    return sum(row["classes"][list(Class).index(each)] for each in classes)


def _is_right(row: Row) -> bool:
    return bool(count_of(row, Class.SAME, Class.NAN_BITS) == row["lanes"])


def _proven(kernel: Kernel, row: Row, status: Status) -> Counter[str] | None:
    """The counts of a `Tally` for the binade. Here JUDGED means that every lane passes."""
    if status == Status.UNDECIDED:
        return None
    counts = Counter(lanes=row["lanes"])
    if kernel.is_float:
        first_bad = ERROR_BINS.index(BADLY_WRONG) + 1
        counts["badly_wrong"] = row["incomparable"] + sum(row["histogram"][first_bad:])
    if status == Status.UNJUDGED:
        counts["unjudged"] = row["lanes"]
    elif kernel.kind is not Kind.APPROXIMATE:
        counts["observations"] = row["lanes"] - count_of(row, Class.SAME)
    return counts


def _agreed(statuses: Iterable[Status]) -> Status:
    distinct = set(statuses)
    return distinct.pop() if len(distinct) == 1 else Status.UNDECIDED


def _by_segments(
    profile: Profile, kernel: Kernel, rows: Sequence[Row], firsts: Bits
) -> Iterator[Status]:
    fields = firsts & F32.infinity
    has_zero, has_specials = (
        (fields == f) & (kernel.operands == "float") for f in (0, F32.infinity)
    )
    # The limits are those of the operands that are finite and not zero. The others are points.
    starts = np.where(has_specials, F32.smallest_normal_bits, firsts + has_zero).astype(np.uint32)
    ends = starts | F32.fraction_mask
    records = limits_on(profile, kernel, starts, ends)
    exact = results(kernel, [operands_between(kernel, starts, ends)])
    has_no_prescribed = records["inner"]["allows"] & np.uint32(Allows.LIMITS_AT_ZEROS) != 0
    is_regular = (
        ~exact.may_be_nan & ~exact.may_be_infinite & (has_no_prescribed | ~exact.value.holds(0))
    )
    gaps = allowed_gaps(records["inner"], exact.value)

    for number, (row, first) in enumerate(zip(rows, firsts.tolist(), strict=True)):
        statuses = []
        if not has_specials[number]:
            is_within = is_regular[number] and _is_within(row, records[number], gaps[number])
            statuses.append(_status(row, records[number], is_within))
        points = [first] if has_zero[number] else []
        points += [first, first + 1, first | F32.quiet_nan] if has_specials[number] else []
        # A lane with no reference is in no row.
        has_reference = oracle.reference(kernel, np.array([points], np.uint32)).defined
        for point in itertools.compress(points, has_reference):
            (record,) = at_point(profile, kernel, point, after_flush=False)
            statuses.append(_status(row, record, _is_within_at(kernel, row, record, point)))
        has_all_references = kernel.defined in (None, np.isfinite)
        yield _agreed(statuses) if has_all_references else Status.UNDECIDED


def _status(row: Row, record: Records, is_within: bool) -> Status:
    passes = is_within or allows_all(record["inner"]) or (_is_right(row) and record["sure_error"])
    status = Status(int(record["status"]))
    return status if passes or status != Status.JUDGED else Status.UNDECIDED


def _is_within(row: Row, record: Records, gaps: float) -> bool:
    """Whether the binade's largest error, or its largest distance, is within the inner limits."""
    if row["incomparable"] or row["max_error"] is None or not record["sure_error"]:
        return False
    other_zero = Allows.OTHER_ZERO | Allows.OTHER_ZERO_UNLESS_PRESCRIBED
    if count_of(row, Class.ZERO_SIGN) and not int(record["inner"]["allows"]) & other_zero:
        return False
    error = row["max_error"] * (1 + 2.0**-50) + UNCERTAINTY
    return bool(error < gaps or row["max_ulp"] <= record["inner"]["steps"])


def _is_within_at(kernel: Kernel, row: Row, record: Records, operand_bits: int) -> bool:
    """Whether an output at the binade's largest distance would pass for this one operand."""
    ref = oracle.reference(kernel, np.array([[operand_bits]], np.uint32)).bits
    if row["incomparable"] or row["max_ulp"] is None or F32.is_nan(ref)[0]:
        return False
    place, inner = int(place_of(ref)[0]), record["inner"]
    reach = row["max_ulp"] + 1  # The two zeros are 0 steps apart, but have a place each.
    return bool(int(inner["first_place"]) + reach <= place <= int(inner["last_place"]) - reach)


def _by_clauses(
    profile: Profile, kernel: Kernel, rows: Sequence[Row], firsts: Bits
) -> Iterator[Status]:
    """Only the first operand is known. Any other may be a NaN or an infinity."""
    lasts = firsts | kernel.operand_dtype.fraction_mask
    first = operands_between(kernel, firsts, lasts)
    # A formula takes an interval of NaNs for one of which nothing is known.
    unknown = Interval.point(np.full(len(rows), np.nan))
    is_special = ~np.isfinite(first.low)
    operands = [first.replaced(is_special, unknown), *[unknown] * (kernel.arity - 1)]
    all_special, none_special = _special_lanes(kernel, firsts, lasts)
    statuses = [list[Status]() for _ in rows]
    for clause, where in possible_clauses(profile, kernel, operands):
        found = np.full(len(rows), Status.UNJUDGED)
        if clause:
            limits = {kind: bounds_on(limit, operands) for kind, limit in clause.limits.items()}
            passes = [
                _passes(kernel, clause, row, {kind: limits[kind].low[n] for kind in limits})
                for n, row in enumerate(rows)
            ]
            is_judged = _judges_every_lane(kernel, clause, limits.values(), none_special)
            is_unjudged = all_special & (clause.rules.specials == "undefined")
            found[~is_unjudged] = Status.UNDECIDED
            found[is_judged & passes] = Status.JUDGED
        for number in np.flatnonzero(where).tolist():
            statuses[number].append(Status(found[number]))
    return map(_agreed, statuses)


def _special_lanes(kernel: Kernel, firsts: Bits, lasts: Bits) -> tuple[Mask, Mask]:
    """Where every lane has a NaN or an infinity, and where no lane has one or nears an overflow."""
    all_special = ~kernel.operand_dtype.is_finite(firsts) & (kernel.operands == "float")
    if kernel.operand_dtype == kernel.dtype:
        return all_special, np.zeros_like(all_special)
    # A cast is monotonic, so the ends of a binade speak for all of it.
    overflows = ~kernel.dtype.is_finite(oracle.reference(kernel, firsts[None]).bits)
    largest = np.abs(oracle.unrounded(kernel, lasts[None]))
    return all_special | overflows, ~all_special & (largest <= kernel.dtype.largest)


def _judges_every_lane(
    kernel: Kernel, clause: Clause, limits: Iterable[Interval], none_special: Mask
) -> Mask:
    """Where the clause leaves no lane unjudged that passes, and accepts every reference."""
    rules = clause.rules
    judges = np.full(len(none_special), not (clause.inherited or clause.may_reject_reference))
    if rules.specials == "undefined":
        judges &= none_special
    if rules.overflow == "undefined" and kernel.is_float:
        judges &= none_special & (not clause.limits)
    for limit in limits:
        judges &= (limit.low >= 0) & (limit.high < np.inf)
    return judges


def _passes(kernel: Kernel, clause: Clause, row: Row, least: Mapping[str, float]) -> bool:
    """Whether every lane of a binade would pass this clause, given each limit's least value."""
    rules = clause.rules
    if _is_right(row) or rules.outcome == "observed":
        return True
    if row["incomparable"] or row["max_error"] is None or not kernel.is_float:
        return False
    # The sign of a zero is required of a correctly rounded result, and of a prescribed one.
    is_signed = rules.zero_sign == "required" and (has_list(kernel, rules) or not clause.limits)
    if is_signed and count_of(row, Class.ZERO_SIGN):
        return False
    # Two kinds of lane can fail with a small error: a prescribed result that is missed, and an
    # overflow, where the error is clamped. Both have an error of at least 1. An overflow may be in
    # the class of flushed lanes, and it has no class of its own in a format with no infinity.
    error = row["max_error"] * (1 + 2.0**-50) + UNCERTAINTY
    may_overflow = count_of(row, Class.INFINITE, Class.FLUSHED) or not kernel.dtype.has_infinity
    if error >= 1 and (has_list(kernel, rules) or may_overflow):
        return False
    return bool(error < least.get("ulp", 0) or row["max_ulp"] <= least.get("steps", 0))
