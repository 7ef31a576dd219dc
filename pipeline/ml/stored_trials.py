"""Storing trials and imported certificates as facts, and reading them back with only pyarrow."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from ..warehouse import Facts, Warehouse, kinds
from ..warehouse.writer import FactWriter
from . import facts
from .candidates.bundle import Bundle
from .gates.trial import Bucket, Gate, Trial, stored_key
from .ops.key import Key


class Source(NamedTuple):
    bundle: Bundle
    #: The path of the description, or None if the candidate was imported.
    path: str | None


def store(warehouse: Warehouse, trials: Sequence[Trial], sources: Mapping[str, Source]) -> None:
    """Write one fact, which holds the trials and the source of each candidate that they name."""
    names = {trial.candidate_id: trial.candidate for trial in trials}
    candidates = [
        {"candidate_id": each, "candidate": name}
        | {"path": sources[each].path, "bundle": sources[each].bundle.text}
        for each, name in names.items()
    ]
    rows = as_table(trials)
    added = rows.select(facts.FORMAT_2_COLUMNS)
    needs_format_2 = (
        any(column.null_count < len(rows) for column in added.columns)
        or any(sources[each].bundle.size_constraints for each in names)
        or any(trial.key.is_range for trial in trials)
    )
    if not needs_format_2:
        rows = rows.drop_columns(added.column_names)
    kind = replace(facts.TUNING, files={**facts.TUNING.files, "trials": rows.schema})
    with FactWriter(warehouse, kind) as writer:
        writer.write("trials", rows)
        writer.write("candidates", pa.Table.from_pylist(candidates, facts.CANDIDATES))
        writer.commit({"trials": len(trials)} | ({"format": 2} if needs_format_2 else {}))


def as_table(trials: Sequence[Trial]) -> pa.Table:
    return pa.Table.from_pylist(msgspec.to_builtins(trials, builtin_types=[datetime]), facts.TRIALS)


class StoredTrials:
    """The trials that a warehouse held at one moment."""

    def __init__(self, warehouse: Warehouse) -> None:
        self._facts = Facts.of(warehouse)
        # A trial that cannot be read may be the one that rejects a candidate.
        self._facts.require_all(facts.TUNING.name)
        self._rows = pa.concat_tables([facts.TRIALS.empty_table(), *self._tables("trials")])

    def keys(self) -> list[Key]:
        columns = [*Key._fields, "op_interface"]
        distinct = self._rows.select(columns).group_by(columns).aggregate([]).to_pylist()
        return [stored_key(row.pop("op_interface"), Key(**row)) for row in distinct]

    def trials(self, key: Key | None = None, *, any_shape: bool = False) -> list[Trial]:
        rows = self._rows
        for part, value in key._asdict().items() if key else ():
            if not (any_shape and part == "shape"):
                rows = rows.filter(pc.equal(rows[part], value))
        return list(map(_trial, rows.to_pylist()))

    def sources(self) -> dict[str, Source]:
        rows = (row for table in self._tables("candidates") for row in table.to_pylist())
        latest = {row["candidate_id"]: row for row in rows}
        return {
            n: Source(Bundle.from_text(row["bundle"]), row["path"]) for n, row in latest.items()
        }

    def _tables(self, role: str) -> Iterator[pa.Table]:
        for key in self._facts.keys(facts.TUNING.name):
            if stored := self._facts.data(facts.TUNING.name, key, role):
                with stored.open() as file:
                    yield kinds.completed(file.read(use_threads=False), facts.TUNING.files[role])


def _trial(row: dict[str, Any]) -> Trial:
    row["gates"] = [Gate(**gate) for gate in row["gates"]]
    row["buckets"] = row["buckets"] and [Bucket(**bucket) for bucket in row["buckets"]]
    row["tried_at"] = row["tried_at"].astimezone(UTC)
    return Trial(**row)
