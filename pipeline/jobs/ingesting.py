"""`ingest`: bring corpus files into the warehouse, each whole or not at all."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, Self

from .. import formats
from ..catalogue import CATALOGUE
from ..exceptions import InputError
from ..formats.names import canonical_name
from ..formats.streams import STANDARD_INPUT, name_of
from ..records import Provenance
from ..records.identity import content_id
from ..warehouse import Facts, Run, RunWriter, Warehouse
from ..warehouse.arrival import Arrival
from ..warehouse.writer import RejectsWriter
from .loading import load
from .notes import plural
from .origins import Found, PathPattern, find_files, parse_labels, recorded_name
from .progress import watched
from .resolving import Location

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


@dataclass(frozen=True)
class Intake:
    """How files are to be read, and what is to be supplied where they state nothing."""

    supplied: Provenance
    pattern: PathPattern | None
    values: formats.Notation | None
    kernel: str | None
    strict: bool

    @classmethod
    def of(
        cls,
        stated: Mapping[str, str | datetime | None],
        labels: Mapping[str, str] | Iterable[str] = (),
        path_pattern: str | None = None,
        values: formats.Notation | None = None,
        strict: bool = False,
        kernel: str | None = None,
    ) -> Self:
        if kernel is not None and canonical_name(kernel) is None:
            raise InputError(f"expected a kernel's name; found {kernel!r}")
        formats.Reading(values=values)
        texts = {name: None if value is None else str(value) for name, value in stated.items()}
        pattern = None if path_pattern is None else PathPattern.parse(path_pattern)
        return cls(
            Provenance.from_text(texts, parse_labels(labels)), pattern, values, kernel, strict
        )

    @property
    def settings(self) -> str:
        pattern = self.pattern and self.pattern.text
        return content_id(self.supplied.to_json(), pattern, self.values, self.kernel)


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
    warehouse: Location = None,
) -> list[Ingested]:
    """Store the runs of files, folders and standard input (`-`).

    A file that cannot be used does not stop the others: it is listed as `refused`.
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
    return ingest_found(found, intake, Facts.of(target))


def ingest_found(found: Found, intake: Intake, facts: Facts) -> list[Ingested]:
    results = [_refused(folder, reason) for folder, reason in found.unreadable.items()]
    for path in watched(found.files, "ingesting"):
        try:
            results += _ingest_file(path, intake, facts)
        except InputError as error:
            results.append(_refused(path, str(error)))
    if any(result.run for result in results):
        Facts.of(facts.warehouse)  # Once in the index, a manifest cannot be lost unnoticed.
    return results


def _refused(path: Path, reason: str) -> Ingested:
    log.error("%s", reason)
    return Ingested(recorded_name(path), "refused", error=reason)


def _ingest_file(path: Path, intake: Intake, facts: Facts) -> list[Ingested]:
    file = recorded_name(path)
    earlier = [a for a in facts.arrivals(file) if a.settings == intake.settings]
    last = earlier[-1] if earlier and path != STANDARD_INPUT else None
    with ExitStack() as stack:
        rejects = stack.enter_context(RejectsWriter(facts.warehouse))
        reading = formats.Reading(
            path.name, intake.values, intake.kernel, formats.Rejects(rejects.add)
        )
        with formats.opened(path, last.bytes if last else 0) as content:
            supplied = intake.supplied
            if intake.pattern:
                supplied = intake.pattern.provenance(file).completed_by(supplied)
            writers = load(content, reading, name_of(path), facts.warehouse, stack, supplied)
            if intake.strict and reading.rejects.count:
                raise InputError(
                    f"refused by --strict, for {plural(reading.rejects.count, 'bad line')}"
                )

        known = {p: facts.run(writer.run_id(p)) for p, writer in writers.items()}
        runs = [_placed(writers[p], p, run, reading.rejects.count) for p, run in known.items()]
        run_ids = tuple(run.run_id for run in runs)
        grew_from, outgrown = None, tuple[str, ...]()
        if last and content.prefix_sha256 == last.sha256:
            grew_from, outgrown = last.arrival_id, _outgrown(last, run_ids, facts)
        arrival = Arrival(
            datetime.now(UTC), file, content.size, content.sha256, intake.settings, run_ids,
            sum(run.lanes for run in runs), reading.rejects.count, reading.skipped.total(),
            grew_from, outgrown, {},
        )  # fmt: skip
        new = [run for run, stored in zip(runs, known.values(), strict=True) if stored is None]
        if unknown := {name for run in new for name in run.arities if name not in CATALOGUE}:
            log.warning(
                "%s has kernels with no reference: %s",
                name_of(path),
                ", ".join(sorted(unknown)[:10]),
            )
        if recorded := facts.arrival(arrival.arrival_id):
            rejects.mend(recorded)
        else:
            _publish(replace(arrival, files=rejects.finish(arrival.arrival_id)), new, facts)
    return [
        Ingested(file, _status(run, new), run, arrival.rejected, arrival.skipped) for run in runs
    ]


def _placed(writer: RunWriter, provenance: Provenance, stored: Run | None, set_aside: int) -> Run:
    if stored is None:
        return writer.finish(provenance, set_aside=set_aside)
    writer.mend(stored)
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
