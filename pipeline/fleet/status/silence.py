"""Whether a timeline has gone quiet."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median_low

from ...lanes.times import duration_text, moment_text
from ..timelines import Timeline
from .problem import Problem

# The usual interval is the median of this many of the latest gaps between runs.
_RECENT_GAPS = 20
# Runs that are closer than this are one report, as when a night's files are ingested one by one.
_SHORTEST_GAP = timedelta(minutes=10)
# Hosts start at different hours, so another's run may be this early and still be of the next round.
_MOST_EARLY = timedelta(hours=6)


class Silence:
    def __init__(
        self, timelines: Sequence[Timeline], now: datetime, limit: timedelta | None
    ) -> None:
        self._now, self._limit = now, limit
        self._usual = {timeline: _usual_interval(timeline) for timeline in timelines}
        newest = {_source(t): t.last.time for t in sorted(timelines, key=lambda t: t.last.time)}
        #: The two that reported last. At least one of them is not any given source.
        self._newest = sorted(newest.items(), key=lambda item: item[1])[-2:]
        # A host that has reported only once is expected as often as the others.
        if known := {t: usual for t, usual in self._usual.items() if usual}:
            regular_hosts, typical = {t.host for t in known}, median_low(known.values())
            self._usual |= {t: typical for t in timelines if t.host and t.host not in regular_hosts}

    def problems(self, timeline: Timeline) -> Iterator[Problem]:
        last, usual = timeline.last.time, self._usual[timeline]
        others = max(
            (time for source, time in self._newest if source != _source(timeline)), default=last
        )
        command = ["runs", *([f"--host={timeline.host}"] if timeline.host else [])]
        evidence = f"no run since {moment_text(last)}"
        if self._limit is not None and self._now - last > self._limit:
            evidence += f", which is over {duration_text(self._limit)} ago"
            yield Problem("silent", last + self._limit, evidence, command)
        elif usual and self._has_missed(last + usual, usual, others):
            evidence += (
                f"; one is usual every {duration_text(usual)}, and others have reported up "
                f"to {moment_text(others)}"
            )
            yield Problem("silent", last + usual, evidence, command)

    def _has_missed(self, due: datetime, usual: timedelta, others: datetime) -> bool:
        """Others must have made this round, and the run must be late by a tenth."""
        return others >= due - min(usual / 4, _MOST_EARLY) and self._now >= due + usual / 10


def _source(timeline: Timeline) -> tuple[str | None, str | None]:
    """Another device in the same host is as good a witness as another host."""
    return timeline.host, timeline.device


def _usual_interval(timeline: Timeline) -> timedelta | None:
    gaps = (later.time - earlier.time for earlier, later in pairwise(timeline.captures))
    recent = [gap for gap in gaps if gap >= _SHORTEST_GAP][-_RECENT_GAPS:]
    return median_low(recent) if recent else None
