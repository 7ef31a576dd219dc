"""`diff`: a bit-exact comparison of two runs, or of one with the reference."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Unpack

import polars as pl

from ..analysis.completeness import (
    CUT_UNEQUALLY,
    DID_NOT_RUN,
    NO_REFERENCE,
    NOT_IN_SWEEP,
    UNKNOWN,
    Completeness,
    waivers,
)
from ..analysis.diff import sweep_diff
from ..analysis.diff.lane_diff import ONE_SIDED, Diff, compare
from ..analysis.exports import REFERENCE_PROVENANCE, with_reference_outputs
from ..catalogue import CATALOGUE
from ..corpus import ReadOptions
from ..exceptions import InputError
from ..lanes import Lanes, Provenance
from ..query.run_names import Location, RunName, chosen_kernels, describe, opened
from ..warehouse import Run
from ..wording import counted

log = logging.getLogger(__name__)


def diff(
    left: RunName,
    right: RunName | None = None,
    *,
    kernels: Sequence[str] = (),
    common: bool = False,
    strict: bool = False,
    allow_rejects: bool = False,
    allow_unknown_kernels: bool = False,
    same_device: bool = False,
    skip_other_device: bool = False,
    limit: int | None = None,
    warehouse: Location = None,
    **reading: Unpack[ReadOptions],
) -> Diff:
    """Compare outputs on equal kernels and operand bits. With `common`, only on shared inputs.

    No differences means that all that was asked for agrees: if none is found but something could
    not be compared, that is an InputError. With `strict`, so is leaving out anything at all.
    `same_device` refuses runs of two devices, unless told to `skip_other_device`.
    """
    if limit is not None and limit < 0:
        raise InputError(f"expected a limit from 0; found {limit}")
    if left == right == "-":
        raise InputError("only one of the two runs can come from standard input")
    if skip_other_device and not same_device:
        raise InputError("--skip-other-device goes with --same-device")
    if same_device and right is None:
        raise InputError("--same-device compares two runs: give the golden one and the fresh one")
    with ExitStack() as stack:
        given = [name for name in (left, right) if name is not None]
        runs = [
            stack.enter_context(opened(n, warehouse, kernels=kernels, **reading)) for n in given
        ]
        sources = [describe(name, run) for name, run in zip(given, runs, strict=True)]
        if same_device and (why := _other_device(*(run.provenance for run in runs))):
            if not skip_other_device:
                raise InputError(f"nothing was compared: {why}. --skip-other-device allows that.")
            nothing = compare(runs, [[], []], common, limit)
            return replace(nothing, sources=tuple(sources), skipped=(f"anything, as {why}",))
        names = chosen_kernels(kernels, runs, (name for run in runs for name in run.failures))
        completeness = Completeness(
            names if kernels else (), waivers(allow_rejects, allow_unknown_kernels)
        )
        for run in runs:
            completeness.add_reading(run)
        for name in names:
            completeness.leave_out(DID_NOT_RUN, any(name in run.failures for run in runs), name)
        if right is None:
            sources.append(str(REFERENCE_PROVENANCE))
            result = _against_reference(runs[0], names, limit, completeness)
        else:
            if runs[0].provenance.is_same_device(runs[1].provenance):
                log.info("both runs are of the same device")
            between = _between_sweeps if all(run.sweep for run in runs) else _between_lanes
            result = between(runs, names, common, limit, completeness)
    completeness.judged.update(result.compared_by_kernel)
    if not result.compared and not result.differences:
        why = "no lane has a reference" if right is None else "the runs share no inputs"
        raise InputError(f"nothing was compared: {why}")
    if not common:  # A kernel that only one side has was compared, and found to differ.
        completeness.judged.update(result.summary["kernel"])
    if (objections := completeness.problems) and (same_device or not result.differences):
        raise InputError(f"the comparison is not complete: {'; '.join(objections)}")
    if strict and (objections or completeness.left_out.keys() - set(completeness.waived)):
        left_out = objections or [f"left out {', '.join(completeness.omissions)}"]
        raise InputError(f"the comparison is not complete: {'; '.join(left_out)}")
    return replace(result, sources=tuple(sources), skipped=(*completeness.omissions,))


def _other_device(golden: Provenance, fresh: Provenance) -> str | None:
    """A run that names no device is never skipped, or a gate could stay open unnoticed."""
    if not all(side.kind == "device" and side.backend and side.device for side in (golden, fresh)):
        raise InputError("--same-device needs two runs that each state their backend and device")
    if golden.is_same_device(fresh):
        return None
    left, right = (f"{side.model} on {side.backend}" for side in (golden, fresh))
    return f"the left is {left}, and the right is {right}"


def _against_reference(
    run: Run, names: list[str], limit: int | None, completeness: Completeness
) -> Diff:
    unanswered: Counter[str] = Counter()
    references = (with_reference_outputs(lanes, unanswered) for lanes in _lanes(run, names))
    result = compare([run], [_lanes(run, names), references], True, limit)
    if unanswered:
        log.warning("skipped, with no reference: %s", counted(unanswered))
    for name, lanes in unanswered.items():
        completeness.leave_out(NO_REFERENCE if name in CATALOGUE else UNKNOWN, lanes, name)
    if not run.sweep:
        return result
    log.info("the counts are of the whole sweep, and the lanes shown are among those that it kept")
    summary, compared = sweep_diff.classes(run, names)
    return Diff(result.rows, summary, int(summary["lanes"].sum()), compared)


def _between_lanes(
    runs: list[Run], names: list[str], common: bool, limit: int | None, completeness: Completeness
) -> Diff:
    result = compare(runs, [_lanes(run, names) for run in runs], common, limit)
    for run, other_side in zip(runs, reversed(ONE_SIDED), strict=True):
        if run.sweep:
            log.warning("of a sweep, only the few lanes that it kept can be compared with a sample")
            unmatched = result.one_sided.filter(pl.col("class") == other_side)
            for name, lanes in unmatched.select("kernel", "lanes").iter_rows():
                completeness.leave_out(NOT_IN_SWEEP, lanes * (name in run.arities), name)
    return result


def _between_sweeps(
    runs: list[Run], names: list[str], common: bool, limit: int | None, completeness: Completeness
) -> Diff:
    rows, compared = sweep_diff.differing_blocks(runs[0], runs[1], names)
    if not compared:
        raise InputError(
            "nothing was compared: the sweeps have no block in common. Give both the same kernels "
            "and range or, for a search, the same --lanes and --seed."
        )
    completeness.leave_out(CUT_UNEQUALLY, sweep_diff.shared_but_unmatched(rows))
    rows = rows.filter(~pl.col("class").is_in(ONE_SIDED)) if common else rows
    summary = rows.group_by("kernel", "class", maintain_order=True).len("blocks")
    return Diff(rows.slice(0, limit), summary.cast({"blocks": pl.Int64}), len(rows), compared)


def _lanes(run: Run, names: list[str]) -> Iterable[Lanes]:
    return (lanes.only(names) for lanes in run.batches())
