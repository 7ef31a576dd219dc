"""Keeping the derived tables fresh: building the rows that each lacks."""

import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

import pyarrow as pa

from ..exceptions import SystemFailure
from . import kinds, references
from .derivations import TABLES
from .facts import Facts
from .files import Damage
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

    def require_whole(self) -> None:
        if self.failures:
            (kind, key), reason = next(iter(self.failures.items()))
            count = sum(failed == kind for failed, _ in self.failures)
            cure = (
                "ingest such a run again, or retire it"
                if kind == kinds.RUN.name
                else "put the file back, or delete its manifest and run `ulpmap refresh --full`"
            )
            raise SystemFailure(
                f"the tables lack {count:,} {kind}(s). For {key}: {reason} "
                f"`ulpmap verify` names all that is damaged; {cure}."
            )


def keys(facts: Facts, kind: kinds.Kind, run_ids: Collection[str]) -> Collection[str]:
    """The facts that a table must have: these runs, or all of another kind."""
    return run_ids if kind is kinds.RUN else facts.keys(kind.name)


def refresh(
    facts: Facts,
    run_ids: Collection[str],
    tables: Collection[str],
    *,
    full: bool = False,
    watched: Callable[[list[Name]], Iterable[Name]] = iter,
) -> Refreshed:
    """Give the tables the rows that they lack, or with `full` build them anew.

    A damaged fact does not stop the others. `watched` may show the progress through the stale ones.
    """
    growing = [_Growing(*_current(facts, name, full), publishes=not full) for name in tables]
    stale: dict[Name, list[_Growing]] = {}
    for each in growing:
        for key in keys(facts, each.table.kind, run_ids):
            if each.lacks(key):
                stale.setdefault((each.table.kind.name, key), []).append(each)
    referenced: dict[str, str] = {}
    failures = {}
    for kind, key in watched(list(stale)):
        try:
            run = facts.run(key) if kind == kinds.RUN.name else None
            is_new = run and run.input_set not in referenced
            if run and is_new and (full or not references.path_for(run).exists()):
                references.build(run)
                referenced[run.input_set] = key
            rows = [(each, each.table.keyed_rows(facts, key)) for each in stale[kind, key]]
        except Damage as damage:
            failures[kind, key] = str(damage)
            continue
        for each, its_rows in rows:
            each.add(key, its_rows)
    for each in growing:
        each.store()
        if full:  # Until now the old table has served.
            each.segments.publish()
    built = [Built(t.segments.table, t.added, t.reason) for t in growing if t.added]
    if referenced:
        renewed = (t.reason for t in growing if full or _CHANGES["oracle"] in t.reason)
        built.insert(0, Built("references", list(referenced.values()), next(renewed, "new inputs")))
    return Refreshed({t.segments.table: t.segments for t in growing}, built, list(stale), failures)


class _Growing:
    """One table during a refresh."""

    def __init__(self, segments: Segments, reason: str, publishes: bool) -> None:
        self.table, self.segments, self.reason = TABLES[segments.table], segments, reason
        self.added: list[str] = []
        self._publishes, self._had = publishes, segments.keys
        self._pending: dict[str, pa.Table] = {}
        self._stored_at = time.monotonic()

    def lacks(self, key: str) -> bool:
        return key not in self._had

    def add(self, key: str, rows: pa.Table) -> None:
        self.added.append(key)
        self._pending[key] = rows
        if len(self._pending) >= _PACK_FACTS or time.monotonic() - self._stored_at > _PACK_S:
            self.store()

    def store(self) -> None:
        if self._pending:
            rows = pa.concat_tables(self._pending.values())
            self.segments = self.segments.with_rows(list(self._pending), rows)
            if self._publishes:
                self.segments.publish()
        self._pending, self._stored_at = {}, time.monotonic()


def _current(facts: Facts, name: str, full: bool) -> tuple[Segments, str]:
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
        return empty, " and ".join(changes)
    present = stored.present()
    return present, f"new {TABLES[name].kind.name}s" if present == stored else "missing files"
