"""The index: every manifest's facts in one derived file, so that only new manifests are opened.

The index keeps the facts of a manifest that is later lost, which is how the loss is noticed.
"""

import json
import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from .. import arrow_compute as pc
from ..exceptions import UlpmapError
from . import footer_checksums, log, sequence
from .files import Damage, WriteFailure
from .log import Fact
from .store import Warehouse

logger = logging.getLogger(__name__)

_TEXTS = pa.list_(pa.field("element", pa.string()))
SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("manifest", "kind", "key")),
        ("at", pa.timestamp("us", "UTC")),
        ("body", pa.string()),
        # `log.status_of` the manifest when it was read. NULL if it can no longer be read.
        ("status", pa.string()),
        # Copied from the body, so that views can be defined without parsing it.
        *((name, pa.string()) for name in ("input_set", "run_dtype", "signatures")),
        ("run_ids", _TEXTS),  # The runs that an arrival gave.
        ("paths", _TEXTS),
        ("sha256s", _TEXTS),
        ("sequence", pa.int64()),  # See sequence.py.
        # A merged warehouse may hold a fact twice. Only the first copy counts.
        ("is_first", pa.bool_()),
        ("is_retired", pa.bool_()),
        # True for a purged run, and for an arrival that gave only purged runs.
        ("is_purged", pa.bool_()),
    ]
)
_LOGGED = pa.schema(list(SCHEMA)[:-3])


class Index(NamedTuple):
    #: Every fact, oldest first.
    table: pa.Table
    #: What is wrong with each manifest that cannot be read. The table may still have its facts.
    lost: dict[str, str]


def path_for(warehouse: Warehouse) -> Path:
    return warehouse.derived / "index.parquet"


def load(warehouse: Warehouse, *, rebuild: bool = False) -> Index:
    """Bring the index up to date. `rebuild` opens every manifest, and forgets deleted ones."""
    known = stored(warehouse)
    table = SCHEMA.empty_table() if known is None else known
    # Listed after the index is read, so that a newer index cannot look like a lost manifest.
    listed = log.listing(warehouse)
    indexed = dict(zip(table["manifest"].to_pylist(), table["status"].to_pylist(), strict=True))
    deleted = indexed.keys() - listed.keys()
    changed = {name for name, status in listed.items() if rebuild or indexed.get(name) != status}
    if rebuild:
        for name in sorted(deleted):
            logger.warning("%s is missing, and its facts are now forgotten", warehouse.log / name)
        table = table.filter(pc.invert(_is_in(table, deleted)))
    elif not (changed or deleted or known is None or known["sequence"].null_count):
        return Index(known, {})
    found = with_manifests(table, warehouse, changed if rebuild else changed | deleted)
    found = _numbered(found, warehouse, table)
    if (listed or path_for(warehouse).exists()) and not (known and known.equals(found.table)):
        # Reading must work in a read-only warehouse.
        with suppress(WriteFailure), footer_checksums.writing(path_for(warehouse), _writer) as file:
            file.write_table(found.table)
    return found


def publish(warehouse: Warehouse, facts: Sequence[Fact]) -> None:
    """Publish a manifest, and index it."""
    log.publish(warehouse, facts)
    update(warehouse)


def update(warehouse: Warehouse) -> None:
    """Index newly published manifests, so that the loss of one would be noticed."""
    with suppress(UlpmapError):  # The facts are stored, even if the index cannot be updated.
        load(warehouse)


def stored(warehouse: Warehouse) -> pa.Table | None:
    """The stored index, or None if it is missing or cannot be read."""
    try:
        with footer_checksums.checked(path_for(warehouse)).open() as file:
            table = file.read(use_threads=False)
    except Damage:
        return None
    if table.schema == SCHEMA:
        return table
    if not {"manifest", *Fact._fields}.issubset(table.column_names):
        return None
    # Another version of ulpmap wrote this index, but it still says which manifests should exist.
    named = zip(table["manifest"].to_pylist(), facts_in(table), strict=True)
    return _sorted_and_flagged(
        pa.Table.from_pylist([_row(f, name, "") for name, f in named], _LOGGED)
    )


def with_manifests(known: pa.Table, warehouse: Warehouse, names: Iterable[str]) -> Index:
    """The table with these manifests read afresh."""
    rows, lost, read = [], {}, set()
    for name in sorted(names):
        status = log.status_of(warehouse.log / name)
        try:
            rows += [_row(fact, name, status) for fact in log.load(warehouse.log / name)]
            read.add(name)
        except Damage as damage:
            lost[name] = str(damage)
    if not lost and len(rows) == 1 and _is_newest_run(rows[0], known):
        flags = {"is_first": True, "is_retired": False, "is_purged": False}
        return Index(pa.concat_tables([known, pa.Table.from_pylist([rows[0] | flags], SCHEMA)]), {})
    kept = known.select(_LOGGED.names)
    if pc.any(is_replaced := _is_in(kept, read)).as_py():
        kept = kept.filter(pc.invert(is_replaced))
    statuses = pc.if_else(_is_in(kept, lost), None, kept["status"])
    kept = kept.set_column(_LOGGED.get_field_index("status"), "status", statuses)
    return Index(
        _sorted_and_flagged(pa.concat_tables([kept, pa.Table.from_pylist(rows, _LOGGED)])), lost
    )


