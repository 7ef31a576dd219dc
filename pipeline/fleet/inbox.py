"""A folder that other programs fill: taking the files that are finished, and not yet taken."""

import json
import logging
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ..commands.ingest import Ingested, ingest_found
from ..exceptions import InputError
from ..lanes.times import parse_duration
from ..parallel import Workers
from ..query.run_names import Location
from ..warehouse import Facts
from ..warehouse.files import publishing
from ..wording import plural
from .incoming_files import find_files, recorded_name
from .ingest_task import Intake

log = logging.getLogger(__name__)


_DEFAULT_SETTLE_S = 60


@dataclass(frozen=True)
class Inbox:
    folder: Path
    #: A file that has changed more recently may still be being written.
    settle_s: float
    intake: Intake


def inbox_of(folder: Location, settle: str | float | None, intake: Intake) -> Inbox | None:
    if folder is not None:
        settle_s = _DEFAULT_SETTLE_S if settle is None else parse_duration(settle)
        return Inbox(Path(folder), settle_s, intake)
    if settle is not None or intake != Intake.of({}):
        raise InputError("the options for ingesting files go with --inbox")
    return None


def collect(inbox: Inbox, facts: Facts, workers: Workers) -> list[Ingested]:
    folder, settle_s, intake = inbox.folder, inbox.settle_s, inbox.intake
    if not folder.is_dir():
        raise InputError(f"expected the inbox {folder} to be a folder")
    found = find_files([folder], facts.warehouse)
    # A cache of how each file looked when it was taken. Without it, files are only read again.
    cache = facts.warehouse.derived / "inbox.json"
    taken = _load(cache)
    ready: dict[str, tuple[Path, str]] = {}
    unsettled = 0
    for path in found.files:
        try:
            status = path.stat()
        except OSError:
            ready[recorded_name(path)] = path, ""
            continue
        look = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {intake.settings}"
        was, *run_ids = taken.get(recorded_name(path), [""])
        if was == look and all(map(facts.has_run, run_ids)):
            continue
        if abs(time.time() - status.st_mtime) < settle_s:
            unsettled += 1
        else:
            ready[recorded_name(path)] = path, look
    if unsettled:
        log.info(
            "left for the next round: %s that changed in the last %g s",
            plural(unsettled, "file"),
            settle_s,
        )

    results = ingest_found(
        replace(found, files=[path for path, _ in ready.values()]), intake, facts, workers
    )
    fresh: dict[str, list[str]] = {}
    for result in results:
        if result.run:
            fresh.setdefault(result.file, [ready[result.file][1]]).append(result.run.run_id)
    if fresh:
        with publishing(cache) as draft:
            draft.write_text(json.dumps(taken | fresh))
    return results


def _load(cache: Path) -> dict[str, list[str]]:
    with suppress(OSError, ValueError, TypeError, AttributeError):
        stored = json.loads(cache.read_bytes())
        return {file: [str(look), *map(str, ids)] for file, (look, *ids) in stored.items()}
    return {}
