"""`stats`: how far each float kernel is from the reference."""

import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Unpack, get_args

import polars as pl

from ..analysis.stats import lane_stats, sweep_stats
from ..catalogue import CATALOGUE
from ..corpus import ReadOptions
from ..exceptions import InputError
from ..floats.text import Range
from ..query.run_names import Location, RunName, chosen_kernels, describe, opened
from ..warehouse import Run
from ..wording import counted
from . import schema

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stats:
    #: One row for each float kernel (or each part of one), worst kernel first.
    rows: pl.DataFrame
    #: What was measured and, if not the oracle, what against.
    sources: tuple[str, ...]
    #: Lanes that are in no row, by reason and kernel.
    skipped: dict[str, dict[str, int]]
    #: Lines of files that could not be read.
    set_aside: int


def stats(
    run: RunName,
    baseline: RunName | None = None,
    *,
    kernels: Sequence[str] = (),
    by: lane_stats.Split | None = None,
    range: str | None = None,
    warehouse: Location = None,
    **reading: Unpack[ReadOptions],
) -> Stats:
    """Distances from the reference, or from a baseline run on the inputs that it shares."""
    if by is not None and by not in get_args(lane_stats.Split):
        raise InputError(f"expected to split by binade or class; found {by!r}")
    within = None if range is None else Range.parse(range)
    with ExitStack() as stack:
        subject = stack.enter_context(opened(run, warehouse, kernels=kernels, **reading))
        sources = [describe(run, subject)]
        other = None
        if baseline is not None:
            other = stack.enter_context(opened(baseline, warehouse, kernels=kernels, **reading))
            sources.append(f"against {describe(baseline, other)}")
        names = chosen_kernels(kernels, [subject])
        if subject.sweep or (other and other.sweep):
            if other or within:
                raise InputError(
                    "a sweep keeps totals and few lanes, so it cannot be measured over a range or "
                    "against another run: sweep the range, use --by binade, or `diff` two sweeps"
                )
            return Stats(
                pl.DataFrame(sweep_stats.statistics(subject, by, names)), (*sources,), {}, 0
            )
        floats = [name for name in schema.float_kernels(subject) if name in names]
        found = lane_stats.compute(subject, floats, split=by, within=within, baseline=other)
    return accounted(pl.DataFrame(found.parts), sources, subject, names, within, other)


def accounted(
    rows: pl.DataFrame,
    sources: Sequence[str],
    run: Run,
    names: Sequence[str],
    within: Range | None = None,
    baseline: Run | None = None,
) -> Stats:
    """The rows, and why any of these kernels' lanes are in none of them."""
    skipped = _skipped(run, names, rows, within, baseline)
    for reason, lanes in skipped.items():
        log.warning("left out, %s: %s", reason, counted(lanes))
    return Stats(
        rows, (*sources,), skipped, run.set_aside + (baseline.set_aside if baseline else 0)
    )


def _skipped(
    run: Run, names: Sequence[str], rows: pl.DataFrame, within: Range | None, baseline: Run | None
) -> dict[str, dict[str, int]]:
    missing = Counter({name: lanes for (name, _), lanes in run.kernels.items() if name in names})
    missing -= Counter(dict(rows.group_by("kernel").agg(pl.sum("lanes")).iter_rows()))
    skipped: dict[str, dict[str, int]] = {}
    for name, lanes in missing.items():
        if name not in CATALOGUE:
            reason = "as unknown kernels, which have no reference"
        elif not CATALOGUE[name].is_float:
            reason = "as integer kernels, which `diff` compares"
        else:
            causes = {
                f"outside {within}": within,
                "not in the baseline": baseline,
                "with no reference": CATALOGUE[name].defined and not baseline,
            }
            reason = " or ".join(cause for cause, possible in causes.items() if possible)
        skipped.setdefault(reason, {})[name] = lanes
    return skipped
