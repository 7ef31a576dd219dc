"""An inbox is a folder that other programs fill. Each round ingests its new and changed files."""

import json
import logging
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from ..exceptions import InputError
from ..lanes.times import parse_duration
from ..parallel import Workers
from ..query.run_names import Location
from ..warehouse import Facts
from ..warehouse.files import publishing
from ..wording import plural
from .incoming_files import find_files
from .ingest_options import IngestOptions
from .ingestion import Ingested, ingest_files

log = logging.getLogger(__name__)

_DEFAULT_SETTLE_S = 60


@dataclass(frozen=True)
class Inbox:
    folder: Path
    #: A file that has changed within this time may still be being written, so it has to wait.
    settle_s: float
    options: IngestOptions

    @classmethod
    def parse(
        cls, folder: Location, settle: str | float | None, options: IngestOptions
    ) -> Self | None:
        """None if no folder is given."""
        if folder is not None:
            settle_s = _DEFAULT_SETTLE_S if settle is None else parse_duration(settle)
            return cls(Path(folder), settle_s, replace(options, is_inbox=True))
        if settle is not None or options != IngestOptions.parse():
            raise InputError("--settle and the options for reading files need --inbox")
        return None

    def ingest(self, facts: Facts, workers: Workers) -> list[Ingested]:
        if not self.folder.is_dir():
            raise InputError(f"expected the inbox {self.folder} to be a folder")
        listing = find_files([self.folder], facts.warehouse)
        # For each file, the cache holds a stamp that changes with the file or the options,
        # and then the file's run ids. If the cache is lost, the files are simply read again.
        cache_path = facts.warehouse.derived / "inbox.json"
        cache, stamps, unsettled = _load(cache_path), dict[str, str](), 0
        settings = self.options.settings + (self.options.reading.get("encoding") or "")
        for name, path in listing.files.items():
            try:
                status = path.stat()
            except OSError:  # Reading the file will report the error.
                stamps[name] = ""
                continue
            stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {settings}"
            cached_stamp, *run_ids = cache.get(name, [""])
            if stamp == cached_stamp and all(map(facts.has_run, run_ids)):
                continue
            if abs(time.time() - status.st_mtime) < self.settle_s:
                unsettled += 1
            else:
                stamps[name] = stamp
        if unsettled:
            message = "left for the next round: %s that changed in the last %g s"
            log.info(message, plural(unsettled, "file"), self.settle_s)

        ready = replace(listing, files={name: listing.files[name] for name in stamps})
        results = ingest_files(ready, self.options, facts, workers)
        stored: dict[str, list[str]] = {}
        for result in results:
            if result.run:  # A refused file is tried in every round, in case the cause has gone.
                stored.setdefault(result.file, [stamps[result.file]]).append(result.run.run_id)
        if stored:
            with publishing(cache_path) as draft:
                draft.write_text(json.dumps(cache | stored))
        return results


def _load(cache_path: Path) -> dict[str, list[str]]:
    with suppress(OSError, ValueError, TypeError, AttributeError):
        stored = json.loads(cache_path.read_bytes())
        return {file: [str(stamp), *map(str, ids)] for file, (stamp, *ids) in stored.items()}
    return {}
