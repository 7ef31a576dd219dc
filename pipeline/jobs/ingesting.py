"""`ingest`: bring corpus files into the warehouse, each whole or not at all."""

import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from .. import formats
from ..catalogue import CATALOGUE
from ..exceptions import InputError
from ..formats.streams import STANDARD_INPUT, name_of
from ..tasks import Workers, workers_at
from ..warehouse import Facts, Run, Warehouse
from ..warehouse.arrival import Arrival
from .intake import Delivery, Intake, Staged
from .notes import plural
from .origins import Found, find_files, recorded_name
from .progress import watched
from .resolving import Location
from .staging import Stage, staging

log = logging.getLogger(__name__)

Status = Literal["new", "known", "retired", "refused"]


@dataclass(frozen=True)
class Ingested:
    """One run of one file, or a file that was refused."""

    file: str
    #: `new`; `known` if the warehouse had the run; `retired` if it is that too; or `refused`.
    status: Status
    run: Run | None = None
    #: The whole file's bad lines, and its rows of another type than float32.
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
    captured_at: str | datetime | None = None,
    labels: Mapping[str, str] | Sequence[str] = (),
    path_pattern: str | None = None,
    values: formats.Notation | None = None,
    kernel: str | None = None,
    strict: bool = False,
    cluster: str | None = None,
    warehouse: Location = None,
) -> list[Ingested]:
    """Store the runs of files, folders and standard input (`-`).

    A file that cannot be used does not stop the others: it is listed as `refused`.
    With `cluster`, a Dask scheduler's address, its workers read the files.
    """
    stated = {
        "device": device, "backend": backend, "driver": driver, "host": host, "options": options,
        "captured_at": captured_at,
    }  # fmt: skip
    intake = Intake.of(stated, labels, path_pattern, values, strict, kernel)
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
        Facts.of(facts.warehouse)  # Once in the index, a manifest cannot be lost unnoticed.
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
    stage, last, arrival = delivery.stage, delivery.last, staged.arrival
    runs = [_placed(run, stage, facts) for run in staged.runs]
    new = [run for run in runs if not facts.has_run(run.run_id)]
    if last and staged.prefix_sha256 == last.sha256:
        outgrown = _outgrown(last, arrival.run_ids, facts)
        arrival = replace(arrival, grew_from=last.arrival_id, superseded=outgrown)
    if unknown := {name for run in new for name in run.arities if name not in CATALOGUE}:
        log.warning(
            "%s has kernels with no reference: %s",
            name_of(delivery.path),
            ", ".join(sorted(unknown)[:10]),
        )
    if recorded := facts.arrival(arrival.arrival_id):
        stage.mend(recorded.files, arrival.files)
    else:
        files = stage.take(arrival.files)
        _publish(replace(arrival, arrived_at=datetime.now(UTC), files=files), new, facts)
    return [
        Ingested(arrival.file, _status(run, new), run, arrival.rejected, arrival.skipped)
        for run in runs
    ]


def _placed(run: Run, stage: Stage, facts: Facts) -> Run:
    stored = facts.run(run.run_id)
    if stored is None:
        return stage.take_run(run, facts.warehouse)
    stage.mend(stored.files, run.files)
    return stored


def _status(run: Run, new: list[Run]) -> Status:
    return "retired" if run.retired else "new" if run in new else "known"


def _outgrown(part: Arrival, run_ids: tuple[str, ...], facts: Facts) -> tuple[str, ...]:
    """The earlier part's runs, less any that a file still stands by or a person has ruled on."""

    def has_grown(arrival: Arrival) -> bool:
        later = facts.arrivals(arrival.file)
        return arrival == part or any(each.grew_from == arrival.arrival_id for each in later)

    gone = [run_id for run_id in part.run_ids if run_id not in run_ids]
    for run_id in filter(facts.is_retired, gone):
        log.warning(
            "an earlier part of %s, run %s, is retired, but what it has grown to is not",
            part.file,
            run_id,
        )
    unruled = (run_id for run_id in gone if not facts.retirements(run_id))
    return tuple(run_id for run_id in unruled if all(map(has_grown, facts.arrivals(run_id))))


def _publish(arrival: Arrival, runs: list[Run], facts: Facts) -> None:
    reason = f"superseded: {arrival.file} has grown"
    retirements = [facts.retirement(run_id, True, reason) for run_id in arrival.superseded]
    facts.publish([arrival.to_fact(), *(run.to_fact() for run in runs), *retirements])
    for run_id in arrival.superseded:
        log.info("%s has grown, so its earlier part, run %s, is retired", arrival.file, run_id)
