"""The whole log as one table, kept in one derived file so that only new manifests are opened."""

import json
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..exceptions import SystemFailure
from . import log, stamps
from .files import Damage
from .store import Warehouse

SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("manifest", "kind", "key")),
        ("at", pa.timestamp("us", "UTC")),
        ("body", pa.string()),
        # Copied from the body, so that views can be defined without parsing it.
        ("input_set", pa.string()),
        ("paths", pa.list_(pa.field("element", pa.string()))),
        # Whether the fact counts: it is not a later copy of another, nor a retired run.
        ("is_first", pa.bool_()),
        ("is_retired", pa.bool_()),
    ]
)
_LOGGED = pa.schema(list(SCHEMA)[:-2])


def path_for(warehouse: Warehouse) -> Path:
    return warehouse.derived / "index.parquet"


def load(warehouse: Warehouse, *, rebuild: bool = False) -> pa.Table:
    """Every fact, oldest first. To `rebuild` is to open every manifest, and believe only those."""
    known = None if rebuild else stored(warehouse)
    # Listed after the index is read, so that a newer index cannot look like a lost manifest.
    names = log.names(warehouse)
    indexed = set() if known is None else set(known["manifest"].to_pylist())
    if lost := sorted(indexed - names):
        raise SystemFailure(
            f"{warehouse.log / lost[0]} is missing, and `ulpmap verify` says what else is. "
            f"Put it back, or run `ulpmap refresh --full` to go on without it."
        )
    if known is not None and names == indexed:
        return known
    table = extended(known, warehouse, names - indexed)
    if names or path_for(warehouse).exists():
        # A reader may have no right to write, and needs none.
        with suppress(SystemFailure), stamps.writing(path_for(warehouse), _writer) as file:
            file.write_table(table)
    return table


def stored(warehouse: Warehouse) -> pa.Table | None:
    """The index as it is, or None if it is not there or cannot be read."""
    try:
        with stamps.checked(path_for(warehouse)).open() as file:
            table = file.read(use_threads=False)
    except Damage:
        return None
    return table if table.schema == SCHEMA else None


def extended(known: pa.Table | None, warehouse: Warehouse, names: set[str]) -> pa.Table:
    rows = [
        fact._asdict()
        | {
            "manifest": name,
            "body": json.dumps(fact.body),
            "input_set": fact.body.get("input_set"),
            "paths": [file["path"] for file in fact.body.get("files", {}).values()],
        }
        for name in names
        for fact in log.load(warehouse.log / name)
    ]
    parts = [] if known is None else [known.select(_LOGGED.names)]
    table = pa.concat_tables([*parts, pa.Table.from_pylist(rows, _LOGGED)])
    table = table.sort_by([(name, "ascending") for name in ("at", "key", "kind", "manifest")])
    identities = list(zip(table["kind"].to_pylist(), table["key"].to_pylist(), strict=True))
    firsts = {identity: row for row, identity in reversed(list(enumerate(identities)))}
    retired = _retired(table)
    return pa.table(
        [
            *table.columns,
            [firsts[identity] == row for row, identity in enumerate(identities)],
            [kind == "run" and key in retired for kind, key in identities],
        ],
        schema=SCHEMA,
    )


def _writer(path: Path) -> pq.ParquetWriter:
    return pq.ParquetWriter(path, SCHEMA, use_dictionary=["kind"])


def _retired(table: pa.Table) -> set[str]:
    """A run's retirements are numbered, so the last is known whatever the clocks said."""
    bodies = table.filter(pc.equal(table["kind"], "retirement"))["body"].to_pylist()
    changes = sorted(map(json.loads, bodies), key=lambda change: change["turn"])
    last = {change["run_id"]: change["retired"] for change in changes}
    return {run_id for run_id, retired in last.items() if retired}
