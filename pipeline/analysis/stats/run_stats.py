"""The result of `stats`: a run's rows, and the lanes that are in none of them."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from ...catalogue import Catalogue, Kernel
from ...exceptions import InputError
from ...floats import F32
from ...floats.text import Range
from ...lanes import Provenance
from ...warehouse import Run
from ...wording import counted, plural
from ..comparable import require_comparable
from . import lane_stats, sweep_stats

log = logging.getLogger(__name__)

_NO_REFERENCE = "with no reference"


@dataclass(frozen=True)
class Stats:
    #: One row for each float kernel (or each binade or class of one), worst kernel first. If the
    #: run is not of float32, the last column is its `dtype`.
    rows: pl.DataFrame
    #: The run that was measured and, if there was one, the baseline, in words.
    sources: tuple[str, ...]
    #: The number of lanes that are in no row, by reason and kernel.
    skipped: dict[str, dict[str, int]]
    #: The number of lines in the runs' files that could not be read.
    set_aside: int
    #: What the names in the rows mean.
    catalogue: Catalogue
    #: What the measured run states about its device and variant.
    provenance: Provenance


def measure(
    run: Run,
    sources: Sequence[str],
    kernels: Sequence[str],
    by: lane_stats.Split | None = None,
    within: Range | None = None,
    baseline: Run | None = None,
) -> Stats:
    """Measure the named kernels against the reference, or against a baseline run."""
    if baseline:
        require_comparable(run, baseline, kernels)
    if baseline or within:
        sweeps = [each for each in (run, baseline) if each and each.sweep]
        if len(sweeps) > 1 or not all(sweep_stats.has_all_lanes(s, kernels) for s in sweeps):
            raise InputError(
                "a sweep keeps totals and few lanes, so it cannot be measured over a range or "
                "against a sample: sweep the range, use --by binade, or compare two sweeps"
            )
    elif run.sweep:
        rows, unjudged = sweep_stats.statistics(run, by, kernels), {}
        if counts := sweep_stats.without_reference(run, kernels):
            unjudged[_NO_REFERENCE] = dict(counts)
        return _result(pl.DataFrame(rows), sources, run, unjudged, 0)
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
    rows = rows.drop("dtype", "definition", strict=False)  # A derived table's rows have these.
    missing = Counter({name: lanes for (name, _), lanes in run.kernels.items() if name in kernels})
    missing -= Counter(dict(rows.group_by("kernel").agg(pl.sum("lanes")).iter_rows()))
    skipped: dict[str, dict[str, int]] = {}
    for name, lanes in missing.items():
        reason = _why_skipped(run.known_kernels.get(name), within, baseline)
        skipped.setdefault(reason, {})[name] = lanes
    set_aside = run.set_aside + (baseline.set_aside if baseline else 0)
    return _result(rows, sources, run, skipped, set_aside)


def _result(
    rows: pl.DataFrame,
    sources: Sequence[str],
    run: Run,
    skipped: dict[str, dict[str, int]],
    set_aside: int,
) -> Stats:
    for reason, counts in skipped.items():
        log.warning("these lanes are left out, %s: %s", reason, _counted(counts))
    if run.dtype != F32:
        rows = rows.with_columns(dtype=pl.lit(run.dtype.name))
    return Stats(rows, (*sources,), skipped, set_aside, run.catalogue, run.provenance)


def _counted(counts: dict[str, int]) -> str:
    """A default run has a dozen integer kernels, with the same number of lanes in each."""
    if len(counts) > 5 and len(lanes := set(counts.values())) == 1:
        return f"{', '.join(sorted(counts))} ({plural(lanes.pop(), 'lane')} each)"
    return counted(counts)


def _why_skipped(kernel: Kernel | None, within: Range | None, baseline: Run | None) -> str:
    if kernel is None:
        return "as unknown kernels, which have no reference"
    if not kernel.is_float:
        return "as integer kernels, which `diff` compares"
    causes = {
        f"outside {within}": within,
        "not in the baseline": baseline,
        _NO_REFERENCE: (kernel.defined or kernel.expression) and not baseline,
    }
    return " or ".join(cause for cause, possible in causes.items() if possible)
