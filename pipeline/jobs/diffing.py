"""`diff`: a bit-exact comparison of two runs, or of one with the reference."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace

import polars as pl

from ..exceptions import InputError
from ..formats import Notation
from ..records import Lanes, Provenance
from ..warehouse import Run
from . import sweep_diffing
from .exporting import REFERENCE, answered
from .lane_diffing import ONE_SIDED, Diff, compare
from .notes import counted, plural
from .resolving import Location, RunName, chosen_kernels, describe, opened

log = logging.getLogger(__name__)


def diff(
    left: RunName,
    right: RunName | None = None,
    *,
    kernels: Sequence[str] = (),
    common: bool = False,
    strict: bool = False,
    same_device: bool = False,
    skip_other_device: bool = False,
    limit: int | None = None,
    values: Notation | None = None,
    warehouse: Location = None,
) -> Diff:
    """Compare outputs on equal kernels and operand bits.

    With `common`, only on shared inputs. With `strict`, to skip anything is an InputError.
    `same_device` is strict too, and refuses runs of two devices unless told to `skip_other_device`.
    """
    if limit is not None and limit < 0:
        raise InputError(f"expected a limit from 0; found {limit}")
    if left == right == "-":
        raise InputError("only one of the two runs can come from standard input")
    if skip_other_device and not same_device:
        raise InputError("--skip-other-device goes with --same-device")
    if same_device and right is None:
        raise InputError("--same-device compares two runs: give the golden one and the fresh one")
    unanswered: Counter[str] = Counter()
    with ExitStack() as stack:
        given = [name for name in (left, right) if name is not None]
        runs = [stack.enter_context(opened(name, warehouse, values)) for name in given]
        sources = [describe(name, run) for name, run in zip(given, runs, strict=True)]
        if same_device and (why := _other_device(*(run.provenance for run in runs))):
            if not skip_other_device:
                raise InputError(f"nothing was compared: {why}. --skip-other-device allows that.")
            nothing = compare(runs, [[], []], common, limit)
            return replace(nothing, sources=tuple(sources), skipped=(f"anything, as {why}",))
        names = chosen_kernels(kernels, runs)
        if right is None:
            sources.append(str(REFERENCE))
            result = _against_reference(runs[0], names, limit, unanswered)
        else:
            if runs[0].provenance.is_same_device(runs[1].provenance):
                log.info("both runs are of the same device")
            result = _between(runs, names, common, limit)
    if unanswered:
        log.warning("skipped, with no reference: %s", counted(unanswered))
    if not result.compared and not result.differences:
        why = "no lane has a reference" if right is None else "the runs share no inputs"
        raise InputError(f"nothing was compared: {why}")
    gaps = {
        ("lane", "with no reference"): unanswered.total(),
        ("line", "set aside"): sum(run.set_aside for run in runs),
        ("kernel", "that failed"): sum(len(run.failures) for run in runs),
    }
    skipped = (
        *result.skipped,
        *(f"{plural(n, unit)} {why}" for (unit, why), n in gaps.items() if n),
    )
    if (strict or same_device) and skipped:
        raise InputError(f"the comparison is not complete: {', '.join(skipped)}")
    return replace(result, sources=tuple(sources), skipped=skipped)


def _other_device(golden: Provenance, fresh: Provenance) -> str | None:
    """A run that names no device is never skipped, or a gate could stay open unnoticed."""
    if not all(side.kind == "device" and side.backend and side.device for side in (golden, fresh)):
        raise InputError("--same-device needs two runs that each state their backend and device")
    if golden.is_same_device(fresh):
        return None
    left, right = (f"{side.model} on {side.backend}" for side in (golden, fresh))
    return f"the left is {left}, and the right is {right}"


def _against_reference(
    run: Run, names: list[str], limit: int | None, unanswered: Counter[str]
) -> Diff:
    references = (answered(lanes, unanswered) for lanes in _lanes(run, names))
    result = compare([run], [_lanes(run, names), references], True, limit)
    if not run.sweep:
        return result
    log.info("the counts are of the whole sweep, and the lanes shown are among those that it kept")
    summary, compared = sweep_diffing.classes(run, names)
    return Diff(result.rows, summary, int(summary["lanes"].sum()), compared)


def _between(runs: list[Run], names: list[str], common: bool, limit: int | None) -> Diff:
    if not all(run.sweep for run in runs):
        if any(run.sweep for run in runs):
            log.warning("of a sweep, only the few lanes that it kept can be compared with a sample")
        return compare(runs, [_lanes(run, names) for run in runs], common, limit)
    rows, compared = sweep_diffing.differing_blocks(runs[0], runs[1], names)
    if not compared:
        raise InputError(
            "nothing was compared: the sweeps have no block in common. Give both the same kernels "
            "and range or, for a search, the same --lanes and --seed."
        )
    skipped = []
    if unmatched := sweep_diffing.shared_but_unmatched(rows):
        skipped.append(
            f"{plural(unmatched, 'shared input')} in blocks that the ranges cut unequally"
        )
    rows = rows.filter(~pl.col("class").is_in(ONE_SIDED)) if common else rows
    summary = rows.group_by("kernel", "class", maintain_order=True).len("blocks")
    return Diff(
        rows.slice(0, limit),
        summary.cast({"blocks": pl.Int64}),
        len(rows),
        compared,
        skipped=(*skipped,),
    )


def _lanes(run: Run, names: list[str]) -> Iterable[Lanes]:
    return (lanes.only(names) for lanes in run.batches())
