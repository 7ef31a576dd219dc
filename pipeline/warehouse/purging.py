"""Deleting the data of retired runs.

The fact that a run is purged is published before any file is deleted. So a kill at any step leaves
a whole warehouse, with at worst some unused files that the next purge deletes.
"""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from ..exceptions import SystemFailure
from . import log, references
from .facts import Facts
from .files import Damage, storage_errors
from .run import Run
from .segments import Segments
from .store import Warehouse

Result = TypeVar("Result")


def files_of(facts: Facts, runs: Collection[Run]) -> dict[str, list[Path]]:
    """For each of these runs, the files that nothing else needs once all of them are purged.

    A file that several of them share is listed under the first.
    """
    run_ids = {run.run_id for run in runs}
    staying = [run for run in facts.all_runs if not (run.purged or run.run_id in run_ids)]
    staying_ids, input_sets = {run.run_id for run in staying}, {run.input_set for run in staying}
    # By name, since a merge may have left a second copy of a run's data.
    data = _by_owner(facts.warehouse.data.glob("*.parquet"))
    shared = _by_owner(references.folder(facts.warehouse).parent.glob("*/*.parquet"))
    found = {}
    for run in runs:
        paths = data.pop(run.run_id, [])
        for arrival in facts.arrivals_of(run.run_id):
            if staying_ids.isdisjoint(arrival.run_ids):
                paths += data.pop(arrival.arrival_id, [])
        found[run.run_id] = paths + (
            [] if run.input_set in input_sets else shared.pop(run.input_set, [])
        )
    return found


def mark_as_purged(facts: Facts, run_ids: Iterable[str]) -> None:
    """Publish that these runs are purged. A run that has just been restored is left alone.

    Each manifest takes the name that the run's next retirement or restoration would take. If
    someone restores the run at the same time, only the first of the two is published.
    """
    for retirement in facts.next_retirements(run_ids, retired=True, reason="purged"):
        purge = log.Fact("purge", retirement.body["run_id"], datetime.now(UTC), {})
        log.publish(facts.warehouse, [retirement, purge])


def delete(paths: Iterable[Path]) -> None:
    for path in paths:
        with storage_errors(f"delete {path}"):
            path.unlink(missing_ok=True)


def drop_rows(warehouse: Warehouse, table: str, run_ids: Collection[str]) -> None:
    """Rewrite a derived table without these runs. A damaged table is left for `refresh`."""
    with suppress(Damage):
        stored = Segments.stored(warehouse, table)
        if stored and stored.holding(run_ids):
            stored.without_rows_of(run_ids).compacted().publish()


def read_beside_purges(warehouse: Warehouse, read: Callable[[Facts], Result]) -> Result:
    """Call `read` on the warehouse's facts, and again if it fails as its runs are purged."""
    facts = Facts.of(warehouse)
    while True:
        try:
            return read(facts)
        except SystemFailure:
            before, facts = facts, Facts.of(warehouse, quiet=True)
            if set(before.run_ids()).isdisjoint(facts.keys("purge")):
                raise


def _by_owner(paths: Iterable[Path]) -> dict[str, list[Path]]:
    """A stored file's name begins with the id of its fact or input set."""
    found: dict[str, list[Path]] = {}
    for path in sorted(paths):
        found.setdefault(path.name.partition(".")[0], []).append(path)
    return found
