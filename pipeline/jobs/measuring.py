"""`stats`: how far each float kernel is from the reference."""

import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import get_args

import polars as pl

from ..catalogue import CATALOGUE
from ..exceptions import InputError
from ..floats.text import Range
from ..warehouse import Run, statistics, tables
from .notes import counted
from .resolving import Folder, RunName, chosen_kernels, describe, opened

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stats:
    #: One row for each float kernel (or each part of one), worst kernel first.
    rows: pl.DataFrame
    #: What was measured and, if not the oracle, what against.
    sources: tuple[str, ...]
    #: Lanes that are in no row, by reason and kernel.
    skipped: dict[str, dict[str, int]]


def stats(
    run: RunName,
    baseline: RunName | None = None,
    *,
    kernels: Sequence[str] = (),
    by: statistics.Split | None = None,
    range: str | None = None,
    warehouse: Folder = None,
) -> Stats:
    """Distances from the reference, or from a baseline run on the inputs that it shares."""
    if by is not None and by not in get_args(statistics.Split):
        raise InputError(f"expected to split by binade or class; found {by!r}")
    within = None if range is None else Range.parse(range)
    with ExitStack() as stack:
        subject = stack.enter_context(opened(run, warehouse))
        sources = [describe(run, subject)]
        other = None
        if baseline is not None:
            other = stack.enter_context(opened(baseline, warehouse))
            sources.append(f"against {describe(baseline, other)}")
        names = chosen_kernels(kernels, [subject])
        floats = [name for name in tables.float_kernels(subject) if name in names]
        rows = pl.DataFrame(
            statistics.compute(subject, floats, split=by, within=within, baseline=other)
        )
    unmatched = "with no reference" if other is None else "as the baseline lacks their inputs"
    skipped = _skipped(
        subject, names, rows, f"outside {within} or {unmatched}" if within else unmatched
    )
    for reason, lanes in skipped.items():
        log.warning("left out, %s: %s", reason, counted(lanes))
    return Stats(rows, tuple(sources), skipped)


def _skipped(
    run: Run, names: list[str], rows: pl.DataFrame, unmatched: str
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
            reason = unmatched
        skipped.setdefault(reason, {})[name] = lanes
    return skipped
