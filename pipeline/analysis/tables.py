"""The warehouse's derived tables of statistics, verdicts and behaviour."""

from dataclasses import replace
from functools import cache, lru_cache, partial

import pyarrow as pa
import pyarrow.compute as pc

from ..warehouse import Facts, Run, kinds, references, sweep_facts
from ..warehouse.tables import Table
from . import behaviour, check
from .check import run_verdicts
from .stats import distributions, lane_stats


def _statistics_table(name: str, by_binade: bool) -> Table:
    split = sweep_facts.BINADE if by_binade else []
    fields = [("kernel", pa.string()), *split, *sweep_facts.MEASURES, ("coverage", pa.string())]
    columns = pa.schema(fields)
    rows = partial(_statistics_rows, columns, by_binade)
    return Table(name, kinds.RUN, columns, rows, lane_stats.STATEMENTS, uses_references=True)


def _statistics_rows(columns: pa.Schema, by_binade: bool, facts: Facts, run_id: str) -> pa.Table:
    both = _statistics(facts, run_id)
    return both[by_binade] if both else columns.empty_table()


@lru_cache(maxsize=4)  # A task asks for both tables in turn, and each task has its own `facts`.
def _statistics(facts: Facts, run_id: str) -> list[pa.Table]:
    """A device's rows by kernel, and its rows by binade."""
    run = facts.run(run_id)
    if run is None or run.provenance.kind != "device":
        return []
    kernels = lane_stats.float_kernels(run)
    if run.sweep:
        stored = sweep_facts.read(run, "sweep_stats")
        stored = stored.filter(pc.is_in(stored["kernel"], pa.array(kernels, pa.string())))
        return [sweep_facts.ranked(stored, by_binade=by_binade) for by_binade in (False, True)]
    found = lane_stats.compute(run, kernels, split="binade")
    return [rows.append_column("coverage", pa.repeat("sample", len(rows))) for rows in found]


def _behaviour(run: Run) -> pa.Table:
    """A sweep gets no rows: it keeps only its worst lanes, which would mislead."""
    return behaviour.SCHEMA.empty_table() if run.sweep else behaviour.infer(references.samples(run))


def _traits_version() -> int:
    return behaviour.VERSION


@cache
def undetermined_behaviour() -> pa.Table:
    """The findings for a kernel with no lanes, which the view gives for newly added kernels."""
    return behaviour.infer([])


KERNEL_STATS = _statistics_table("kernel_stats", by_binade=False)
BINADE_STATS = _statistics_table("binade_stats", by_binade=True)
DISTRIBUTIONS = Table.of_device_runs("distributions", distributions.SCHEMA, distributions.of)
VERDICTS = replace(
    Table.of_device_runs("verdicts", sweep_facts.VERDICTS, run_verdicts.usual_verdicts),
    kernel_versions={"tolerances": check.shipped_rules_ids},
)
BEHAVIOUR = replace(
    Table.of_device_runs("behaviour", behaviour.SCHEMA, _behaviour),
    versions={"traits": _traits_version},
)
