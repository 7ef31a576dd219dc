"""The warehouse as SQL: the `stored_` sources, and the views in sql/views on top of them."""

import glob
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from .. import oracle
from ..records.lanes import SCHEMA as LANES
from . import engine, references, sweep_facts, tables
from .run import Run

_VIEWS = (
    "runs",
    "lanes",
    "errors",
    *tables.TABLES,
    "sweep_classes",
    "sweep_histogram",
    "sweep_blocks",
)
_TIME = pa.timestamp("us", "UTC")
_RUN_ID = pa.field("run_id", pa.string())

_RUNS = pa.schema(
    [
        _RUN_ID,
        *((name, pa.string()) for name in ("kind", "backend", "device", "device_type", "driver")),
        ("options", pa.string()),
        ("host", pa.string()),
        ("captured_at", _TIME),
        ("ingested_at", _TIME),
        ("width", pa.int32()),
        *((name, pa.string()) for name in ("form", "api", "language", "source_hash", "dtype")),
        ("labels", pa.map_(pa.string(), pa.string())),
        ("kernels", pa.int64()),
        ("lanes", pa.int64()),
        ("input_set", pa.string()),
        ("failed_kernels", pa.list_(pa.string())),
        ("source", pa.string()),
        ("is_sweep", pa.bool_()),
        ("sweep_range", pa.string()),
        ("sweep_order", pa.string()),
        ("sweep_seed", pa.int64()),
        ("sweep_oracle_version", pa.int32()),
        ("older_oracle", pa.bool_()),
    ]
)


def create(connection: engine.Connection, runs: Sequence[Run]) -> None:
    """Define every view over these runs, whose derived files must be fresh."""
    connection.execute("SET TimeZone = 'UTC'")
    connection.register("stored_runs", pa.Table.from_pylist([_row(run) for run in runs], _RUNS))

    def union(name: str, schema: pa.Schema, selects: list[str]) -> None:
        connection.register(f"no_{name}", schema.empty_table())
        connection.execute(f"CREATE VIEW {name} AS {_union([f'FROM no_{name}', *selects])}")

    # One branch a run, with its id as a constant: a filter on run_id then opens no other file.
    lanes = [_with_id(run, "lanes") for run in runs]
    lane_fields = [_RUN_ID, ("kernel", pa.string()), *list(LANES)[1:]]
    union("stored_lanes", pa.schema(lane_fields), lanes)
    union(
        "stored_judged_lanes",
        pa.schema([*lane_fields, *references.SCHEMA]),
        [
            f"{select} POSITIONAL JOIN {_parquet(references.path_for(run))}"
            for run, select in zip(runs, lanes, strict=True)
        ],
    )
    for table in tables.TABLES:
        paths = [tables.path_for(table, run) for run in runs if run.provenance.kind == "device"]
        union(f"stored_{table}", tables.schema(table), [f"FROM {_parquet(*paths)}"] * bool(paths))
    for role, schema in (("sweep_stats", sweep_facts.STATS), ("sweep_blocks", sweep_facts.BLOCKS)):
        selects = [_with_id(run, role) for run in runs if run.sweep]
        union(f"stored_{role}", pa.schema([_RUN_ID, *schema]), selects)
    for view in _VIEWS:
        connection.execute(engine.statement(f"views/{view}"))


def _row(run: Run) -> dict[str, object]:
    return vars(run.provenance) | {
        "run_id": run.run_id,
        "kind": run.provenance.kind,
        "ingested_at": run.ingested_at,
        "dtype": "f32",
        "kernels": len(run.kernels),
        "lanes": run.lanes,
        "input_set": run.input_set,
        "failed_kernels": list(run.failures),
        "source": run.source,
        "is_sweep": run.sweep is not None,
        **{
            f"sweep_{name}": value for name, value in (vars(run.sweep) if run.sweep else {}).items()
        },
        "older_oracle": run.sweep is not None and run.sweep.oracle_version < oracle.VERSION,
    }


def _with_id(run: Run, role: str) -> str:
    return f"SELECT {_text(run.run_id)}, * FROM {_parquet(run.path(role))}"


def _union(selects: list[str]) -> str:
    """A balanced tree: a chain of a thousand would pass DuckDB's limit on depth."""
    if len(selects) == 1:
        return selects[0]
    middle = len(selects) // 2
    return f"({_union(selects[:middle])}) UNION ALL ({_union(selects[middle:])})"


def _parquet(*paths: Path) -> str:
    names = ", ".join(_text(glob.escape(str(path.absolute()))) for path in paths)
    return f"read_parquet([{names}], hive_partitioning = false)"


def _text(value: str) -> str:
    """A string literal. A view's definition cannot take parameters."""
    return "'" + value.replace("'", "''") + "'"
