"""`run`: capture, reference, refresh and stats, one after another."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Unpack

import polars as pl

from ..analysis.check.run_check import Check, Criteria, check_run
from ..analysis.error_limit import limit_or_profile
from ..analysis.stats import lane_stats
from ..analysis.stats.run_stats import Stats, from_rows, measure
from ..analysis.tables import BINADE_STATS, KERNEL_STATS
from ..backends import DeviceChoice
from ..backends.variant_options import parse_variant
from ..captures.job import run_capture
from ..captures.operands import OperandOptions
from ..corpus import ReadOptions
from ..floats.text import Range
from ..query.run_names import Location, RunName, describe
from ..warehouse import Facts, Run, Warehouse, table_builder

log = logging.getLogger(__name__)

_TABLES = {None: KERNEL_STATS, "binade": BINADE_STATS}


@dataclass(frozen=True)
class MeasuredRun:
    run: Run
    stats: Stats
    #: The result of `check`, if there was a profile or a limit.
    check: Check | None = None

    def __bool__(self) -> bool:
        return self.check is None or self.check.passed


def run(
    *,
    device: DeviceChoice = None,
    kernels: Sequence[str] = (),
    width: int = 1,
    options: str = "",
    native: bool = False,
    expr: str | None = None,
    source: Location = None,
    entry: str | None = None,
    via_f32: bool = False,
    arrays: str | None = None,
    lanes: int | None = None,
    seed: int | None = None,
    inputs: RunName | None = None,
    every: str | None = None,
    by: lane_stats.Split | None = None,
    range: str | None = None,
    profile: Location = None,
    max_ulp: float | None = None,
    max_error: float | None = None,
    warehouse: Location = None,
    **reading: Unpack[ReadOptions],
) -> MeasuredRun:
    """Capture a run, store it with its reference and tables, and measure it.

    With `max_ulp` or `max_error`, the result is false if any lane in the figures is past the limit.
    With a `profile`, it is false if `check` would not pass the whole run.
    """
    within = None if range is None else Range.parse(range)
    criteria = Criteria(limit_or_profile(profile, max_ulp, max_error, within))
    criteria.validate()
    kernels = [kernels] if isinstance(kernels, str) else kernels
    operands = OperandOptions(kernels, lanes, seed, inputs, every, reading)
    variant = parse_variant(width, options, native, expr, source, entry, via_f32, arrays)
    captured = run_capture(device, variant, operands, Warehouse.at(warehouse))
    if range is not None and every is None:
        log.info("--range limits these figures, but the stored run has all its lanes")
    facts = Facts.of(Warehouse.at(warehouse))
    fresh = table_builder.refresh(facts, [captured.run_id], _TABLES.values())
    fresh.require_whole()
    sources, names = [describe(captured, captured)], list(captured.arities)
    if range is not None or by not in _TABLES:
        stats = measure(captured, sources, names, by, within)
    else:
        rows = pl.DataFrame(fresh.tables[_TABLES[by].name].rows_of(captured.run_id))
        stats = from_rows(rows.drop("coverage"), sources, captured, names)
    if criteria.profile is None:
        return MeasuredRun(captured, stats)
    # A named kernel that the device lacks has no lanes, and must not let the gate pass.
    named = [kernel.name if (kernel := captured.catalogue.find(n)) else n for n in kernels]
    asked = dict.fromkeys([*names, *captured.failures, *named])
    checked = check_run(captured, sources[0], criteria, [*asked], bool(kernels))
    return MeasuredRun(captured, stats, checked)
