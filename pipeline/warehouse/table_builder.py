"""Building the references, and the rows of derived tables, that are missing or stale."""

import functools
import time
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import pyarrow as pa

from .. import oracle
from ..exceptions import SystemFailure
from ..lanes import Signature
from ..lanes.identity import content_id
from ..parallel import LOCAL, Size, Task, Workers
from ..parallel.progress import with_progress
from . import engine, integrity, kinds, references
from .facts import Facts
from .files import Damage, WriteFailure
from .run import Run
from .segments import Segments
from .tables import Table

# Rows are stored after this many facts or seconds, so a crash loses no more work than that.
_STORE_AFTER_FACTS = 64
_STORE_AFTER_S = 30
# The most lanes in a run whose task counts as small, and as large.
_TASK_SIZES = (1 << 17, 1 << 21)
_NEW_ORACLE = "a new oracle version"
_CHANGED_KERNELS = "changed kernels"

#: A fact's kind and key.
FactName = tuple[str, str]


@dataclass(frozen=True)
class Built:
    table: str
    #: The facts' keys, which are run ids for most tables. For `references`, one run an input set.
    run_ids: list[str]
    reason: str


@dataclass(frozen=True)
class Refreshed:
    tables: dict[str, Segments]
    built: list[Built]
    #: The facts whose rows were missing or stale in some table.
    stale: list[FactName]
    #: The reason for each fact whose rows could not be built.
    failures: dict[FactName, str]
    #: For each table, the rows that were built but could not be stored.
    unstored: dict[str, pa.Table]

    def require_whole(self) -> None:
        if self.failures:
            (kind, key), reason = next(iter(self.failures.items()))
            count = sum(failed == kind for failed, _ in self.failures)
            advice = (
                "if that is a run's own file, ingest it again or retire the run"
                if kind == kinds.RUN.name
                else "put the file back, or delete its manifest and run `ulpmap refresh --full`"
            )
            raise SystemFailure(
                f"the tables lack {count:,} {kind}(s). For {key}: {reason} "
                f"`ulpmap verify` lists every damaged file; {advice}."
            )


def wanted_keys(facts: Facts, kind: kinds.Kind, run_ids: Collection[str]) -> Collection[str]:
    """The facts that a table must cover: the given runs, or every fact of any other kind."""
    return run_ids if kind.name == kinds.RUN.name else facts.keys(kind.name)


def refresh(
    facts: Facts,
    run_ids: Collection[str],
    tables: Collection[Table],
    *,
    full: bool = False,
    must_store: bool = True,
    workers: Workers = LOCAL,
) -> Refreshed:
    """Build the rows that are missing or stale, or with `full` all rows.

    A damaged fact does not stop the others. Workers compute the rows, and this process stores them.
    Without `must_store`, rows that cannot be written to the warehouse are kept in memory.
    """
    needs_runs = any(table.kind is kinds.RUN for table in tables)
    runs = facts.files(kinds.RUN.name, run_ids) if needs_runs else []
    kernels = {run.key: run.kernels for run in runs}
    updates = [_TableUpdate(facts, table, kernels, full, must_store) for table in tables]
    stale: dict[FactName, list[_TableUpdate]] = {}
    for update in updates:
        for key in update.missing:
            stale.setdefault((update.table.kind.name, key), []).append(update)
    judged = [key for (_, key), some in stale.items() if any(u.table.uses_references for u in some)]
    lacking = judged if full else _without_references(facts, judged)
    referenced, damaged = _build_references(facts, lacking, must_store, workers)
    failures = {(kinds.RUN.name, key): str(damage) for key, damage in damaged.items()}
    readable = [(name, some) for name, some in stale.items() if name not in failures]
    tasks = (_rows_task(facts, name, [u.table for u in some], workers) for name, some in readable)
    with closing(workers.results(tasks)) as results:
        for (kind, key), some in with_progress(readable, "refreshing"):
            rows = next(results)
            if isinstance(rows, Damage):
                failures[kind, key] = str(rows)
                continue
            for update, its_rows in zip(some, rows, strict=True):
                update.add(key, its_rows)
    for update in updates:
        update.store()
        if full:  # Readers have used the old table until now.
            update.segments.publish()
    built = [Built(u.table.name, u.added, u.reason) for u in updates if u.added]
    if referenced:
        causes = [c for u in updates for c in (_NEW_ORACLE, _CHANGED_KERNELS) if c in u.reason]
        reason = "asked for" if full else next(iter(causes), "new inputs")
        built.insert(0, Built("references", referenced, reason))
    stored = {u.table.name: u.segments for u in updates}
    unstored = {u.table.name: pa.concat_tables(u.pending.values()) for u in updates if u.pending}
    return Refreshed(stored, built, list(stale), failures, unstored)


