"""The record of one file's being ingested, and the file of its rejected lines."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any, Self

from ..lanes.identity import content_id
from .files import StoredFile
from .log import Fact
from .run import Run


@dataclass(frozen=True)
class Arrival:
    arrived_at: datetime
    #: The absolute path, or `standard input`.
    file: str
    #: Of the content, once expanded.
    bytes: int
    sha256: str
    #: Names the options that it was read with.
    settings: str
    run_ids: tuple[str, ...]
    lanes: int
    #: Bad lines, and good rows that are not lanes, such as those of another type than float32.
    rejected: int
    skipped: int
    #: The last arrival of the same file, if the file still begins with all that it held then.
    grew_from: str | None
    #: The runs of that part which it retired.
    superseded: tuple[str, ...]
    files: Mapping[str, StoredFile]
    #: How many times this path has given this content and these runs before.
    repeat: int = 0
    #: `skipped` by reason. It is stored only where a run's own fact may not have the same counts.
    skipped_by_reason: Mapping[str, int] = field(default_factory=dict)

    @property
    def arrival_id(self) -> str:
        repeat = [self.repeat] if self.repeat else []
        return content_id(self.file, self.sha256, self.run_ids, *repeat)

    @classmethod
    def from_fact(cls, fact: Fact) -> Self:
        lists = {name: tuple(fact.body[name]) for name in ("run_ids", "superseded")}
        files = {role: StoredFile(**file) for role, file in fact.body["files"].items()}
        values: dict[str, Any] = fact.body | lists | {"files": files}
        return cls(fact.at, **values)

    def to_fact(self) -> Fact:
        body = asdict(self)
        for name in ("repeat", "skipped_by_reason"):  # Without these, format 1 can hold it.
            if not body[name]:
                del body[name]
        return Fact("arrival", self.arrival_id, body.pop("arrived_at"), body)


def as_arrived(run: Run, arrivals: Sequence[Arrival]) -> Run:
    """The run with what its arrivals, oldest first, add to its own fact.

    Its counts of unreadable and skipped lines are those of the last file that gave it.
    """
    if not arrivals:
        return run
    last, skipped = arrivals[-1], run.skipped
    if last.skipped_by_reason or last.skipped != sum(skipped.values()):
        # The first release kept only a total, and skipped rows only for their type.
        total = {"of another type than float32": last.skipped} if last.skipped else {}
        skipped = last.skipped_by_reason or total
    times = arrival_times(run.run_id, arrivals)
    return replace(run, set_aside=last.rejected, skipped=skipped, arrival_times=times)


def arrival_times(run_id: str, arrivals: Sequence[Arrival]) -> tuple[datetime, ...]:
    """Each time that a file brought the run. `sql/history/parts/run_times.sql` is the same.

    A file that has only grown does not bring the run again. The runs of one file are a
    microsecond apart, which keeps them in the file's order.
    """
    ids = {arrival.arrival_id for arrival in arrivals} if len(arrivals) > 1 else set()
    return tuple(
        arrival.arrived_at + timedelta(microseconds=arrival.run_ids.index(run_id))
        for arrival in arrivals
        if arrival.grew_from not in ids
    )
