"""The result of `check`: a run's verdicts, after its known failures and its expected lanes."""

import logging
from collections import Counter
from dataclasses import dataclass

import polars as pl
import pyarrow as pa

from ...exceptions import InputError
from ...floats.distance import Class
from ...warehouse import Run
from ...wording import plural
from ..completeness import UNREADABLE, Completeness, unreadable_lines
from ..diff import lane_diff, sweep_diff
from . import SCHEMA, Profile, gate, run_verdicts
from .known_failures import KnownFailure, with_known_failures

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Check:
    #: A row for each kernel, failures first.
    rows: pl.DataFrame
    #: The run and the profile, in words.
    sources: tuple[str, str]
    #: Why the gate fails. Empty if it passes.
    objections: tuple[str, ...]
    #: Kernels that are listed as known failures, but pass.
    now_passing: tuple[str, ...]
    #: Everything that was not judged, in words.
    skipped: tuple[str, ...]

    @property
    def passed(self) -> bool:
        return not self.objections

    def __bool__(self) -> bool:
        return self.passed


def check_run(
    run: Run,
    source: str,
    profile: Profile,
    kernels: list[str],
    known: dict[str, list[KnownFailure]],
    completeness: Completeness,
    expected: Run | None = None,
) -> Check:
    """Judge the named kernels, and record in `completeness` what was left out."""
    missing = _missing_lanes(run, expected, kernels) if expected else Counter()
    found = {row["kernel"]: row for row in run_verdicts.verdicts(run, profile, kernels)}
    rows = []
    for name in kernels:
        row = found.get(name) or gate.without_lanes(name)
        if name in run.failures:
            row = gate.as_failed_run(row, run.failures[name])
        if name in known:
            row = with_known_failures(row, known[name], run, profile)
        if lanes := missing[name]:  # No known failure excuses a log that was cut short.
            row |= {"verdict": "fail", "note": f"it lacks {plural(lanes, 'expected lane')}"}
        rows.append(row)
    rows = gate.ranked(rows)

    completeness.add_reading(run)
    completeness.leave_out(UNREADABLE, unreadable_lines(expected) if expected else 0)
    completeness.add_verdicts(rows)
    now_passing = [r["kernel"] for r in rows if r["verdict"] == "pass" and r["kernel"] in known]
    if now_passing:
        log.warning("listed as known failures, but now passing: %s", ", ".join(now_passing))
    return Check(
        pl.DataFrame(pa.Table.from_pylist(rows, SCHEMA)),
        (source, str(profile)),
        (*gate.problems(rows, completeness),),
        (*now_passing,),
        (*completeness.omissions,),
    )


def _missing_lanes(run: Run, expected: Run, kernels: list[str]) -> Counter[str]:
    if bool(run.sweep) != bool(expected.sweep):
        raise InputError("with --expect, both runs must be sweeps or both must be samples")
    if run.sweep:
        found, _ = sweep_diff.differing_blocks(run, expected, kernels)
    else:
        sides = [lane_diff.lanes_of(each, kernels) for each in (run, expected)]
        found = lane_diff.compare([run, expected], sides, common=False, limit=0).summary
    return sweep_diff.lanes_by_kernel(found.filter(pl.col("class") == Class.ONLY_RIGHT.value))
