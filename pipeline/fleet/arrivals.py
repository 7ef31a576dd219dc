"""What a file's arrival means, in the light of those before it.

The same file may have been sent twice, or have grown, or have brought back what an earlier one did.
"""

import itertools
import logging
from dataclasses import replace
from datetime import UTC, datetime

from ..corpus.streams import STANDARD_INPUT, name_of
from ..warehouse import Facts, Run
from ..warehouse.arrival import Arrival
from ..warehouse.log import name_for
from .ingest_task import Staged

log = logging.getLogger(__name__)

# These begin the reasons of the retirements that `ingest` makes, as opposed to a person.
_SUPERSEDED = "superseded: "
_BROUGHT_BACK = "arrived again: "


def recorded(read: Arrival, facts: Facts) -> Arrival | None:
    """The arrival that already records this file, if the same file has just been sent again."""
    last = _unchanged_since(read, facts)
    return last if last and (last.rejected, last.skipped) == (read.rejected, read.skipped) else None


def new(staged: Staged, last: Arrival | None, facts: Facts) -> Arrival:
    """The arrival to record. `last` is the file's last one with the same settings."""
    read = staged.arrival
    earlier = facts.arrivals(read.file)
    repeat = sum((each.sha256, each.run_ids) == (read.sha256, read.run_ids) for each in earlier)
    arrival = replace(read, repeat=repeat)
    if any(map(facts.has_run, read.run_ids)):
        arrival = replace(arrival, skipped_by_reason=staged.runs[0].skipped)
    if same := _unchanged_since(read, facts):  # Only its counts differ, as after an upgrade.
        return replace(arrival, grew_from=same.arrival_id)
    if last and staged.prefix_sha256 == last.sha256:
        outgrown = _outgrown(last, read.run_ids, facts)
        return replace(arrival, grew_from=last.arrival_id, superseded=outgrown)
    return arrival


def lost_time(arrival: Arrival, facts: Facts) -> datetime | None:
    """If this arrival's manifest is damaged, the time at which its data files were stored.

    An old file that is ingested to mend its manifest must not become the latest.
    """
    if not facts.lost or name_for(arrival.to_fact()) not in facts.lost:
        return None
    orphans = (run_id for run_id in arrival.run_ids if not facts.has_run(run_id))
    paths = (path for run_id in orphans for path in facts.warehouse.data.glob(f"{run_id}.*"))
    return min((datetime.fromtimestamp(path.stat().st_mtime, UTC) for path in paths), default=None)


def publish(arrival: Arrival, runs: list[Run], facts: Facts, at: datetime | None) -> None:
    """Store the arrival with its new runs, and with whatever it retires or restores."""
    arrival = replace(arrival, arrived_at=at or datetime.now(UTC))
    retiring = f"{_SUPERSEDED}{arrival.file} has grown"
    changes = [facts.retirement(run_id, True, retiring) for run_id in arrival.superseded]
    changes += [
        facts.retirement(run_id, False, _BROUGHT_BACK + arrival.file)
        for run_id in arrival.run_ids
        if facts.is_retired(run_id) and not _is_ruled_on(run_id, facts)
    ]
    facts.publish([arrival.to_fact(), *(run.to_fact() for run in runs), *changes])
    for run_id in arrival.superseded:
        log.info("%s has grown, so its earlier part, run %s, is retired", arrival.file, run_id)


def _unchanged_since(read: Arrival, facts: Facts) -> Arrival | None:
    """The last arrival of these runs from this path, unless it has held other content since."""
    earlier = facts.arrivals(read.file)
    if read.file == name_of(
        STANDARD_INPUT
    ):  # It has no path, so only the very last arrival counts.
        earlier = [each for each in earlier[-1:] if each.arrival_id == facts.keys("arrival")[-1]]
    unchanged = itertools.takewhile(lambda each: each.sha256 == read.sha256, reversed(earlier))
    return next((each for each in unchanged if each.run_ids == read.run_ids), None)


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
    active = (run_id for run_id in gone if not facts.is_retired(run_id))
    unruled = (run_id for run_id in active if not _is_ruled_on(run_id, facts))
    return tuple(run_id for run_id in unruled if all(map(has_grown, facts.arrivals(run_id))))


def _is_ruled_on(run_id: str, facts: Facts) -> bool:
    """Whether a person has retired or restored the run."""
    reasons = (change.body["reason"] or "" for change in facts.retirements(run_id))
    return not all(reason.startswith((_SUPERSEDED, _BROUGHT_BACK)) for reason in reasons)