def build_missing_references(facts: Facts, run_ids: Collection[str], workers: Workers) -> list[str]:
    """Build references that were deleted while no table was stale. Returns one run for each."""
    lacking = _without_references(facts, run_ids)
    referenced, damaged = _build_references(facts, lacking, True, workers)
    if damaged:
        raise next(iter(damaged.values()))
    return referenced


def repair_references(facts: Facts, run_ids: Collection[str]) -> set[str]:
    """Check these runs' reference files, and build those that are damaged or missing.

    Returns the runs whose references could not be built or stored.
    """
    names = references.file_names(facts, run_ids)
    damaged = integrity.damaged(facts.warehouse, dict.fromkeys(names.values()))
    lacking = [run_id for run_id, name in names.items() if name in damaged]
    referenced, _ = _build_references(facts, lacking, False, LOCAL)
    built = {names[run_id] for run_id in referenced}
    return {run_id for run_id in lacking if names[run_id] not in built}


def _without_references(facts: Facts, run_ids: Collection[str]) -> list[str]:
    names = references.file_names(facts, run_ids) if run_ids else {}
    stored = {name for name in set(names.values()) if (facts.warehouse.root / name).exists()}
    return [run_id for run_id, name in names.items() if name not in stored]


def _build_references(
    facts: Facts, run_ids: Collection[str], must_store: bool, workers: Workers
) -> tuple[list[str], dict[str, Damage]]:
    """Build one file for each input set. Returns the runs that were read, and the damaged runs."""
    by_input_set: dict[str, list[Run]] = {}
    for run in filter(None, map(facts.run, run_ids)):
        root = run.root.absolute() if workers.is_remote else run.root
        by_input_set.setdefault(run.input_set, []).append(replace(run, root=root))
    if not by_input_set:
        return [], {}
    tasks = [
        Task(functools.partial(_build_from_first_readable, runs, must_store), _size(runs[0]))
        for runs in by_input_set.values()
    ]
    tried: dict[str, Damage | None] = {}
    with closing(workers.results(tasks)) as results:
        for _ in with_progress(tasks, "computing references"):
            tried |= next(results)
    damaged = {key: damage for key, damage in tried.items() if damage}
    return [key for key in tried if key not in damaged], damaged


def _build_from_first_readable(runs: Sequence[Run], must_store: bool) -> dict[str, Damage | None]:
    tried: dict[str, Damage | None] = {}
    for run in runs:
        try:
            references.build(run)
        except Damage as damage:
            tried[run.run_id] = damage
        except WriteFailure:
            if must_store:
                raise
            break
        else:
            return tried | {run.run_id: None}
    return tried


def _rows_task(
    facts: Facts, name: FactName, tables: Sequence[Table], workers: Workers
) -> Task[list[pa.Table] | Damage]:
    """The task carries only the one fact that it needs, so it stays small in a large warehouse."""
    kind, key = name
    alone = facts.only(key, absolute=workers.is_remote)
    run = alone.run(key) if kind == kinds.RUN.name else None
    return Task(functools.partial(_rows, alone, key, tables), _size(run) if run else Size.LARGE)


def _rows(facts: Facts, key: str, tables: Sequence[Table]) -> list[pa.Table] | Damage:
    try:
        return [table.keyed_rows(facts, key) for table in tables]
    except Damage as damage:
        return damage


