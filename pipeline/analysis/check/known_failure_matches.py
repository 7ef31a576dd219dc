"""Holding a run's failing kernels against a file of known failures."""

import math
from collections.abc import Iterator, Sequence

from ...warehouse import Run, references
from ..stats import sweep_stats
from . import Judged, Profile, Verdict, judge
from .known_failures import Known, as_known, excused


def with_known_failures(
    row: Verdict, entries: Sequence[Known], run: Run, profile: Profile
) -> Verdict:
    if row["verdict"] == "pass":
        return row | {"note": "a known failure that now passes"}
    if row["verdict"] != "fail":
        return row
    # If a kernel did not run, or a sweep has a note on it, its violations are not the whole story.
    if row["kernel"] in run.failures or not row["violations"] or (run.sweep and row["note"]):
        return as_known(row, entries[:1]) if entries[0].is_unlimited else row
    name = row["kernel"]
    return excused(row, entries, _judged(run, profile, name), _largest_error(run, name))


def _judged(run: Run, profile: Profile, kernel: str) -> Iterator[Judged]:
    for sample in references.samples(run):
        if sample.kernel.name == kernel:
            yield judge(profile, sample)


def _largest_error(run: Run, kernel: str) -> float:
    """A bound on the errors of the lanes that a sweep did not keep."""
    if not run.sweep:
        return math.inf
    (stats,) = sweep_stats.statistics(run, kernels=[kernel]).to_pylist()
    return math.inf if stats["incomparable"] or stats["max_error"] is None else stats["max_error"]