def _is_newest_run(row: dict[str, Any], known: pa.Table) -> bool:
    """Whether the row is a run that sorts last, and that no other fact repeats, retires or purges.

    That is the usual new fact, and it leaves the other rows as they are.
    """
    if row["kind"] != "run" or row["manifest"] in known["manifest"].to_pylist():
        return False
    if len(known) and pa.scalar(row["at"], known["at"].type).value <= known["at"][-1].value:
        return False
    # The key of a retirement or a purge begins with its run's id.
    return not any(key.startswith(row["key"]) for key in known["key"].to_pylist())


def facts_of(table: pa.Table, manifest: str) -> list[Fact]:
    """The facts that a manifest held, starting with the fact that the manifest is named for."""
    facts = facts_in(table.filter(pc.equal(table["manifest"], manifest)))
    return sorted(facts, key=lambda fact: log.name_for(fact) != manifest)


def facts_in(rows: pa.Table) -> Iterator[Fact]:
    times = rows["at"].cast(pa.timestamp("us")).to_pylist()
    texts = (rows[name].to_pylist() for name in ("kind", "key", "body"))
    for at, kind, key, body in zip(times, *texts, strict=True):
        yield Fact(kind, key, at.replace(tzinfo=UTC), json.loads(body))


def _numbered(index: Index, warehouse: Warehouse, before: pa.Table) -> Index:
    """Fill in the column `sequence`, keeping the numbers that the table had `before`."""
    table, lost = index
    manifests = table["manifest"].to_pylist()
    pairs = zip(before["manifest"].to_pylist(), before["sequence"].to_pylist(), strict=True)
    known = {name: number for name, number in pairs if number is not None}
    names = list(dict.fromkeys(manifests))
    numbers = sequence.numbers(warehouse, known, names)
    # Another writer may have published and numbered a manifest since the log was listed. A reader
    # that saw a larger number without that manifest would miss it for good.
    unlisted = numbers.keys() - known.keys() - set(names)
    if newer := [name for name in unlisted if (warehouse.log / name).exists()]:
        table, also_lost = with_manifests(table, warehouse, newer)
        manifests, lost = table["manifest"].to_pylist(), lost | also_lost
    column = pa.array([numbers.get(name) for name in manifests], pa.int64())
    return Index(table.set_column(SCHEMA.get_field_index("sequence"), "sequence", column), lost)


def _row(fact: Fact, manifest: str, status: str) -> dict[str, Any]:
    files = fact.body.get("files", {}).values()
    is_run = fact.kind == "run"
    kernels = fact.body["kernels"] if is_run else []
    return fact._asdict() | {
        "manifest": manifest,
        "body": json.dumps(fact.body),
        "status": status,
        "input_set": fact.body.get("input_set"),
        "run_dtype": fact.body["dtype"] if is_run else None,
        "signatures": json.dumps([[k["kernel"], k["arity"]] for k in kernels]),
        "run_ids": fact.body["run_ids"] if fact.kind == "arrival" else [],
        "paths": [file["path"] for file in files],
        "sha256s": [file["sha256"] for file in files],
    }


def _sorted_and_flagged(logged: pa.Table) -> pa.Table:
    table = logged.sort_by([(name, "ascending") for name in ("at", "key", "kind", "manifest")])
    identities = list(zip(table["kind"].to_pylist(), table["key"].to_pylist(), strict=True))
    firsts = {identity: row for row, identity in reversed(list(enumerate(identities)))}
    purged = {key for kind, key in identities if kind == "purge"}
    retired = _retired(table) | purged
    is_purged = [kind == "run" and key in purged for kind, key in identities]
    for row, run_ids in enumerate(table["run_ids"].to_pylist() if purged else ()):
        is_purged[row] |= bool(run_ids) and purged.issuperset(run_ids)
    return pa.table(
        [
            *table.columns,
            [firsts[identity] == row for row, identity in enumerate(identities)],
            [kind == "run" and key in retired for kind, key in identities],
            is_purged,
        ],
        schema=SCHEMA,
    )


def _is_in(table: pa.Table, manifests: Collection[str]) -> pa.ChunkedArray:
    # A stray file's name may not be UTF-8, which Arrow refuses. No indexed name is like that.
    names = pa.array(filter(str.isprintable, manifests), pa.string())
    return pc.is_in(table["manifest"], names)


def _writer(sink: pa.NativeFile) -> pq.ParquetWriter:
    return pq.ParquetWriter(sink, SCHEMA, use_dictionary=["kind", "run_dtype", "signatures"])


def _retired(table: pa.Table) -> set[str]:
    """A run's retirements are numbered, so their order does not depend on any clock."""
    bodies = table.filter(pc.equal(table["kind"], "retirement"))["body"].to_pylist()
    changes = sorted(map(json.loads, bodies), key=lambda change: change["turn"])
    last = {change["run_id"]: change["retired"] for change in changes}
    return {run_id for run_id, retired in last.items() if retired}
