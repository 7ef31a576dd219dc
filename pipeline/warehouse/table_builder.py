"""Keeping the derived tables fresh: building the rows that each lacks."""

import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ..commands.schema import TABLES
from ..exceptions import SystemFailure
from ..parallel import LOCAL, Workers
from . import integrity, kinds, references
from .facts import Facts
from .files import Damage, WriteFailure
from .refresh_tasks import reference_task, rows_task
from .run import Run
from .segments import Segments

# Rows are stored after so many facts or seconds, which is the most that a crash can cost.
_PACK_FACTS = 64
_PACK_S = 30
_CHANGES = {
    "oracle": "a new oracle version",
    "sql": "changed SQL",
    "tolerances": "changed tolerances",
    "traits": "changed traits",
}

#: A fact's kind and key.
Name = tuple[str, str]
#: Gives the items back, and may show the progress through them under a label.
Watched = Callable[[Sequence[Any], str], Iterable[Any]]


@dataclass(frozen=True)
class Built:
    table: str
    #: The facts' keys, which for most tables are runs. For `references`, each input set's first.
    run_ids: list[str]
    reason: str


@dataclass(frozen=True)
class Refreshed:
    tables: dict[str, Segments]
    built: list[Built]
    #: The facts that some table lacked.
    stale: list[Name]
    #: Why some facts' rows could not be built.
    failures: dict[Name, str]
    #: For each table, the rows that were built but could not be stored.
    unstored: dict[str, pa.Table]

    def require_whole(self) -> None:
        if self.failures:
            (kind, key), reason = next(iter(self.failures.items()))
            count = sum(failed == kind for failed, _ in self.failures)
            cure = (
                "if that is a run's own file, ingest it again or retire the run"
                if kind == kinds.RUN.name
                else "put the file back, or delete its manifest and run `ulpmap refresh --full`"
            )
            raise SystemFailure(
                f"the tables lack {count:,} {kind}(s). For {key}: {reason} "
                f"`ulpmap verify` names all that is damaged; {cure}."
            )


def _unwatched(items: Sequence[Any], label: str) -> Iterable[Any]:
    return items


def keys(facts: Facts, kind: kinds.Kind, run_ids: Collection[str]) -> Collection[str]:
    """The facts that a table must have: these runs, or all of another kind."""
    return run_ids if kind is kinds.RUN else facts.keys(kind.name)


def refresh(
    facts: Facts,
    run_ids: Collection[str],
    tables: Collection[str],
    *,
    full: bool = False,
    must_store: bool = True,
    workers: Workers = LOCAL,
    watched: Watched = _unwatched,
) -> Refreshed:
    """Give the tables the rows that they lack, or with `full` build them anew.

    A damaged fact does not stop the others. Workers compute the rows, and they are stored here.
    Without `must_store`, rows that cannot be written to the warehouse are kept in memory.
    """
    growing = [
        _Growing(*_current(facts, name, run_ids, full), publishes=not full, must_store=must_store)
        for name in tables
    ]
    stale: dict[Name, list[_Growing]] = {}
    for each in growing:
        for key in keys(facts, each.table.kind, run_ids):
            if each.lacks(key):
                stale.setdefault((each.table.kind.name, key), []).append(each)
    stale_runs = [key for kind, key in stale if kind == kinds.RUN.name]
    lacking_references = stale_runs if full else _without_references(facts, stale_runs)
    referenced, damaged = _build_references(facts, lacking_references, must_store, workers, watched)
    failures = {(kinds.RUN.name, key): str(damage) for key, damage in damaged.items()}
    whole = [(name, lacking) for name, lacking in stale.items() if name not in failures]
    tasks = (
        rows_task(facts, *name, [t.segments.table for t in lacking], is_remote=workers.is_remote)
        for name, lacking in whole
    )
    with closing(workers.results(tasks)) as results:
        for (kind, key), lacking in watched(whole, "refreshing"):
            rows = next(results)
            if isinstance(rows, Damage):
                failures[kind, key] = str(rows)
                continue
            for each, its_rows in zip(lacking, rows, strict=True):
                each.add(key, its_rows)
    for each in growing:
        each.store()
        if full:  # Until now the old table has served.
            each.segments.publish()
    built = [Built(t.segments.table, t.added, t.reason) for t in growing if t.added]
    if referenced:
        renewed = (t.reason for t in growing if full or _CHANGES["oracle"] in t.reason)
        built.insert(0, Built("references", referenced, next(renewed, "new inputs")))
    stored = {t.segments.table: t.segments for t in growing}
    unstored = {
        t.segments.table: pa.concat_tables(t.pending.values()) for t in growing if t.pending
    }
    return Refreshed(stored, built, list(stale), failures, unstored)


