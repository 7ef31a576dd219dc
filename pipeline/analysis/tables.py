"""The warehouse's derived tables of statistics, verdicts and behaviour."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

import pyarrow as pa
import pyarrow.compute as pc

from ..floats import F32
from ..warehouse import Run, sweep_facts
from ..warehouse.run_batches import RunBatch
from ..warehouse.tables import Table
from . import behaviour, check
from .check import run_verdicts
from .coverage import coverages
from .stats import batch_stats, distributions, lane_stats


def _statistics_table(name: str, by_binade: bool) -> Table:
    split = sweep_facts.BINADE if by_binade else []
    fields = [("kernel", pa.string()), *split, *sweep_facts.MEASURES, ("coverage", pa.string())]
    fields += [("dtype", pa.string()), ("definition", pa.string())]
    rows = partial(_sample_statistics, by_binade), partial(_sweep_statistics, by_binade)
    table = Table.of_device_runs(name, pa.schema(fields), *rows)
    return replace(table, statements=batch_stats.STATEMENTS)


def _sample_statistics(by_binade: bool, batch: RunBatch) -> Iterator[pa.Table]:
    results = zip(batch.runs, batch.once(batch_stats.compute), batch.once(coverages), strict=True)
    for run, found, coverage in results:
        rows = found.parts if by_binade else found.kernels
        column = pa.array([coverage[name] for name in rows["kernel"].to_pylist()], pa.string())
        yield _with_meanings(rows.append_column("coverage", column), run)


def _sweep_statistics(by_binade: bool, run: Run) -> pa.Table:
    stored = sweep_facts.read(run, "sweep_stats")
    kernels = pa.array(lane_stats.float_kernels(run), pa.string())
    floats = stored.filter(pc.is_in(stored["kernel"], kernels))
    only_of_sweeps = ["judged_on", *(name for name, _ in sweep_facts.STEPS)]
    rows = sweep_facts.ranked(floats, by_binade=by_binade).drop_columns(only_of_sweeps)
    return _with_meanings(rows, run)


def _with_meanings(rows: pa.Table, run: Run) -> pa.Table:
    """Add the columns that say which function each row's kernel is."""
    definitions = pa.nulls(len(rows), pa.string())
    if texts := dict(run.provenance.definitions):
        definitions = pa.array(map(texts.get, rows["kernel"].to_pylist()), pa.string())
    rows = rows.append_column("dtype", pa.repeat(run.dtype.name, len(rows)))
    return rows.append_column("definition", definitions)


def _behaviour(batch: RunBatch) -> Iterator[pa.Table]:
    """Traits are known only for float32, so a run of another format gets no rows."""
    found = behaviour.infer_by_run(batch.samples(), len(batch.runs))
    for run, rows in zip(batch.runs, found, strict=True):
        yield rows if run.dtype == F32 else rows.slice(0, 0)


def _traits_version() -> int:
    return behaviour.VERSION


@cache
def undetermined_behaviour() -> pa.Table:
    """The findings for a kernel with no lanes, which the view gives for newly added kernels."""
    return behaviour.infer([])


KERNEL_STATS = _statistics_table("kernel_stats", by_binade=False)
BINADE_STATS = _statistics_table("binade_stats", by_binade=True)
DISTRIBUTIONS = Table.of_device_runs(
    "distributions", distributions.SCHEMA, distributions.of_samples, distributions.of_sweep
)
VERDICTS = replace(
    Table.of_device_runs(
        "verdicts",
        sweep_facts.VERDICTS,
        run_verdicts.usual_for_samples,
        run_verdicts.usual_for_sweep,
    ),
    kernel_versions={"tolerances": check.shipped_rules_ids},
    settings_of=run_verdicts.usual_settings,
)
# A sweep gets no rows: it keeps only its worst lanes, which would mislead.
BEHAVIOUR = replace(
    Table.of_device_runs("behaviour", behaviour.STORED_SCHEMA, _behaviour),
    versions={"traits": _traits_version},
)
