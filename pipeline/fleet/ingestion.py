"""Read files in parallel, and store each one in the warehouse whole or not at all."""

import logging
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from ..exceptions import InputError
from ..lanes import Provenance
from ..parallel import Workers
from ..parallel.progress import with_progress
from ..text_files import name_of
from ..warehouse import Facts, Run, index
from ..warehouse.staging import Stage, staging
from ..wording import plural
from . import arrivals, refusals
from .incoming_files import FileListing, recorded_name
from .ingest_options import IngestOptions
from .ingest_task import IngestTask, StagedFile
from .refusals import RefusedFile

log = logging.getLogger(__name__)

Status = Literal["new", "known", "returned", "retired", "purged", "refused"]


@dataclass(frozen=True)
class Ingested:
    """One run of one file, or a file that was refused."""

    file: str
    #: A run that was already stored is `known`, unless it is `retired` or `purged`, or it has no
    #: date and has `returned` after another run of its device.
    status: Status
    run: Run | None = None
    #: Counted over the whole file: its bad lines, and its valid rows that were not read as lanes.
    rejected: int = 0
    skipped: int = 0
    #: Why the file was refused.
    error: str | None = None


def ingest_files(
    listing: FileListing, options: IngestOptions, facts: Facts, workers: Workers
) -> list[Ingested]:
    """The files are stored in the listing's order, whichever of them is read first."""
    outcomes: list[Ingested | RefusedFile] = [
        RefusedFile(recorded_name(path), reason, Provenance())
        for path, reason in listing.refused.items()
    ]
    with staging(facts.warehouse, is_remote=workers.is_remote) as stage:
        tasks = [
            IngestTask(path, options, stage, arrivals.previous(name, options, facts))
            for name, path in listing.files.items()
        ]
        submitted = (task.for_workers(is_remote=workers.is_remote) for task in tasks)
        with closing(workers.results(submitted)) as read:
            for task in with_progress(tasks, "ingesting"):
                staged = next(read) or _read_locally(task)
                outcomes += (
                    [staged] if isinstance(staged, RefusedFile) else _store(task, staged, facts)
                )
    # Refusals are stored last, so that `status` does not take this batch's runs for later ones.
    results = [
        result
        for each in outcomes
        for result in ([each] if isinstance(each, Ingested) else _refuse(each, options, facts))
    ]
    if results and facts.warehouse.exists():
        index.update(facts.warehouse)
    return results


def require_none_refused(results: list[Ingested]) -> None:
    if refused := sum(result.status == "refused" for result in results):
        files = len({result.file for result in results})
        rest = "; the rest are stored" if refused < files else ""
        raise InputError(f"refused {refused:,} of {plural(files, 'file')}{rest}")


def _read_locally(task: IngestTask) -> StagedFile | RefusedFile:
    staged = task.read()
    if isinstance(staged, StagedFile):
        message = "%s was read on this machine: a worker cannot see it, or it has just changed"
        log.warning(message, name_of(task.path))
    return staged


def _refuse(refused: RefusedFile, options: IngestOptions, facts: Facts) -> list[Ingested]:
    """An inbox reports a file only in the round that first meets it.

    A plain `ingest` always reports it, and stores the refusal only if it is a host's upload.
    """
    is_upload = refused.provenance.host and refused.sha256
    if options.is_inbox or (is_upload and facts.warehouse.exists()):
        is_news = refusals.record(refused, facts)
        if options.is_inbox and not is_news:
            return []
    log.error("%s", refused.reason)
    return [Ingested(refused.file, "refused", error=refused.reason)]


def _store(task: IngestTask, staged: StagedFile, facts: Facts) -> list[Ingested]:
    if task.options.is_inbox and (purged := arrivals.purged_before(staged, task.previous, facts)):
        return [Ingested(staged.arrival.file, "purged", run) for run in purged]
    stage, duplicate = task.stage, arrivals.duplicate_of(staged.arrival, facts)
    arrival = duplicate or arrivals.new(staged, task.previous, facts)
    for name in facts.repair({arrival.arrival_id, *arrival.run_ids}):
        log.warning("%s has been put back", facts.warehouse.log / name)
    stored_at = arrivals.original_time(arrival, facts)
    runs = [_move_or_repair(run, stage, facts, stored_at) for run in staged.runs]
    new = [run for run in runs if not facts.has_run(run.run_id)]
    if unknown := {name for run in new for name in run.arities if name not in run.known_kernels}:
        names = ", ".join(sorted(unknown)[:10])
        log.warning("%s has kernels with no reference: %s", name_of(task.path), names)
    files = stage.renamed(staged.arrival.files, arrival.arrival_id)
    if all(map(facts.is_purged, arrival.run_ids)):
        files = {}
    if duplicate:
        stage.replace_damaged(duplicate.files, files)
    else:
        arrivals.publish(replace(arrival, files=stage.move_in(files)), new, facts, stored_at)
    results = []
    for before in runs:
        run = before if before in new else facts.run(before.run_id) or before
        status = "new" if before in new else _status_of_known(before, run, facts)
        status = "purged" if facts.is_purged(run.run_id) else status
        results.append(Ingested(arrival.file, status, run, arrival.rejected, arrival.skipped))
    return results


def _move_or_repair(run: Run, stage: Stage, facts: Facts, stored_at: datetime | None) -> Run:
    """Move a new run's files into the warehouse, or replace a stored run's damaged files."""
    stored = facts.run(run.run_id)
    if facts.is_purged(run.run_id):  # Its files stay in the stage, and are deleted with it.
        return stored or replace(
            run, root=facts.warehouse.root, files={}, retired=True, purged=True
        )
    if stored is None:
        moved = stage.move_run_in(run, facts.warehouse)
        return replace(moved, ingested_at=stored_at) if stored_at else moved
    stage.replace_damaged(stored.files, run.files)
    return stored


def _status_of_known(before: Run, after: Run, facts: Facts) -> Status:
    """`before` and `after` are one stored run, before and after this file was ingested."""

    def came_between(other: Run) -> bool:
        ours, theirs = after.provenance, other.provenance
        is_same_device = (ours.backend, ours.model) == (theirs.backend, theirs.model)
        return is_same_device and any(before.time < time < after.time for time in other.times)

    if after.retired:
        return "retired"
    if after.time == before.time:
        return "known"
    others = filter(None, map(facts.run, reversed(facts.run_ids())))
    return "returned" if any(map(came_between, others)) else "known"
