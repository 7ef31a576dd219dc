"""Derived tables, kept as one small file for each run and rebuilt with no device."""

import functools
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from .. import oracle
from ..catalogue import CATALOGUE
from ..records.identity import content_id
from . import engine, references, statistics, sweep_facts
from .files import publishing
from .run import Run
from .store import Warehouse

#: Each table, and how its statistics are split.
TABLES: dict[str, statistics.Split | None] = {"kernel_stats": None, "binade_stats": "binade"}


def schema(table: str) -> pa.Schema:
    split = sweep_facts.BINADE if TABLES[table] else []
    names = [("run_id", pa.string()), ("kernel", pa.string())]
    return pa.schema([*names, *split, *sweep_facts.MEASURES, ("coverage", pa.string())])


def path_for(table: str, run: Run) -> Path:
    return Warehouse(run.root).derived_path(table, _recipe(oracle.VERSION), run.run_id)


def refresh(run: Run, *, full: bool = False) -> list[str]:
    """Build what the run lacks (or everything), and say what that was."""
    built = []
    if full or not references.path_for(run).exists():
        references.build(run)
        built.append("reference")
    for table, split in TABLES.items() if run.provenance.kind == "device" else ():
        if full or not path_for(table, run).exists():
            rows = _rows(run, split)
            rows = rows.add_column(0, "run_id", pa.repeat(run.run_id, len(rows)))
            with publishing(path_for(table, run)) as draft:
                pq.write_table(rows.cast(schema(table)), draft, compression="zstd")
            built.append(table)
    return built


def float_kernels(run: Run) -> list[str]:
    return [name for name in run.arities if name in CATALOGUE and CATALOGUE[name].is_float]


def _rows(run: Run, split: statistics.Split | None) -> pa.Table:
    if run.sweep:
        rows = sweep_facts.ranked(sweep_facts.read(run, "sweep_stats"), by_binade=bool(split))
        return rows.filter(pc.is_in(rows["kernel"], pa.array(float_kernels(run), pa.string())))
    rows = statistics.compute(run, float_kernels(run), split=split)
    return rows.append_column("coverage", pa.repeat("sample", len(rows)))


@functools.cache
def _recipe(oracle_version: int) -> str:
    names = (*(f"macros/{name}" for name in engine.MACROS), *statistics.STATEMENTS)
    return content_id(oracle_version, [engine.statement(name) for name in names])
