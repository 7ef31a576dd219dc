"""Building the references, and the rows of derived tables, that are missing or stale."""

import functools
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import pyarrow as pa

from ..exceptions import SystemFailure
from ..parallel import LOCAL, Size, Task, Workers
from ..parallel.progress import with_progress
from . import integrity, kinds, references, run_batches
from .facts import Facts
from .files import Damage, WriteFailure
from .run import Run, checked
from .segments import Segments
from .table_update import CHANGED_KERNELS, NEW_ORACLE, FactName, TableUpdate
from .tables import Batch, Table
from .twins import Plan, Twins

# The most lanes in a task that counts as small, and as large.
_TASK_SIZES = (1 << 17, run_batches.MOST_LANES)

# This many large tasks fit in memory at once.
_THREADS = 2

#: For each batch: its keys, and either each table's rows or the damage that stopped it.
_Computed = list[tuple[Sequence[str], list[pa.Table] | Damage]]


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
    A run with the same lanes as another gets a copy of that run's rows.
    Without `must_store`, rows that cannot be written to the warehouse are kept in memory.
    """
    needs_runs = any(table.kind is kinds.RUN for table in tables)
    runs = facts.files(kinds.RUN.name, run_ids) if needs_runs else []
    kernels = {run.key: run.kernels for run in runs}
    updates = [TableUpdate(facts, table, kernels, full, must_store) for table in tables]
    stale: dict[FactName, list[TableUpdate]] = {}
    for update in updates:
        for key in update.missing:
            stale.setdefault((update.table.kind.name, key), []).append(update)
    judged = [key for (_, key), some in stale.items() if any(u.table.uses_references for u in some)]
    lacking = judged if full else _without_references(facts, judged)
    referenced, damaged = _build_references(facts, lacking, must_store, workers)
    failures = {(kinds.RUN.name, key): str(damage) for key, damage in damaged.items()}
    twins = Twins(facts)
    while True:  # A second round has work only if a damaged run's twin must take its place.
        plans = {update: update.plan(twins, failures) for update in updates}
        if not any(plan.computed or plan.copied for plan in plans.values()):
            break
        failures |= _compute(facts, twins, plans, workers)
        failures |= _copy(twins, plans, failures)
    for update in updates:
        update.store()
        if full:  # Readers have used the old table until now.
            update.segments.publish()
    built = [Built(u.table.name, added, u.reason) for u in updates if (added := u.added())]
    if referenced:
        causes = [c for u in updates for c in (NEW_ORACLE, CHANGED_KERNELS) if c in u.reason]
        reason = "asked for" if full else next(iter(causes), "new inputs")
        built.insert(0, Built("references", referenced, reason))
    stored = {u.table.name: u.segments for u in updates}
    unstored = {u.table.name: pa.concat_tables(u.pending) for u in updates if u.pending}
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
        Task(functools.partial(_build_from_first_readable, runs, must_store), _size(runs[:1]))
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


def _compute(
    facts: Facts, twins: Twins, plans: Mapping[TableUpdate, Plan], workers: Workers
) -> dict[FactName, str]:
    """Compute rows, in batches of facts that the same tables need. Returns the damaged facts."""
    needs: dict[FactName, list[TableUpdate]] = {}
    for update, plan in plans.items():
        for key in plan.computed:
            needs.setdefault((update.table.kind.name, key), []).append(update)
    alike: dict[tuple[TableUpdate, ...], list[str]] = {}
    for (_, key), needing in needs.items():
        alike.setdefault(tuple(needing), []).append(key)
    jobs = [
        (some, *batch)
        for some, keys in alike.items()
        for batch in _batches(some[0].table.kind, keys, twins)
    ]
    # A task carries only the facts that it needs, so it stays small in a large warehouse.
    only = functools.partial(facts.only, absolute=workers.is_remote)
    tasks = (
        Task(functools.partial(_rows, only(keys), keys, [u.table for u in some]), size)
        for some, keys, size in jobs
    )
    failures = {}
    with closing(workers.results(tasks)) as results:
        for some, *_ in with_progress(jobs, "refreshing"):
            for keys, rows in next(results):
                if isinstance(rows, Damage):
                    failures[some[0].table.kind.name, keys[0]] = str(rows)
                    continue
                for update, its_rows in zip(some, rows, strict=True):
                    update.add(keys, its_rows)
    return failures


def _batches(kind: kinds.Kind, keys: list[str], twins: Twins) -> Iterator[tuple[list[str], Size]]:
    if kind is not kinds.RUN:
        yield from (([key], Size.LARGE) for key in keys)
        return
    for runs in run_batches.split([*filter(None, map(twins.run, keys))], _THREADS):
        yield [run.run_id for run in runs], _size(runs)


def _rows(facts: Facts, keys: Sequence[str], tables: Sequence[Table]) -> _Computed:
    """A batch that meets damage is halved, until each damaged fact is alone."""
    try:
        batch = Batch(facts, keys)
        return [(keys, [table.keyed(keys, table.rows(batch)) for table in tables])]
    except Damage as damage:
        if len(keys) == 1:
            return [(keys, damage)]
    middle = len(keys) // 2
    return _rows(facts, keys[:middle], tables) + _rows(facts, keys[middle:], tables)


def _copy(
    twins: Twins, plans: Mapping[TableUpdate, Plan], failed: Collection[FactName]
) -> dict[FactName, str]:
    """Give runs their twins' rows. Returns the runs whose own lanes are damaged, which get none."""
    copied = (key for plan in plans.values() for key in plan.copied)
    failures = {}
    for run in filter(None, map(twins.run, dict.fromkeys(copied))):
        try:
            checked(run)
        except Damage as damage:
            failures[kinds.RUN.name, run.run_id] = str(damage)
    lost = {key for kind, key in (*failed, *failures) if kind == kinds.RUN.name}
    for update, plan in plans.items():
        update.copy({key: twin for key, twin in plan.copied.items() if key not in lost})
    return failures


def _size(runs: Sequence[Run]) -> Size:
    return Size.of(sum(run.lanes for run in runs), *_TASK_SIZES)
