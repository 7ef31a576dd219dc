"""Read one file into the staging folder. This runs on a worker, and reads no stored facts."""

import os
import stat
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from .. import corpus
from ..exceptions import InputError
from ..lanes import Provenance
from ..lanes.times import is_in_future
from ..parallel import Size, Task
from ..query.corpus_runs import load
from ..text_files import STANDARD_INPUT, name_of
from ..warehouse import Run, kinds
from ..warehouse.arrival import Arrival
from ..warehouse.files import sha256_of
from ..warehouse.staging import Stage
from ..warehouse.writer import FactWriter
from ..wording import plural
from .incoming_files import recorded_name
from .ingest_options import IngestOptions
from .refusals import RefusedFile

_MAX_SMALL_BYTES = 4 << 20
_MAX_LARGE_BYTES = 128 << 20
_TEXT_SUFFIXES = (".obs", ".csv", ".tsv", ".txt", ".log")
#: Any other file may be compressed, so its size is multiplied by this to estimate the work.
_COMPRESSION_RATIO = 16


@dataclass(frozen=True)
class StagedFile:
    """A file that has been read. Its runs and rejected lines are in the staging folder."""

    #: Its `grew_from`, `superseded` and `repeat` are not filled in yet.
    arrival: Arrival
    runs: list[Run]
    #: If the file is longer than at its last arrival, the hash of as many bytes as it had then.
    prefix_sha256: str | None


class _DatedInFuture(InputError):
    def __init__(self, path: Path, provenance: Provenance) -> None:
        super().__init__(
            f"{name_of(path)}: it is dated {provenance.captured_at:%Y-%m-%d}, which is in the "
            f"future, so it would stay the latest run. Correct the date, and its host's clock."
        )
        self.provenance = provenance


@dataclass(frozen=True)
class IngestTask:
    path: Path
    options: IngestOptions
    stage: Stage
    #: The arrival that the file may have grown from, or whose reading this one corrects.
    previous: Arrival | None

    def read(self) -> StagedFile | RefusedFile:
        """A refusal is returned and not raised, so that the rest of the batch goes on."""
        file, stated = recorded_name(self.path), Provenance()
        try:
            try:
                stated, kernel = self.options.for_path(file)
                read_options = self.options.reading_for(stated)
            except InputError as error:
                raise InputError(f"{name_of(self.path)}: {error}") from None
            return self._read(file, stated, kernel, read_options)
        except InputError as error:
            stated = error.provenance if isinstance(error, _DatedInFuture) else stated
            return RefusedFile(file, str(error), stated, _sha256(self.path))

    def for_workers(self, *, is_remote: bool) -> Task[StagedFile | RefusedFile | None]:
        """The task's result is None if a remote worker cannot see the file that we see."""
        stamp = _size_and_mtime(self.path)
        if is_remote:
            return Task(partial(replace(self, path=self.path.absolute())._read_if_same, stamp))
        if stamp is None:
            return Task(self.read, Size.HUGE)
        weight = 1 if self.path.suffix.lower() in _TEXT_SUFFIXES else _COMPRESSION_RATIO
        return Task(self.read, Size.of(stamp[0] * weight, _MAX_SMALL_BYTES, _MAX_LARGE_BYTES))

    def _read_if_same(self, stamp: tuple[int, int] | None) -> StagedFile | RefusedFile | None:
        """Another machine may have a different file at the same path."""
        is_same = stamp and _size_and_mtime(self.path) == stamp and os.access(self.path, os.R_OK)
        return self.read() if is_same else None

    def _read(
        self, file: str, defaults: Provenance, kernel: str | None, read_options: corpus.ReadOptions
    ) -> StagedFile:
        path, options = self.path, self.options
        with ExitStack() as stack:
            rejects = stack.enter_context(FactWriter(self.stage, kinds.ARRIVAL))
            reading = corpus.Reading(
                path.name,
                kernel=kernel,
                rejects=corpus.Rejects(partial(rejects.write, "rejects")),
                definitions=options.definitions,
                **read_options,
            )
            with corpus.opened(path, self.previous.bytes if self.previous else 0) as content:
                writers = load(content, reading, name_of(path), self.stage, stack, defaults)
                rejected = reading.rejects.count
                if options.strict and rejected:
                    raise InputError(f"--strict refuses it: it has {plural(rejected, 'bad line')}")
            for stated in writers:
                if stated.captured_at and is_in_future(stated.captured_at):
                    raise _DatedInFuture(path, stated)
            runs = [
                writer.finish(provenance, set_aside=rejected, skipped=reading.skipped)
                for provenance, writer in writers.items()
            ]
            arrival = Arrival(
                datetime.now(UTC), file, content.size, content.sha256, options.settings,
                tuple(run.run_id for run in runs), sum(run.lanes for run in runs), rejected,
                reading.skipped.total(), grew_from=None, superseded=(), files={},
            )  # fmt: skip
            files = rejects.place(arrival.arrival_id)
        return StagedFile(replace(arrival, files=files), runs, content.prefix_sha256)


def _sha256(path: Path) -> str | None:
    try:
        return sha256_of(path) if _size_and_mtime(path) else None
    except OSError:
        return None


def _size_and_mtime(path: Path) -> tuple[int, int] | None:
    """None for anything but a regular file."""
    try:
        status = None if path == STANDARD_INPUT else path.stat()
    except OSError:
        return None
    return (status.st_size, status.st_mtime_ns) if status and stat.S_ISREG(status.st_mode) else None
