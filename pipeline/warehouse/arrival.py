"""An arrival: the record that one file was ingested, and which runs it gave."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any, Self

from ..lanes.identity import content_id
from ..text_files import STANDARD_INPUT, name_of
from .files import StoredFile
from .log import Fact
from .run import Run


@dataclass(frozen=True)
class Arrival:
    arrived_at: datetime
    #: The absolute path, or `standard input`.
    file: str
    #: The size and hash are of the content after decompression.
    bytes: int
    sha256: str
    #: An id of the options that the file was read with.
    settings: str
    run_ids: tuple[str, ...]
    lanes: int
    #: The number of unreadable lines.
    rejected: int
    #: The number of readable rows that are not lanes, such as rows of float64.
    skipped: int
    #: The previous arrival of the same file, if the file is the same or has only been appended to.
    grew_from: str | None
    #: The runs of that arrival which this one retired.
    superseded: tuple[str, ...]
    files: Mapping[str, StoredFile]
    #: How many times this path has given this content and these runs before.
    repeat: int = 0
    #: `skipped`, split by reason. Stored only if the run's own fact may have other counts.
    skipped_by_reason: Mapping[str, int] = field(default_factory=dict)

    @property
    def arrival_id(self) -> str:
        repeat = [self.repeat] if self.repeat else []
        return content_id(self.file, self.sha256, self.run_ids, *repeat)

    @classmethod
    def from_fact(cls, fact: Fact) -> Self:
        lists = {name: tuple(fact.body[name]) for name in ("run_ids", "superseded")}
        values: dict[str, Any] = fact.body | lists | {"files": fact.files}
        return cls(fact.at, **values)

    def to_fact(self) -> Fact:
        body = asdict(self)
        for name in ("repeat", "skipped_by_reason"):  # Format 1 lacks these fields.
            if not body[name]:
                del body[name]
        return Fact("arrival", self.arrival_id, body.pop("arrived_at"), body)


def as_arrived(run: Run, arrivals: Sequence[Arrival]) -> Run:
    """Add to a run what its arrivals say. They must be sorted oldest first.

    The counts of unreadable and skipped lines come from the last file that gave the run.
    """
    if not arrivals:
        return run
    last, skipped = arrivals[-1], run.skipped
    if last.skipped_by_reason or last.skipped != sum(skipped.values()):
        # The first release kept only a total, and skipped rows only for their type.
        total = {"of another type than float32": last.skipped} if last.skipped else {}
        skipped = last.skipped_by_reason or total
    times = arrival_times(run.run_id, arrivals)
    file = None if last.file == name_of(STANDARD_INPUT) else (last.file, last.arrived_at)
    return replace(
        run, set_aside=last.rejected, skipped=skipped, arrival_times=times, last_file=file
    )


def arrival_times(run_id: str, arrivals: Sequence[Arrival]) -> tuple[datetime, ...]:
    """Each time that a file gave the run. sql/history/parts/run_times.sql computes the same.

    A file that has only grown does not count again. The runs of one file are put a microsecond
    apart, which keeps them in the file's order.
    """
    ids = {arrival.arrival_id for arrival in arrivals} if len(arrivals) > 1 else set()
    return tuple(
        arrival.arrived_at + timedelta(microseconds=arrival.run_ids.index(run_id))
        for arrival in arrivals
        if arrival.grew_from not in ids
    )
