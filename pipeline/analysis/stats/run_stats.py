"""The result of `stats`: a run's rows, and the lanes that are in none of them."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from ...catalogue import Kernel
from ...exceptions import InputError
from ...floats.text import Range
from ...warehouse import Run
from ...wording import counted
from . import lane_stats, sweep_stats

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stats:
    #: One row for each float kernel (or each binade or class of one), worst kernel first.
    rows: pl.DataFrame
    #: The run that was measured and, if there was one, the baseline, in words.
    sources: tuple[str, ...]
    #: The number of lanes that are in no row, by reason and kernel.
    skipped: dict[str, dict[str, int]]
    #: The number of lines in the runs' files that could not be read.
    set_aside: int


def measure(
    run: Run,
    sources: Sequence[str],
    kernels: Sequence[str],
    by: lane_stats.Split | None = None,
    within: Range | None = None,
    baseline: Run | None = None,
) -> Stats:
    """Measure the named kernels against the reference, or against a baseline run."""
    if run.sweep or (baseline and baseline.sweep):
        if baseline or within:
            raise InputError(
                "a sweep keeps totals and few lanes, so it cannot be measured over a range or "
                "against another run: sweep the range, use --by binade, or `diff` two sweeps"
            )
        return Stats(pl.DataFrame(sweep_stats.statistics(run, by, kernels)), (*sources,), {}, 0)
    floats = [name for name in lane_stats.float_kernels(run) if name in kernels]
    found = lane_stats.compute(run, floats, split=by, within=within, baseline=baseline)
    return from_rows(pl.DataFrame(found.parts), sources, run, kernels, within, baseline)


def from_rows(
    rows: pl.DataFrame,
    sources: Sequence[str],
    run: Run,
    kernels: Sequence[str],
    within: Range | None = None,
    baseline: Run | None = None,
) -> Stats:
    """The result for rows that are already computed. Warns of any lanes that they leave out."""
    missing = Counter({name: lanes for (name, _), lanes in run.kernels.items() if name in kernels})
    missing -= Counter(dict(rows.group_by("kernel").agg(pl.sum("lanes")).iter_rows()))
    skipped: dict[str, dict[str, int]] = {}
    for name, lanes in missing.items():
        reason = _why_skipped(run.known_kernels.get(name), within, baseline)
        skipped.setdefault(reason, {})[name] = lanes
    for reason, counts in skipped.items():
        log.warning("these lanes are left out, %s: %s", reason, counted(counts))
    set_aside = run.set_aside + (baseline.set_aside if baseline else 0)
    return Stats(rows, (*sources,), skipped, set_aside)


def _why_skipped(kernel: Kernel | None, within: Range | None, baseline: Run | None) -> str:
    if kernel is None:
        return "as unknown kernels, which have no reference"
    if not kernel.is_float:
        return "as integer kernels, which `diff` compares"
    causes = {
        f"outside {within}": within,
        "not in the baseline": baseline,
        "with no reference": kernel.defined and not baseline,
    }
    return " or ".join(cause for cause, possible in causes.items() if possible)
