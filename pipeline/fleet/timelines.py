"""A timeline: the runs of one device model and variant on one host, in order of time."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from ..lanes.times import moment_text
from ..warehouse import Run

log = logging.getLogger(__name__)


class Appearance(NamedTuple):
    """A run at one time. A run with no date appears each time that it arrives."""

    time: datetime
    run: Run

    def __str__(self) -> str:
        driver = self.run.provenance.driver_or_name
        return moment_text(self.time) + (f" (driver {driver})" if driver else "")


@dataclass(frozen=True, eq=False)
class Timeline:
    """The same runs as a `series` in sql/history/parts/appearances.sql."""

    host: str | None
    device: str | None
    variant: str
    appearances: list[Appearance]

    @property
    def last(self) -> Appearance:
        return self.appearances[-1]

    @property
    def latest_by_kernel(self) -> dict[str, Run]:
        """Runs with one time are one capture, as when each kernel has a file of its own."""
        found: dict[str, Run] = {}
        for time, run in reversed(self.appearances):
            if time < self.last.time:
                break
            found = dict.fromkeys([*run.arities, *run.failures], run) | found
        return found

    @property
    def latest_runs(self) -> list[Run]:
        return list({run.run_id: run for run in self.latest_by_kernel.values()}.values())


def timelines_of(runs: Iterable[Run]) -> list[Timeline]:
    """Runs that name no host form their own timelines."""
    found: dict[tuple[str | None, str | None, str], list[Appearance]] = {}
    for run in without_future_dates(runs):
        key = run.provenance.host, run.provenance.model, run.variant
        found.setdefault(key, []).extend(Appearance(time, run) for time in run.times)
    return [
        Timeline(*key, sorted(each, key=lambda a: (a.time, a.run.ingested_at, a.run.run_id)))
        for key, each in found.items()
    ]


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
