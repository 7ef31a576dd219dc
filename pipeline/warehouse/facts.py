"""What a warehouse held at one moment: its runs, how they arrived, and which are retired."""

import functools
import json
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from ..exceptions import InputError
from . import index, log
from .arrival import Arrival
from .files import Checked, StoredFile
from .log import Fact
from .run import Run
from .store import Warehouse

LATEST = "latest"


class Facts:
    """It sees what it publishes itself, but nothing that another writer adds later."""

    def __init__(self, warehouse: Warehouse, table: pa.Table) -> None:
        self.warehouse, self.table = warehouse, table

    @classmethod
    def of(cls, warehouse: Warehouse, *, rebuild: bool = False) -> Self:
        return cls(warehouse, index.load(warehouse, rebuild=rebuild))

    def publish(self, facts: Sequence[Fact]) -> None:
        log.publish(self.warehouse, facts)
        name = log.path_for(self.warehouse, facts[0]).name
        self.table = index.extended(self.table, self.warehouse, {name})
        vars(self).pop("_rows", None)

    def run_ids(self, *, retired: bool = False) -> list[str]:
        """Of the runs that count, or else the retired ones, in the order of their storing."""
        runs = self._of_kind("run")
        runs = runs.filter(pc.equal(runs["is_retired"], retired))
        ids: list[str] = runs["key"].to_pylist()
        return ids

    def run(self, run_id: str) -> Run | None:
        fact = self._fact("run", run_id)
        return fact and Run.from_fact(self.warehouse.root, fact, self.is_retired(run_id))

    def runs(self, *, retired: bool = False) -> list[Run]:
        return [run for run_id in self.run_ids(retired=retired) if (run := self.run(run_id))]

    def has_run(self, run_id: str) -> bool:
        return ("run", run_id) in self._rows

    def is_retired(self, run_id: str) -> bool:
        row = self._rows.get(("run", run_id))
        return row is not None and self.table["is_retired"][row].as_py()

    def find(self, name: str) -> Run | None:
        """The run with this id or unique prefix of one, or the `latest` that is not retired."""
        if name == LATEST:
            found = self.run_ids()[-1:]
        else:
            every = self._of_kind("run")["key"].to_pylist()
            found = [run_id for run_id in every if run_id.startswith(name.lower())]
        if len(found) > 1:
            ids = ", ".join(found[:5])
            raise InputError(f"{name!r} begins {len(found)} run ids ({ids}): give more of it")
        return self.run(found[0]) if found else None

    def keys(self, kind: str) -> list[str]:
        """Of every fact of a kind, oldest first."""
        keys: list[str] = self._of_kind(kind)["key"].to_pylist()
        return keys

    def data(self, kind: str, key: str, role: str) -> Checked | None:
        """A fact's data file, if it has one in this role."""
        fact = self._fact(kind, key)
        file = fact.body["files"].get(role) if fact else None
        return StoredFile(**file).checked(self.warehouse.root) if file else None

    def files(self, kind: str) -> list[tuple[str, str | None, list[str]]]:
        """For each fact of a kind: its key, its input set if it has one, and its data files."""
        rows = self._of_kind(kind, "input_set", "paths")
        return list(zip(*(rows[n].to_pylist() for n in ("key", "input_set", "paths")), strict=True))

    def arrival(self, arrival_id: str) -> Arrival | None:
        fact = self._fact("arrival", arrival_id)
        return fact and Arrival.from_fact(fact)

    def arrivals(self, mentioning: str) -> list[Arrival]:
        """Those whose file has this path, or that gave the run with this id; oldest first."""
        found = map(Arrival.from_fact, self._mentioning("arrival", mentioning))
        return [arrival for arrival in found if mentioning in (arrival.file, *arrival.run_ids)]

    def retirements(self, run_id: str) -> list[Fact]:
        """Each time that the run was retired or restored."""
        return [f for f in self._mentioning("retirement", run_id) if f.body["run_id"] == run_id]

    def retirement(self, run_id: str, retired: bool, reason: str | None) -> Fact:
        """The fact that would retire a run, or restore it."""
        turn = 1 + max((fact.body["turn"] for fact in self.retirements(run_id)), default=0)
        body = {"run_id": run_id, "turn": turn, "retired": retired, "reason": reason}
        return Fact("retirement", f"{run_id}-{turn}", datetime.now(UTC), body)

    @functools.cached_property
    def _rows(self) -> dict[tuple[str, str], int]:
        columns = (self.table[name].to_pylist() for name in ("kind", "key", "is_first"))
        rows = enumerate(zip(*columns, strict=True))
        return {(kind, key): row for row, (kind, key, is_first) in rows if is_first}

    def _fact(self, kind: str, key: str) -> Fact | None:
        row = self._rows.get((kind, key))
        return None if row is None else next(_facts(self.table.slice(row, 1)))

    def _of_kind(self, kind: str, *columns: str) -> pa.Table:
        chosen = pc.and_(pc.equal(self.table["kind"], kind), self.table["is_first"])
        return self.table.select(["kind", "key", "is_retired", *columns]).filter(chosen)

    def _mentioning(self, kind: str, text: str) -> Iterator[Fact]:
        rows = self._of_kind(kind, "at", "body")
        return _facts(rows.filter(pc.match_substring(rows["body"], json.dumps(text))))


def _facts(rows: pa.Table) -> Iterator[Fact]:
    for row in rows.select(Fact._fields).to_pylist():
        yield Fact(**row | {"at": row["at"].astimezone(UTC), "body": json.loads(row["body"])})
