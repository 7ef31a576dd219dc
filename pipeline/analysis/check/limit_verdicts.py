"""Verdicts under an `ErrorLimit`: a sweep's from its statistics, and what a pass does not show.

A sweep's maxima decide its verdict. They do not always tell how many lanes are past the limit.
"""

import math
from collections import Counter
from collections.abc import Sequence

from ...catalogue import Kind
from ...catalogue.inputs import has_few_inputs
from ...floats import Mask
from ...floats.distance import ERROR_BINS, Class
from ...oracle import Sample
from ...warehouse import Run, references, sweep_facts
from ...wording import plural
from ..error_limit import ErrorLimit
from .judging import limit_ranges
from .judging.exact_value import UNCERTAINTY
from .judging.lane_verdicts import judge
from .judging.tally import BADLY_WRONG, Tally, Verdict
from .profiles.profile import Profile
from .segments.binades import Row, count_of

#: The note on a failure whose lanes were not all counted.
UNCOUNTED = "the sweep's maxima are past the limit; the count of violations is a lower bound"


def from_maxima(profile: Profile, statistics: Sequence[Row], kept: Sample) -> Verdict:
    """`statistics` are one kernel's: its own row, and then a row for each binade."""
    assert profile.limit
    (whole, *binades), kernel = statistics, kept.kernel
    tally = Tally(kernel.name)
    if not kernel.is_float:
        tally.add_unseen(whole["lanes"], unjudged=whole["lanes"])
        return tally.row(whole["coverage"])
    seen, is_counted = Tally(kernel.name), True
    seen.add(judge(profile, kept))
    if has_few_inputs(kernel) and len(kept) >= whole["lanes"]:
        return seen.row(whole["coverage"])
    for row in binades:
        violations, is_exact = _violations(profile.limit, row)
        counts = Counter(lanes=row["lanes"], violations=violations)
        if violations == row["incomparable"]:  # Every other lane passes.
            counts["badly_wrong"] = sum(row["histogram"][ERROR_BINS.index(BADLY_WRONG) + 1 :])
        if is_exact and kernel.kind is not Kind.APPROXIMATE:
            same = row["classes"][list(Class).index(Class.SAME)]
            counts["observations"] = row["lanes"] - same - violations
        tally.counts += counts
        is_counted &= is_exact
    # A kept lane is in its binade's row too, so the two counts must not be added.
    tally.counts |= seen.counts
    tally.witnesses = seen.witnesses
    return tally.row(whole["coverage"], None if is_counted else UNCOUNTED)


def _violations(limit: ErrorLimit, row: Row) -> tuple[int, bool]:
    """At least how many of a binade's lanes are past the limit, and whether that is all."""
    found = []
    if (row["max_ulp"] or 0) > limit.max_ulp:
        found.append((row["diverged"], True) if limit.max_ulp == 0 else (1, False))
    if (row["max_error"] or 0) > limit.max_error:
        found.append(_over_error(limit.max_error, row["histogram"]))
    lanes, is_exact = max(found, default=(0, True))
    return row["incomparable"] + lanes, is_exact and len(found) < 2


def _over_error(most: float, histogram: Sequence[int]) -> tuple[int, bool]:
    """Only the histogram's first edge is sharp. A lane near another may be in either bin."""
    if most == ERROR_BINS[0] and any(histogram[1:]):
        return sum(histogram[1:]), True
    bins = zip((-math.inf, *ERROR_BINS), histogram, strict=True)
    return max(sum(lanes for start, lanes in bins if start > most + UNCERTAINTY), 1), False


def with_overflow_notes(run: Run, limit: ErrorLimit, rows: list[Verdict]) -> list[Verdict]:
    """Say where a pass rests on counting an infinity as one step past the largest float.

    By that measure, exp(1000) = FLT_MAX is only 1 ulp off.
    """
    passing = {row["kernel"] for row in rows if row["verdict"] == "pass"}
    counts = Counter[str]()
    if run.sweep:
        for row in sweep_facts.read(run, "sweep_stats").to_pylist():
            if row["binade"] is None:
                counts[row["kernel"]] = count_of(row, Class.INFINITE)
    elif passing and run.dtype.has_infinity:
        for sample in references.samples(run):
            if sample.kernel.name in passing:
                lanes = limit_ranges.is_judged(limit, sample) & _has_one_infinity(sample)
                counts[sample.kernel.name] += int(lanes.sum())

    def noted(row: Verdict) -> Verdict:
        if row["kernel"] not in passing or not (lanes := counts[row["kernel"]]):
            return row
        note = (
            f"in {plural(lanes, 'lane')} only the output or only the reference is infinite; a "
            "limit takes an infinity as one step past the largest float, however large the exact "
            "value is"
        )
        return row | {"note": "; ".join(filter(None, [row["note"], note]))}

    return list(map(noted, rows))


def _has_one_infinity(sample: Sample) -> Mask:
    """No lane of a kernel that passes has a NaN on one side only."""
    is_finite = sample.kernel.dtype.is_finite
    differs: Mask = is_finite(sample.out_bits) != is_finite(sample.right.bits)
    return differs
