"""`run`: capture, reference, refresh and stats, one after another."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Unpack

import polars as pl

from ..analysis.stats import lane_stats
from ..backends.build import DeviceName
from ..corpus import ReadOptions
from ..floats.text import Range
from ..query.run_names import Location, RunName, describe
from ..warehouse import Facts, Run, Warehouse, tables
from .capture import capture
from .stats import Stats, accounted, stats

log = logging.getLogger(__name__)

_TABLES = {None: "kernel_stats", "binade": "binade_stats"}


@dataclass(frozen=True)
class Outcome:
    run: Run
    stats: Stats


def run(
    *,
    device: DeviceName = None,
    kernels: Sequence[str] = (),
    width: int = 1,
    options: str = "",
    native: bool = False,
    expr: str | None = None,
    source: Location = None,
    entry: str | None = None,
    lanes: int | None = None,
    seed: int | None = None,
    inputs: RunName | None = None,
    every: str | None = None,
    by: lane_stats.Split | None = None,
    range: str | None = None,
    warehouse: Location = None,
    **reading: Unpack[ReadOptions],
) -> Outcome:
    """Capture a run, store it with its reference and tables, and measure it."""
    if range is not None:
        Range.parse(range)  # A slip is found before the device is kept busy.
    captured = capture(
        device=device,
        kernels=kernels,
        width=width,
        options=options,
        native=native,
        expr=expr,
        source=source,
        entry=entry,
        lanes=lanes,
        seed=seed,
        inputs=inputs,
        every=every,
        warehouse=warehouse,
        **reading,
    )
    if range is not None and every is None:
        log.info("--range narrows these figures, and not the stored run: `sweep --range` does both")
    facts = Facts.of(Warehouse.at(warehouse))
    fresh = tables.refresh(facts, [captured.run_id], list(_TABLES.values()))
    fresh.require_whole()
    if range is not None or by not in _TABLES:
        return Outcome(captured, stats(captured, by=by, range=range))
    stored = fresh.tables[_TABLES[by]].rows_of(captured.run_id)
    rows = pl.DataFrame(stored).drop("coverage")
    sources = [describe(captured, captured)]
    return Outcome(captured, accounted(rows, sources, captured, list(captured.arities)))