def renew_references(
    facts: Facts, run_ids: Collection[str], workers: Workers, watched: Watched
) -> list[str]:
    """Build those that have gone, though no table is stale. Gives a run of each."""
    lacking = _without_references(facts, run_ids)
    referenced, damaged = _build_references(facts, lacking, True, workers, watched)
    if damaged:
        raise next(iter(damaged.values()))
    return referenced


def mend_references(facts: Facts, run_ids: Collection[str], watched: Watched) -> set[str]:
    """Check these runs' references, and build those that are damaged or missing.

    Gives the runs whose references could not be built or stored.
    """
    names = {f.key: references.name_for(f.input_set) for f in facts.files(kinds.RUN.name, run_ids)}
    damaged = integrity.damaged(facts.warehouse, dict.fromkeys(names.values()))
    lacking = [run_id for run_id, name in names.items() if name in damaged]
    referenced, _ = _build_references(facts, lacking, False, LOCAL, watched)
    built = {names[run_id] for run_id in referenced}
    return {run_id for run_id in lacking if names[run_id] not in built}


def _without_references(facts: Facts, run_ids: Collection[str]) -> list[str]:
    if not run_ids:
        return []
    stored = {path.stem for path in references.folder(facts.warehouse).glob("*.parquet")}
    return [f.key for f in facts.files(kinds.RUN.name, run_ids) if f.input_set not in stored]


def _build_references(
    facts: Facts, run_ids: Collection[str], must_store: bool, workers: Workers, watched: Watched
) -> tuple[list[str], dict[str, Damage]]:
    """One for each input set of these runs. Gives the runs that served, and the damaged."""
    if not run_ids:
        return [], {}
    sharing: dict[str, list[Run]] = {}
    for run in filter(None, map(facts.run, run_ids)):
        sharing.setdefault(run.input_set, []).append(run)
    tasks = [
        reference_task(runs, must_store=must_store, is_remote=workers.is_remote)
        for runs in sharing.values()
    ]
    tried: dict[str, Damage | None] = {}
    with closing(workers.results(tasks)) as results:
        for _ in watched(tasks, "computing references"):
            tried |= next(results)
    damaged = {key: damage for key, damage in tried.items() if damage}
    return [key for key in tried if key not in damaged], damaged


class _Growing:
    """One table during a refresh."""

    def __init__(self, segments: Segments, reason: str, publishes: bool, must_store: bool) -> None:
        self.table, self.segments, self.reason = TABLES[segments.table], segments, reason
        self.added: list[str] = []
        #: Each fact's rows that are not stored yet.
        self.pending: dict[str, pa.Table] = {}
        self._publishes, self._must_store, self._had = publishes, must_store, segments.keys
        self._is_writable = True
        self._stored_at = time.monotonic()

    def lacks(self, key: str) -> bool:
        return key not in self._had

    def add(self, key: str, rows: pa.Table) -> None:
        self.added.append(key)
        self.pending[key] = rows
        if len(self.pending) >= _PACK_FACTS or time.monotonic() - self._stored_at > _PACK_S:
            self.store()

    def store(self) -> None:
        if self.pending and self._is_writable:
            try:
                rows = pa.concat_tables(self.pending.values())
                self.segments = self.segments.with_rows(list(self.pending), rows)
                self.pending = {}
                if self._publishes:
                    self.segments.publish()
            except WriteFailure:
                if self._must_store:
                    raise
                self._is_writable = False
        self._stored_at = time.monotonic()


def _current(facts: Facts, name: str, run_ids: Collection[str], full: bool) -> tuple[Segments, str]:
    """What can be kept of a table, and the reason for building whatever that lacks."""
    recipe = TABLES[name].recipe()
    empty = Segments(facts.warehouse, name, recipe)
    if full:
        return empty, "asked for"
    try:
        stored = Segments.stored(facts.warehouse, name) or empty
    except Damage:
        return empty, "a damaged manifest"
    if changes := [_CHANGES[part] for part in recipe if stored.recipe.get(part) != recipe[part]]:
        # Other versions may include the oracle's, and then say nothing more.
        return empty, _CHANGES["oracle"] if _CHANGES["oracle"] in changes else " and ".join(changes)
    present = stored.present()
    kind = TABLES[name].kind
    whole = present.without_damaged(present.holding(keys(facts, kind, run_ids)))
    if whole != present:
        return whole, "damaged files"
    return whole, f"new {kind.name}s" if whole == stored else "missing files"