def _size(run: Run) -> Size:
    return Size.of(run.lanes, *_TASK_SIZES)


class _TableUpdate:
    """One table during a refresh: which stored rows are kept, and which are added.

    Stored rows depend on the table's recipe, which all facts share, and on their own run's
    version, which covers only the kernels in that run.
    """

    def __init__(
        self,
        facts: Facts,
        table: Table,
        kernels: dict[str, tuple[Signature, ...]],
        full: bool,
        must_store: bool,
    ) -> None:
        self.table = table
        self._kernel_causes = [
            *([_CHANGED_KERNELS] if table.uses_references else []),
            *(f"changed {what}" for what in table.kernel_versions),
        ]
        self._kernel_versions = [versions() for versions in table.kernel_versions.values()]
        version_of = functools.cache(self._version)
        keys = wanted_keys(facts, table.kind, kernels)
        self._versions = {key: version_of(kernels.get(key, ())) for key in keys}
        empty = Segments(facts.warehouse, table.name, self._recipe())
        self.segments, self.reason = (empty, "asked for") if full else self._reusable(empty)
        kept = self.segments.versions
        self.missing = [key for key in keys if key not in kept]
        self.added: list[str] = []
        #: The rows that are not stored yet, by their fact's key.
        self.pending: dict[str, pa.Table] = {}
        self._full, self._must_store, self._is_writable = full, must_store, True
        self._stored_at = time.monotonic()

    def add(self, key: str, rows: pa.Table) -> None:
        self.added.append(key)
        self.pending[key] = rows
        is_overdue = time.monotonic() - self._stored_at > _STORE_AFTER_S
        if is_overdue or len(self.pending) >= _STORE_AFTER_FACTS:
            self.store()

    def store(self) -> None:
        if self.pending and self._is_writable:
            try:
                versions = {key: self._versions[key] for key in self.pending}
                rows = pa.concat_tables(self.pending.values())
                self.segments, self.pending = self.segments.with_rows(versions, rows), {}
                if not self._full:
                    self.segments.publish()
            except WriteFailure:
                if self._must_store:
                    raise
                self._is_writable = False
        self._stored_at = time.monotonic()

    def _recipe(self) -> dict[str, object]:
        recipe = {what: version() for what, version in self.table.versions.items()}
        if self.table.statements:
            recipe["SQL"] = content_id(engine.code_of(self.table.statements))
        return recipe | {"oracle": oracle.VERSION} if self.table.uses_references else recipe

    def _version(self, kernels: tuple[Signature, ...]) -> str:
        """An id for each of `_kernel_causes`, with spaces between."""
        ids = [references.kernels_id(kernels)] if self.table.uses_references else []
        for versions in self._kernel_versions:
            ids.append(content_id([versions.get(kernel.name) for kernel in kernels]))
        return " ".join(ids)

    def _reusable(self, empty: Segments) -> tuple[Segments, str]:
        """The stored rows that are still valid, and the reason why any others must be built."""
        try:
            stored = Segments.stored(empty.warehouse, empty.table) or empty
        except Damage:
            return empty, "a damaged manifest"
        if stored.recipe != empty.recipe:
            changed = [what for what, now in empty.recipe.items() if stored.recipe.get(what) != now]
            if "oracle" in changed:  # Other versions may include the oracle's, and add no news.
                return empty, _NEW_ORACLE
            return empty, " and ".join(f"changed {what}" for what in changed or ["code"])
        present = stored.present()
        whole = present.without_damaged(present.holding(self._versions))
        old = {key: v for key, v in whole.versions.items() if self._versions.get(key, v) != v}
        if old:
            changes = {(version, self._versions[key]) for key, version in old.items()}
            causes = [
                cause
                for place, cause in enumerate(self._kernel_causes)
                if any(now.split()[place] not in before for before, now in changes)
            ]
            return whole.without_rows_of(old), " and ".join(causes or [_CHANGED_KERNELS])
        if whole != present:
            return whole, "damaged files"
        return whole, f"new {self.table.kind.name}s" if whole == stored else "missing files"
