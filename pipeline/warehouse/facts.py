"""What a warehouse held at one moment: its runs, how they arrived, and which are retired."""

import functools
import json
import logging
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple, Self

import pyarrow as pa

from .. import arrow_compute as pc
from ..exceptions import InputError
from ..lanes import Signature
from ..lanes.identity import content_id
from . import index, log, lost_manifests
from .arrival import Arrival, as_arrived
from .files import Checked, Damage
from .log import Fact
from .run import Run, stored_format
from .store import Warehouse

logger = logging.getLogger(__name__)

LATEST = "latest"

_MOST_WARNINGS = 3


class FactFiles(NamedTuple):
    """The data files of one fact."""

    key: str
    #: Only a run has an input set, a format and kernels.
    input_set: str | None
    run_dtype: str | None
    kernels: tuple[Signature, ...]
    paths: list[str]
    sha256s: list[str]

    def in_role(self, role: str) -> dict[str, str]:
        """The path and SHA-256 of the fact's file in this role, or nothing if there is none."""
        files = zip(self.paths, self.sha256s, strict=True)
        return {path: sha256 for path, sha256 in files if path.endswith(f".{role}.parquet")}


class Facts:
    """A snapshot. It shows the facts that it publishes itself, but not other writers' new facts."""

    def __init__(
        self, warehouse: Warehouse, table: pa.Table, lost: Mapping[str, str] | None = None
    ) -> None:
        self.warehouse, self.table = warehouse, table
        #: What is wrong with each manifest that cannot be read.
        self.lost = dict(lost or {})
        #: What `arrivals` has found. Ingesting one file asks for its arrivals several times.
        self._arrivals: dict[str, list[Arrival]] = {}

    @classmethod
    def of(cls, warehouse: Warehouse, *, rebuild: bool = False, quiet: bool = False) -> Self:
        """The facts as they are now. Unless `quiet`, this warns of manifests that are lost."""
        facts = cls(warehouse, *index.load(warehouse, rebuild=rebuild))
        if quiet:
            return facts
        for reason in list(facts.lost.values())[:_MOST_WARNINGS]:
            logger.warning("%s", reason)
        if (more := len(facts.lost) - _MOST_WARNINGS) > 0:
            logger.warning("%s more manifest(s) cannot be read", f"{more:,}")
        return facts

    def only(self, keys: Collection[str], *, absolute: bool) -> Self:
        """A snapshot of some facts. `absolute` makes its paths valid in another working folder."""
        warehouse = Warehouse(self.warehouse.root.absolute()) if absolute else self.warehouse
        chosen = pc.is_in(self.table["key"], pa.array(list(keys), pa.string()))
        return type(self)(warehouse, self.table.filter(chosen), self.lost)

    def of_runs(self, run_ids: Collection[str]) -> Self:
        """A snapshot of these runs and their arrivals, over which views are quick to define."""
        rows = {self._rows["run", run_id] for run_id in run_ids}
        rows.update(row for run_id in run_ids for row in self._arrival_rows.get(run_id, ()))
        snapshot = type(self)(self.warehouse, self.table.take(pa.array(sorted(rows), pa.int64())))
        snapshot._damage = self._damage
        return snapshot

    def publish(self, facts: Sequence[Fact]) -> None:
        log.publish(self.warehouse, facts)
        name = log.name_for(facts[0])
        self.table, lost = index.with_manifests(self.table, self.warehouse, [name])
        self.lost = {other: why for other, why in self.lost.items() if other != name} | lost
        for cached in ("all_runs", "_rows", "_arrival_rows", "_damage"):
            vars(self).pop(cached, None)
        self._arrivals.clear()

    def repair(self, keys: Collection[str] | None = None) -> list[str]:
        """Write lost manifests again from the index, and return their names.

        With `keys`, only those manifests that hold a fact with one of the keys are written.
        """
        repaired = []
        remembered = self.table["manifest"].filter(pc.is_null(self.table["status"]))
        for name in remembered.unique().to_pylist():
            held = index.facts_of(self.table, name)
            if any(keys is None or fact.key in keys for fact in held):
                self.publish(held)
                repaired += [] if name in self.lost else [name]
        return repaired

    def damage(self, kind: str, key: str) -> str | None:
        """What is wrong with the manifest of a fact that only the index still has."""
        return self._damage.get((kind, key))

    def unknown(self, kind: str) -> dict[str, str]:
        """The facts of a kind that may be affected by lost manifests that the index never had.

        Maps each fact's key to what is wrong with the manifest.
        """
        return lost_manifests.unknown(self.warehouse, self.table, self.lost, kind)

    def require_all(self, kind: str) -> None:
        """Raise Damage if a lost manifest may have held a fact of this kind."""
        for reason in self.unknown(kind).values():
            raise Damage(reason)

    def run_ids(self) -> list[str]:
        """The ids of the runs that are not retired, in the order they were stored."""
        runs = self._of_kind("run")
        ids: list[str] = runs["key"].filter(pc.invert(runs["is_retired"])).to_pylist()
        return ids

    def run(self, run_id: str) -> Run | None:
        row = self._rows.get(("run", run_id))
        if row is None:
            return None
        return next(self._runs_in(self.table.slice(row, 1), {run_id: self.arrivals_of(run_id)}))

    @functools.cached_property
    def all_runs(self) -> list[Run]:
        """Every run, retired or not, in the order they were stored."""
        arrivals: dict[str, list[Arrival]] = {}
        for arrival in map(Arrival.from_fact, self.of_kind("arrival")):
            for run_id in arrival.run_ids:
                arrivals.setdefault(run_id, []).append(arrival)
        return list(self._runs_in(self._of_kind("run", "at", "body", "is_purged"), arrivals))

    def runs(self) -> list[Run]:
        return [run for run in self.all_runs if not run.retired]

    def of_kind(self, kind: str) -> Iterator[Fact]:
        """Every fact of a kind, oldest first."""
        return index.facts_in(self._of_kind(kind, "at", "body"))

    @property
    def state_id(self) -> str:
        """An id that changes whenever a manifest is added or removed."""
        return content_id(sorted(self.table["manifest"].unique().to_pylist()))

    def has(self, kind: str, key: str) -> bool:
        return (kind, key) in self._rows

    def has_run(self, run_id: str) -> bool:
        return self.has("run", run_id)

    def is_retired(self, run_id: str) -> bool:
        row = self._rows.get(("run", run_id))
        return row is not None and self.table["is_retired"][row].as_py()

    def is_purged(self, run_id: str) -> bool:
        """This may be known of a run that the warehouse does not have, after a sync."""
        return self.has("purge", run_id)

    def find(self, name: str) -> Run | None:
        """The run with this id or unique prefix of one, or the `latest` that is not retired."""
        if name == LATEST:
            return self._latest()
        unknown = self.unknown("run")
        every = dict.fromkeys([*self.keys("run"), *unknown])
        found = [run_id for run_id in every if run_id.startswith(name.lower())]
        if len(found) > 1:
            ids = ", ".join(found[:5])
            raise InputError(f"{name!r} begins {len(found)} run ids ({ids}): give more of it")
        if found and not self.has_run(found[0]):
            raise Damage(unknown[found[0]])
        return self.run(found[0]) if found else None

    def keys(self, kind: str) -> list[str]:
        """The key of every fact of a kind, oldest first."""
        keys: list[str] = self._of_kind(kind)["key"].to_pylist()
        return keys

    def data(self, kind: str, key: str, role: str) -> Checked | None:
        """A fact's data file, if it has one in this role."""
        if damage := self.damage(kind, key):
            raise Damage(damage)
        fact = self._fact(kind, key)
        file = fact.files.get(role) if fact else None
        return file.checked(self.warehouse.root) if file else None

    def files(self, kind: str, keys: Collection[str] | None = None) -> list[FactFiles]:
        """The files of each fact of a kind, or of those with these keys, oldest first."""
        rows = self._of_kind(
            kind, "input_set", "run_dtype", "signatures", "paths", "sha256s", "is_purged"
        )
        rows = rows.filter(pc.invert(rows["is_purged"]))
        if keys is not None:
            rows = rows.filter(pc.is_in(rows["key"], pa.array(list(keys), pa.string())))
        found = rows.drop_columns(["kind", "is_retired", "is_purged", "signatures"]).to_pydict()
        for key, dtype in zip(found["key"], found["run_dtype"], strict=True):
            if kind == "run":
                stored_format(key, dtype)  # SQL reads these files without making a `Run`.
        # Most runs have the same kernels, so each distinct list is parsed once.
        lists = rows["signatures"].combine_chunks().dictionary_encode()
        parsed = [tuple(map(Signature._make, json.loads(s))) for s in lists.dictionary.to_pylist()]
        found["kernels"] = [parsed[place] for place in lists.indices.to_pylist()]
        return list(map(FactFiles, *(found[name] for name in FactFiles._fields)))

    def dtypes(self, run_ids: Collection[str]) -> set[str]:
        """The names of these runs' formats."""
        rows = self._of_kind("run", "run_dtype")
        chosen = pc.is_in(rows["key"], pa.array(list(run_ids), pa.string()))
        return set(rows["run_dtype"].filter(chosen).unique().to_pylist())

    def runs_by_lane_set(self) -> dict[str, list[str]]:
        """Run ids, oldest first. Check each: for speed, the bodies are searched and not parsed."""
        rows = self._of_kind("run", "body")
        found = pc.extract_regex(rows["body"], '"lane_set": "(?P<id>[0-9a-f]+)"')
        groups: dict[str, list[str]] = {}
        lane_sets = pc.struct_field(found, "id").to_pylist()
        for lane_set, run_id in zip(lane_sets, rows["key"].to_pylist(), strict=True):
            groups.setdefault(lane_set, []).append(run_id)
        return groups

    def arrivals(self, mentioning: str) -> list[Arrival]:
        """The arrivals of the file with this path, or of the run with this id, oldest first."""
        if mentioning not in self._arrivals:
            found = map(Arrival.from_fact, self._mentioning("arrival", mentioning))
            self._arrivals[mentioning] = [a for a in found if mentioning in (a.file, *a.run_ids)]
        return list(self._arrivals[mentioning])

    def retirements(self, run_id: str) -> list[Fact]:
        """Each time that the run was retired or restored, in order."""
        found = [f for f in self._mentioning("retirement", run_id) if f.body["run_id"] == run_id]
        return sorted(found, key=lambda fact: fact.body["turn"])

    def next_retirements(
        self, run_ids: Iterable[str], *, retired: bool, reason: str | None
    ) -> Iterator[Fact]:
        """The facts that would retire these runs, or restore them."""
        turns = lost_manifests.last_turns([*self.keys("retirement"), *self._lost_turns()])
        for run_id in run_ids:
            turn = 1 + turns.get(run_id, 0)
            body = {"run_id": run_id, "turn": turn, "retired": retired, "reason": reason}
            yield Fact("retirement", f"{run_id}-{turn}", datetime.now(UTC), body)

    def _runs_in(self, rows: pa.Table, arrivals: Mapping[str, list[Arrival]]) -> Iterator[Run]:
        flags = (rows[name].to_pylist() for name in ("is_retired", "is_purged"))
        for fact, retired, purged in zip(index.facts_in(rows), *flags, strict=True):
            run = Run.from_fact(self.warehouse.root, fact, retired, purged)
            run = as_arrived(run, arrivals.get(fact.key, ()))
            damage = self.damage("run", fact.key)
            yield replace(run, damage=damage) if damage else run

    def _lost_turns(self) -> list[str]:
        return [key for kind, key in map(log.first_fact_of, self.lost) if kind == "retirement"]

    def _latest(self) -> Run | None:
        """The run that was stored last. A run with no capture time counts from its last arrival."""

        def stored_at(run: Run) -> datetime:
            return run.ingested_at if run.provenance.captured_at else run.time

        run_ids = self.run_ids()
        returned = [run_id for run_id in run_ids if len(self._arrival_rows.get(run_id, [])) > 1]
        newest_first = filter(None, map(self.run, reversed(run_ids)))
        last = next((run for run in newest_first if not run.is_dated_in_future), None)
        latest = max(filter(None, [last, *map(self.run, returned)]), key=stored_at, default=None)
        for run_id, reason in self.unknown("run").items():
            other = self.run(run_id)
            if other is None or latest is None or stored_at(other) >= stored_at(latest):
                raise Damage(f"cannot tell which run is the latest, so give a run's id: {reason}")
        return latest

    @functools.cached_property
    def _rows(self) -> dict[tuple[str, str], int]:
        columns = (self.table[name].to_pylist() for name in ("kind", "key", "is_first"))
        rows = enumerate(zip(*columns, strict=True))
        return {(kind, key): row for row, (kind, key, is_first) in rows if is_first}

    def arrivals_of(self, run_id: str) -> list[Arrival]:
        rows = self._arrival_rows.get(run_id, [])
        return [Arrival.from_fact(next(index.facts_in(self.table.slice(row, 1)))) for row in rows]

    @functools.cached_property
    def _arrival_rows(self) -> dict[str, list[int]]:
        """For each run that a file gave, the table's rows that have its arrivals."""
        by_run: dict[str, list[int]] = {}
        columns = (self.table[name].to_pylist() for name in ("run_ids", "is_first"))
        for row, (run_ids, is_first) in enumerate(zip(*columns, strict=True)):
            for run_id in run_ids if is_first else ():
                by_run.setdefault(run_id, []).append(row)
        return by_run

    @functools.cached_property
    def _damage(self) -> dict[tuple[str, str], str]:
        return lost_manifests.only_in_index(self.table, self.lost)

    def _fact(self, kind: str, key: str) -> Fact | None:
        row = self._rows.get((kind, key))
        return None if row is None else next(index.facts_in(self.table.slice(row, 1)))

    def _of_kind(self, kind: str, *columns: str) -> pa.Table:
        chosen = pc.and_(pc.equal(self.table["kind"], kind), self.table["is_first"])
        return self.table.select(["kind", "key", "is_retired", *columns]).filter(chosen)

    def _mentioning(self, kind: str, text: str) -> Iterator[Fact]:
        rows = self._of_kind(kind, "at", "body")
        return index.facts_in(rows.filter(pc.match_substring(rows["body"], json.dumps(text))))
