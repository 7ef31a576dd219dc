"""Comparing whole runs: choosing between lanes and checksums, and recording what is left out."""

import logging
from collections import Counter

import polars as pl

from ...exceptions import InputError
from ...warehouse import Run
from ...wording import counted
from ..comparable import require_comparable
from ..completeness import (
    CUT_UNEQUALLY,
    DID_NOT_RUN,
    NO_REFERENCE,
    NOT_IN_SWEEP,
    UNKNOWN,
    Completeness,
)
from ..exports import with_reference_outputs
from ..stats import sweep_stats
from . import sweep_diff
from .lane_diff import ONE_SIDED, Diff, compare, lanes_of

log = logging.getLogger(__name__)


def diff_runs(
    runs: list[Run], kernels: list[str], common: bool, limit: int | None, completeness: Completeness
) -> Diff:
    """Compare two runs, or one run with the reference."""
    for run in runs:
        completeness.add_reading(run)
    for name in kernels:
        completeness.leave_out(DID_NOT_RUN, any(name in run.failures for run in runs), name)
    if len(runs) == 1:
        result = _against_reference(runs[0], kernels, limit, completeness)
    else:
        require_comparable(runs[0], runs[1], kernels)
        if runs[0].provenance.is_same_device(runs[1].provenance):
            log.info("both runs are of the same device")
        between = _between_sweeps if all(run.sweep for run in runs) else _between_lanes
        result = between(runs, kernels, common, limit, completeness)
    if not result.compared and not result.differences:
        why = "no lane has a reference" if len(runs) == 1 else "the runs share no inputs"
        raise InputError(f"nothing was compared: {why}")
    completeness.judged.update(result.compared_by_kernel)
    if not common:  # A kernel that only one side has was compared, and found to differ.
        completeness.judged.update(result.summary["kernel"])
    return result


def device_mismatch(golden: Run, fresh: Run) -> str | None:
    """How the runs' devices differ, in words. None if they are the same model."""
    sides = golden.provenance, fresh.provenance
    # If a run that names no device could be skipped, a gate could stop working unnoticed.
    if not all(side.kind == "device" and side.backend and side.device for side in sides):
        raise InputError("--same-device needs two runs that each state their backend and device")
    if golden.provenance.is_same_device(fresh.provenance):
        return None
    left, right = (f"{side.model} on {side.backend}" for side in sides)
    return f"the left is {left}, and the right is {right}"


def _against_reference(
    run: Run, kernels: list[str], limit: int | None, completeness: Completeness
) -> Diff:
    no_reference: Counter[str] = Counter()
    references = (
        with_reference_outputs(lanes, run.catalogue, no_reference, beside_outputs=True)
        for lanes in lanes_of(run, kernels)
    )
    result = compare([run], [lanes_of(run, kernels), references], True, limit)
    if run.sweep:
        no_reference |= sweep_stats.without_reference(run, kernels)
    if no_reference:
        log.warning("skipped, with no reference: %s", counted(no_reference))
    for name, lanes in no_reference.items():
        completeness.leave_out(NO_REFERENCE if name in run.known_kernels else UNKNOWN, lanes, name)
    if not run.sweep:
        return result
    log.info("the counts are of the whole sweep, and the lanes shown are among those that it kept")
    summary, compared = sweep_diff.classes(run, kernels)
    return Diff(result.rows, summary, int(summary["lanes"].sum()), compared)


def _between_lanes(
    runs: list[Run], kernels: list[str], common: bool, limit: int | None, completeness: Completeness
) -> Diff:
    result = compare(runs, [lanes_of(run, kernels) for run in runs], common, limit)
    for run, other_side in zip(runs, reversed(ONE_SIDED), strict=True):
        if run.sweep:
            log.warning("a sweep keeps only a few lanes, and only those are compared with a sample")
            unmatched = result.one_sided.filter(pl.col("class") == other_side)
            for name, lanes in unmatched.select("kernel", "lanes").iter_rows():
                completeness.leave_out(NOT_IN_SWEEP, lanes * (name in run.arities), name)
    return result


def _between_sweeps(
    runs: list[Run], kernels: list[str], common: bool, limit: int | None, completeness: Completeness
) -> Diff:
    rows, compared = sweep_diff.differing_blocks(runs[0], runs[1], kernels)
    if not compared:
        raise InputError(
            "nothing was compared: the sweeps have no block in common. Give both the same kernels "
            "and range or, for a search, the same --lanes and --seed."
        )
    if len({run.sweep.adaptive for run in runs if run.sweep}) > 1:
        log.warning("only one search is adaptive: `--search random` gives the other's inputs")
    unmatched = sweep_diff.shared_but_unmatched(rows) + sweep_diff.possibly_shared(rows, runs)
    completeness.leave_out(CUT_UNEQUALLY, unmatched)
    rows = rows.drop("key")
    rows = rows.filter(~pl.col("class").is_in(ONE_SIDED)) if common else rows
    summary = rows.group_by("kernel", "class", maintain_order=True).len("blocks")
    return Diff(rows.slice(0, limit), summary.cast({"blocks": pl.Int64}), len(rows), compared)
