"""`ingest`: bring corpus files into the warehouse, each whole or not at all."""

import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Literal, Unpack

from .. import corpus
from ..catalogue import CATALOGUE
from ..corpus.streams import STANDARD_INPUT, name_of
from ..exceptions import InputError
from ..fleet import arrivals
from ..fleet.incoming_files import Found, find_files, recorded_name
from ..fleet.ingest_task import Delivery, Intake, Staged
from ..parallel import Workers, workers_at
from ..parallel.progress import watched
from ..query.run_names import Location
from ..warehouse import Facts, Run, Warehouse, index
from ..warehouse.arrival import Arrival
from ..warehouse.staging import Stage, staging
from ..wording import plural

log = logging.getLogger(__name__)

Status = Literal["new", "known", "returned", "retired", "refused"]


@dataclass(frozen=True)
class Ingested:
    """One run of one file, or a file that was refused."""

    file: str
    #: `new`; `known` if the warehouse had the run; `returned` if the run has no date, and has come
    #: back after another of its device; `retired` if it is known and retired; or `refused`.
    status: Status
    run: Run | None = None
    #: The whole file's bad lines, and its good rows that are not lanes.
    rejected: int = 0
    skipped: int = 0
    #: Why it was refused.
    error: str | None = None


def ingest(
    paths: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    *,
    device: str | None = None,
    backend: str | None = None,
    driver: str | None = None,
    host: str | None = None,
    options: str | None = None,
    subnormals: str | None = None,
    device_profile: str | None = None,
    captured_at: str | datetime | None = None,
    labels: Mapping[str, str] | Sequence[str] = (),
    path_pattern: str | None = None,
    kernel: str | None = None,
    strict: bool = False,
    cluster: str | None = None,
    warehouse: Location = None,
    **reading: Unpack[corpus.ReadOptions],
) -> list[Ingested]:
    """Store the runs of files, folders and standard input (`-`).

    A file that cannot be used does not stop the others: it is listed as `refused`.
    With `cluster`, a Dask scheduler's address, its workers read the files.
    """
    stated = {
        "device": device, "backend": backend, "driver": driver, "host": host, "options": options,
        "captured_at": captured_at, "subnormals": subnormals, "device_profile": device_profile,
    }  # fmt: skip
    intake = Intake.of(stated, labels, path_pattern, strict, kernel, **reading)
    target = Warehouse.at(warehouse)
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    if "" in given:
        raise InputError("expected a path; found an empty one")
    found = find_files(map(Path, given), target)
    if found.passed_over:
        log.info(
            "passed over %s: hidden, *.part or not a plain file", plural(found.passed_over, "name")
        )
    if not (found.files or found.unreadable):
        log.warning("there are no files to ingest")
    if cluster is not None:
        _require_plain(found.files)
    with workers_at(cluster, target.root) as workers:
        return ingest_found(found, intake, Facts.of(target), workers)


def ingest_found(found: Found, intake: Intake, facts: Facts, workers: Workers) -> list[Ingested]:
    """Files are read side by side, but stored in their order, each in the light of those before."""
    results = [_refused(folder, reason) for folder, reason in found.unreadable.items()]
    paths: dict[str, Path] = {}
    for path in found.files:
        paths.setdefault(recorded_name(path), path)
    with staging(facts.warehouse, is_remote=workers.is_remote) as stage:
        deliveries = [Delivery(p, intake, stage, _last(p, intake, facts)) for p in paths.values()]
        tasks = (delivery.task(is_remote=workers.is_remote) for delivery in deliveries)
        with closing(workers.results(tasks)) as outcomes:
            for delivery in watched(deliveries, "ingesting"):
                staged = next(outcomes) or _read_here(delivery)
                if isinstance(staged, InputError):
                    results.append(_refused(delivery.path, str(staged)))
                else:
                    results += _store(delivery, staged, facts)
    if any(result.run for result in results):
        index.take_note(facts.warehouse)
    return results


def _require_plain(paths: list[Path]) -> None:
    for path in paths:
        if path == STANDARD_INPUT or path.is_fifo():
            raise InputError(
                f"a cluster's workers cannot read {name_of(path)}, which is a stream: save it to a "
                f"file that they can see, or leave out --cluster"
            )


def _last(path: Path, intake: Intake, facts: Facts) -> Arrival | None:
    earlier = [a for a in facts.arrivals(recorded_name(path)) if a.settings == intake.settings]
    return earlier[-1] if earlier and path != STANDARD_INPUT else None


def _read_here(delivery: Delivery) -> Staged | InputError:
    staged = delivery.read()
    if isinstance(staged, Staged):
        log.warning(
            "%s was read on this machine: a worker cannot see it, or it has just changed",
            name_of(delivery.path),
        )
    return staged


def _refused(path: Path, reason: str) -> Ingested:
    log.error("%s", reason)
    return Ingested(recorded_name(path), "refused", error=reason)


def _store(delivery: Delivery, staged: Staged, facts: Facts) -> list[Ingested]:
    stage, recorded = delivery.stage, arrivals.recorded(staged.arrival, facts)
    arrival = recorded or arrivals.new(staged, delivery.last, facts)
    for name in facts.repair({arrival.arrival_id, *arrival.run_ids}):
        log.warning("%s has been put back", facts.warehouse.log / name)
    stored_at = arrivals.lost_time(arrival, facts)
    runs = [_placed(run, stage, facts, stored_at) for run in staged.runs]
    new = [run for run in runs if not facts.has_run(run.run_id)]
    if unknown := {name for run in new for name in run.arities if name not in CATALOGUE}:
        log.warning(
            "%s has kernels with no reference: %s",
            name_of(delivery.path),
            ", ".join(sorted(unknown)[:10]),
        )
    files = stage.renamed(staged.arrival.files, arrival.arrival_id)
    if recorded:
        stage.mend(recorded.files, files)
    else:
        arrivals.publish(replace(arrival, files=stage.take(files)), new, facts, stored_at)
    results = []
    for before in runs:
        run = before if before in new else facts.run(before.run_id) or before
        status = "new" if before in new else _status_of_known(before, run, facts)
        results.append(Ingested(arrival.file, status, run, arrival.rejected, arrival.skipped))
    return results


def _placed(run: Run, stage: Stage, facts: Facts, stored_at: datetime | None) -> Run:
    stored = facts.run(run.run_id)
    if stored is None:
        taken = stage.take_run(run, facts.warehouse)
        return replace(taken, ingested_at=stored_at) if stored_at else taken
    stage.mend(stored.files, run.files)
    return stored


def _status_of_known(before: Run, after: Run, facts: Facts) -> Status:
    """From a stored run as it was before its file was ingested, and as it is now."""

    def came_between(other: Run) -> bool:
        ours, theirs = after.provenance, other.provenance
        is_alike = (ours.backend, ours.model) == (theirs.backend, theirs.model)
        return is_alike and any(before.time < time < after.time for time in other.times)

    if after.retired:
        return "retired"
    if after.time == before.time:
        return "known"
    others = filter(None, map(facts.run, reversed(facts.run_ids())))
    return "returned" if any(map(came_between, others)) else "known"
