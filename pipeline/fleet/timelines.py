"""A timeline: the captures of one device model and variant on one host, in order of time."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from ..lanes.times import moment_text
from ..warehouse import Run

log = logging.getLogger(__name__)

#: Dated runs that follow each other within this time are one capture.
SAME_CAPTURE = timedelta(minutes=3)


@dataclass(frozen=True, eq=False)
class Capture:
    """All that a timeline reported at one time.

    That is usually one run. It is several if the results came in parts, or from two like cards.
    """

    #: Each run and its time, oldest first. A run with no date has the time of one of its arrivals.
    timed_runs: list[tuple[datetime, Run]]

    @property
    def time(self) -> datetime:
        return self.timed_runs[-1][0]

    @property
    def runs(self) -> list[Run]:
        return [run for _, run in self.timed_runs]

    @property
    def run(self) -> Run:
        """The last of the runs."""
        return self.timed_runs[-1][1]

    @property
    def driver(self) -> str | None:
        return self.run.provenance.driver_or_name

    def __str__(self) -> str:
        drivers = dict.fromkeys(filter(None, (run.provenance.driver_or_name for run in self.runs)))
        return moment_text(self.time) + (f" (driver {' and '.join(drivers)})" if drivers else "")


@dataclass(frozen=True, eq=False)
class Timeline:
    """The same runs as a `series` in sql/history/parts/appearances.sql."""

    host: str | None
    device: str | None
    variant: str
    captures: list[Capture]

    @property
    def last(self) -> Capture:
        return self.captures[-1]


def timelines_of(runs: Iterable[Run]) -> list[Timeline]:
    """Runs that name no host form their own timelines."""
    found: dict[tuple[str | None, str | None, str], list[tuple[datetime, Run]]] = {}
    for run in without_future_dates(runs):
        key = run.provenance.host, run.provenance.model, run.variant
        found.setdefault(key, []).extend((time, run) for time in run.times)
    return [Timeline(*key, [*_captures(timed_runs)]) for key, timed_runs in found.items()]


def without_future_dates(runs: Iterable[Run]) -> list[Run]:
    """`ingest` refuses such runs, but a host with a wrong clock can still capture one."""
    kept = []
    for run in runs:
        if run.is_dated_in_future:
            message = "run %s is set aside: it is dated %s, which is in the future"
            log.warning(message, run.run_id, moment_text(run.time))
        else:
            kept.append(run)
    return kept


def _captures(timed_runs: list[tuple[datetime, Run]]) -> Iterator[Capture]:
    together: list[tuple[datetime, Run]] = []
    for time, run in sorted(timed_runs, key=lambda r: (r[0], r[1].ingested_at, r[1].run_id)):
        if together and not _belongs_with(together, time, run):
            yield _without_replaced(together)
            together = []
        together.append((time, run))
    yield _without_replaced(together)


def _without_replaced(together: list[tuple[datetime, Run]]) -> Capture:
    runs = [run for _, run in together]
    return Capture([(at, old) for at, old in together if not any(r.replaces(old) for r in runs)])


def _belongs_with(earlier: list[tuple[datetime, Run]], time: datetime, run: Run) -> bool:
    """Many nights' files may arrive at once, so an undated run must also add only new kernels."""
    if time - earlier[-1][0] > SAME_CAPTURE:
        return False
    is_dated = run.provenance.captured_at is not None
    return is_dated or all(run.kernels.keys().isdisjoint(other.kernels) for _, other in earlier)
