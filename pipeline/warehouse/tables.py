"""The derived tables: what each depends on, and building the rows that it lacks."""

import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from .. import oracle
from ..catalogue import CATALOGUE
from ..exceptions import SystemFailure
from ..records.identity import content_id
from . import engine, references, statistics, sweep_facts
from .facts import Facts
from .files import Damage
from .run import Run
from .segments import Segments

#: Each table, and how its statistics are split.
TABLES: dict[str, statistics.Split | None] = {"kernel_stats": None, "binade_stats": "binade"}

# Rows are stored after so many runs or seconds, which is the most that a crash can cost.
_PACK_RUNS = 64
_PACK_S = 30
_CHANGES = {"oracle": "a new oracle version", "sql": "changed SQL"}


@dataclass(frozen=True)
class Built:
    table: str
    #: For `references`, the first run of each input set.
    run_ids: list[str]
    reason: str


@dataclass(frozen=True)
class Refreshed:
    tables: dict[str, Segments]
    built: list[Built]
    #: Why some runs' rows could not be built.
    failures: dict[str, str]

    def require_whole(self) -> None:
        if self.failures:
            run_id, reason = next(iter(self.failures.items()))
            raise SystemFailure(
                f"the tables lack {len(self.failures):,} run(s). For {run_id}: {reason} "
                f"`ulpmap verify` names all that is damaged; ingest such a run again, or retire it."
            )


def schema(table: str) -> pa.Schema:
    split = sweep_facts.BINADE if TABLES[table] else []
    names = [("run_id", pa.string()), ("kernel", pa.string())]
    return pa.schema([*names, *split, *sweep_facts.MEASURES, ("coverage", pa.string())])


def refresh(
    facts: Facts,
    run_ids: Collection[str],
    tables: Collection[str] = TABLES,
    *,
    full: bool = False,
    watched: Callable[[list[str]], Iterable[str]] = iter,
) -> Refreshed:
    """Give the tables rows for these runs, or with `full` build them anew.

    A damaged run does not stop the others. `watched` may show the progress through the stale ones.
    """
    growing = [_Growing(*_current(facts, table, full), publishes=not full) for table in tables]
    stale = [run_id for run_id in run_ids if any(table.lacks(run_id) for table in growing)]
    referenced: dict[str, str] = {}
    failures = {}
    for run in filter(None, map(facts.run, watched(stale))):
        try:
            if run.input_set not in referenced and (full or not references.path_for(run).exists()):
                references.build(run)
                referenced[run.input_set] = run.run_id
            rows = [(t, _rows(run, t.segments.table)) for t in growing if t.lacks(run.run_id)]
        except Damage as damage:
            failures[run.run_id] = str(damage)
            continue
        for table, its_rows in rows:
            table.add(run.run_id, its_rows)
    for table in growing:
        table.store()
        if full:  # Until now the old table has served.
            table.segments.publish()
    built = [Built(t.segments.table, t.added, t.reason) for t in growing if t.added]
    if referenced:
        renewed = (t.reason for t in growing if full or _CHANGES["oracle"] in t.reason)
        built.insert(0, Built("references", list(referenced.values()), next(renewed, "new inputs")))
    return Refreshed({t.segments.table: t.segments for t in growing}, built, failures)


class _Growing:
    """One table during a refresh."""

    def __init__(self, segments: Segments, reason: str, publishes: bool) -> None:
        self.segments, self.reason = segments, reason
        self.added: list[str] = []
        self._publishes, self._had = publishes, segments.run_ids
        self._pending: dict[str, pa.Table] = {}
        self._stored_at = time.monotonic()

    def lacks(self, run_id: str) -> bool:
        return run_id not in self._had

    def add(self, run_id: str, rows: pa.Table) -> None:
        self.added.append(run_id)
        self._pending[run_id] = rows
        if len(self._pending) >= _PACK_RUNS or time.monotonic() - self._stored_at > _PACK_S:
            self.store()

    def store(self) -> None:
        if self._pending:
            rows = pa.concat_tables(self._pending.values())
            self.segments = self.segments.with_rows(list(self._pending), rows)
            if self._publishes:
                self.segments.publish()
        self._pending, self._stored_at = {}, time.monotonic()


def float_kernels(run: Run) -> list[str]:
    return [name for name in run.arities if name in CATALOGUE and CATALOGUE[name].is_float]


def _current(facts: Facts, table: str, full: bool) -> tuple[Segments, str]:
    """What can be kept of a table, and the reason for building whatever that lacks."""
    recipe = {"oracle": oracle.VERSION, "sql": _sql_id()}
    empty = Segments(facts.warehouse, table, recipe)
    if full:
        return empty, "asked for"
    try:
        stored = Segments.stored(facts.warehouse, table) or empty
    except Damage:
        return empty, "a damaged manifest"
    if changes := [
        why for name, why in _CHANGES.items() if stored.recipe.get(name) != recipe[name]
    ]:
        return empty, " and ".join(changes)
    present = stored.present()
    return present, "new runs" if present == stored else "missing files"


def _rows(run: Run, table: str) -> pa.Table:
    split = TABLES[table]
    if run.provenance.kind != "device":
        return schema(table).empty_table()
    if run.sweep:
        rows = sweep_facts.ranked(sweep_facts.read(run, "sweep_stats"), by_binade=bool(split))
        rows = rows.filter(pc.is_in(rows["kernel"], pa.array(float_kernels(run), pa.string())))
    else:
        rows = statistics.compute(run, float_kernels(run), split=split)
        rows = rows.append_column("coverage", pa.repeat("sample", len(rows)))
    return rows.add_column(0, "run_id", pa.repeat(run.run_id, len(rows))).cast(schema(table))


def _sql_id() -> str:
    names = (*(f"macros/{name}" for name in engine.MACROS), *statistics.STATEMENTS)
    return content_id([engine.statement(name) for name in names])
