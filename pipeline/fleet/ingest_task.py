"""The task of `ingest`: reading one file into data files. It knows nothing of what is stored."""

import os
import stat
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path
from typing import Self, Unpack, cast

from .. import corpus
from ..corpus.names import canonical_name
from ..corpus.streams import STANDARD_INPUT, name_of
from ..exceptions import InputError
from ..lanes import Provenance
from ..lanes.identity import content_id
from ..parallel import Size, Task
from ..query.corpus_runs import load
from ..query.run_names import require_read_options
from ..warehouse import Run
from ..warehouse.arrival import Arrival
from ..warehouse.staging import Stage
from ..warehouse.writer import RejectsWriter
from ..wording import plural
from .incoming_files import PathPattern, parse_labels, recorded_name

_MOST_SMALL_BYTES = 4 << 20
_MOST_LARGE_BYTES = 128 << 20
_PLAIN_SUFFIXES = (".obs", ".csv", ".tsv", ".txt", ".log")
#: How much more work a byte may be in any other file, which may be compressed.
_SHRINKAGE = 16


@dataclass(frozen=True)
class Intake:
    """How files are to be read, and what is to be supplied where they state nothing."""

    supplied: Provenance
    pattern: PathPattern | None
    #: Only the options that are set.
    reading: corpus.ReadOptions
    kernel: str | None
    strict: bool

    @classmethod
    def of(
        cls,
        stated: Mapping[str, str | datetime | None],
        labels: Mapping[str, str] | Iterable[str] = (),
        path_pattern: str | None = None,
        strict: bool = False,
        kernel: str | None = None,
        **reading: Unpack[corpus.ReadOptions],
    ) -> Self:
        if kernel is not None and canonical_name(kernel) is None:
            raise InputError(f"expected a kernel's name; found {kernel!r}")
        require_read_options(reading)
        corpus.Reading(**reading)
        given = cast(corpus.ReadOptions, {name: value for name, value in reading.items() if value})
        texts = {name: None if value is None else str(value) for name, value in stated.items()}
        pattern = None if path_pattern is None else PathPattern.parse(path_pattern)
        return cls(
            Provenance.from_text(texts, parse_labels(labels)), pattern, given, kernel, strict
        )

    @cached_property
    def settings(self) -> str:
        pattern = self.pattern and self.pattern.text
        # The switches are added only if they are on, so that stored arrivals' settings still match.
        values, switches = self.reading.get("values"), sorted(self.reading.keys() - {"values"})
        return content_id(self.supplied.to_json(), pattern, values, self.kernel, *switches)


@dataclass(frozen=True)
class Staged:
    """A file that has been read. The files of its arrival and its runs are on the stage."""

    #: With nothing yet said of what it grew from.
    arrival: Arrival
    runs: list[Run]
    #: The hash of as many bytes as it had at its last arrival, if it now has more.
    prefix_sha256: str | None


@dataclass(frozen=True)
class Delivery:
    """One file to read."""

    path: Path
    intake: Intake
    stage: Stage
    #: The last time that it was ingested in the same way.
    last: Arrival | None

    def read(self) -> Staged | InputError:
        try:
            return self._read()
        except InputError as refusal:
            return refusal

    def task(self, *, is_remote: bool) -> Task[Staged | InputError | None]:
        """Its result is None from a worker that does not see the file as this machine does."""
        look = _look(self.path)
        if is_remote:
            return Task(partial(replace(self, path=self.path.absolute())._read_if_alike, look))
        if look is None:
            return Task(self.read, Size.HUGE)
        weight = 1 if self.path.suffix.lower() in _PLAIN_SUFFIXES else _SHRINKAGE
        return Task(self.read, Size.of(look[0] * weight, _MOST_SMALL_BYTES, _MOST_LARGE_BYTES))

    def _read_if_alike(self, look: tuple[int, int] | None) -> Staged | InputError | None:
        """Another machine may have another file at the same path."""
        is_alike = look and _look(self.path) == look and os.access(self.path, os.R_OK)
        return self.read() if is_alike else None

    def _read(self) -> Staged:
        path, intake, file = self.path, self.intake, recorded_name(self.path)
        with ExitStack() as stack:
            rejects = stack.enter_context(RejectsWriter(self.stage))
            reading = corpus.Reading(
                path.name,
                kernel=intake.kernel,
                rejects=corpus.Rejects(rejects.add),
                **intake.reading,
            )
            with corpus.opened(path, self.last.bytes if self.last else 0) as content:
                supplied = intake.supplied
                if intake.pattern:
                    supplied = intake.pattern.provenance(file).completed_by(supplied)
                writers = load(content, reading, name_of(path), self.stage, stack, supplied)
                rejected = reading.rejects.count
                if intake.strict and rejected:
                    raise InputError(f"refused by --strict, for {plural(rejected, 'bad line')}")
            runs = [
                writer.finish(stated, set_aside=rejected, skipped=reading.skipped)
                for stated, writer in writers.items()
            ]
            arrival = Arrival(
                datetime.now(UTC), file, content.size, content.sha256, intake.settings,
                tuple(run.run_id for run in runs), sum(run.lanes for run in runs), rejected,
                reading.skipped.total(), None, (), {},
            )  # fmt: skip
            files = rejects.finish(arrival.arrival_id)
        return Staged(replace(arrival, files=files), runs, content.prefix_sha256)


def _look(path: Path) -> tuple[int, int] | None:
    """A plain file's size and time."""
    try:
        status = None if path == STANDARD_INPUT else path.stat()
    except OSError:
        return None
    return (status.st_size, status.st_mtime_ns) if status and stat.S_ISREG(status.st_mode) else None
