"""Decide how to record a file's arrival, given the earlier arrivals from the same path.

The file may be the same one sent twice, may have grown, may now be read in another way, or may
repeat the runs of an earlier file.
"""

import itertools
import logging
from dataclasses import replace
from datetime import UTC, datetime

from ..text_files import STANDARD_INPUT, name_of
from ..warehouse import Facts, Run
from ..warehouse.arrival import Arrival
from ..warehouse.log import Fact, name_for
from .ingest_options import IngestOptions
from .ingest_task import StagedFile

log = logging.getLogger(__name__)

# When `ingest` retires or restores a run, the stored reason starts with one of these.
# Any other reason means that a user did it.
_SUPERSEDED = "superseded: "
_ARRIVED_AGAIN = "arrived again: "


def previous(file: str, options: IngestOptions, facts: Facts) -> Arrival | None:
    """The file's last arrival, if a new one could supersede it."""
    earlier = [
        a for a in facts.arrivals(file) if options.corrects or a.settings == options.settings
    ]
    # An arrival that gave only purged runs has replaced nothing, so an earlier one still stands.
    standing = [a for a in earlier if not all(map(facts.is_retired, a.run_ids))]
    if (
        standing
        and all(map(facts.is_purged, earlier[-1].run_ids))
        and standing[-1].sha256 == earlier[-1].sha256
    ):
        earlier = standing
    return earlier[-1] if earlier and file != name_of(STANDARD_INPUT) else None


def purged_before(staged: StagedFile, previous: Arrival | None, facts: Facts) -> list[Run]:
    """The runs that the file gave last time, if it is unchanged and all of them have been purged.

    Under other options it would give runs with new ids, and so bring the purged lanes back.
    """
    if previous is None or previous.sha256 != staged.arrival.sha256:
        return []
    runs = [*filter(None, map(facts.run, previous.run_ids))]
    retired_by_user = all(run.purged and not _was_superseded(run.run_id, facts) for run in runs)
    return runs if retired_by_user else []


def duplicate_of(incoming: Arrival, facts: Facts) -> Arrival | None:
    """The stored arrival that already records this file, if the same file was sent twice."""
    same = _with_same_content(incoming, facts)
    counts = (incoming.rejected, incoming.skipped)
    return same if same and (same.rejected, same.skipped) == counts else None


def new(staged: StagedFile, previous: Arrival | None, facts: Facts) -> Arrival:
    """Complete the arrival of a file that is not a duplicate."""
    incoming = staged.arrival
    content = (incoming.sha256, incoming.run_ids)
    repeat = sum((each.sha256, each.run_ids) == content for each in facts.arrivals(incoming.file))
    arrival = replace(incoming, repeat=repeat)
    if any(map(facts.has_run, incoming.run_ids)):
        arrival = replace(arrival, skipped_by_reason=staged.runs[0].skipped)
    if same := _with_same_content(incoming, facts):  # Only the counts differ, as after an upgrade.
        return replace(arrival, grew_from=same.arrival_id)
    # Runs that are purged cannot take the place of others, or the file would have none left.
    is_usable = not all(map(facts.is_purged, incoming.run_ids))
    if previous and is_usable and previous.sha256 in (staged.prefix_sha256, incoming.sha256):
        superseded = _superseded_runs(previous, incoming.run_ids, facts)
        return replace(arrival, grew_from=previous.arrival_id, superseded=superseded)
    return arrival


def original_time(arrival: Arrival, facts: Facts) -> datetime | None:
    """If this arrival's manifest is damaged, the time at which its data files were first stored.

    An old file that is ingested again to repair its manifest must not become `latest`.
    """
    if not facts.lost or name_for(arrival.to_fact()) not in facts.lost:
        return None
    orphans = (run_id for run_id in arrival.run_ids if not facts.has_run(run_id))
    paths = (path for run_id in orphans for path in facts.warehouse.data.glob(f"{run_id}.*"))
    return min((datetime.fromtimestamp(path.stat().st_mtime, UTC) for path in paths), default=None)


def publish(arrival: Arrival, new_runs: list[Run], facts: Facts, at: datetime | None) -> None:
    """Store the arrival, its new runs, and the retirements and restorations that it causes."""
    arrival = replace(arrival, arrived_at=at or datetime.now(UTC))
    is_reread = any(each.sha256 == arrival.sha256 for each in facts.arrivals(arrival.file)[-1:])
    cause = f"{arrival.file} {'is now read in another way' if is_reread else 'has grown'}"
    returning = [
        run_id
        for run_id in arrival.run_ids
        if facts.is_retired(run_id)
        and not (facts.is_purged(run_id) or _user_has_decided(run_id, facts))
    ]
    changes: list[Fact] = []
    if arrival.superseded or returning:
        changes += facts.next_retirements(
            arrival.superseded, retired=True, reason=_SUPERSEDED + cause
        )
        changes += facts.next_retirements(
            returning, retired=False, reason=_ARRIVED_AGAIN + arrival.file
        )
    facts.publish([arrival.to_fact(), *(run.to_fact() for run in new_runs), *changes])
    for run_id in arrival.superseded:
        log.info("%s, so its earlier run %s is retired", cause, run_id)


def _with_same_content(incoming: Arrival, facts: Facts) -> Arrival | None:
    """The last arrival of the same runs from this path, unless the content has changed since."""
    earlier = facts.arrivals(incoming.file)
    if incoming.file == name_of(STANDARD_INPUT):
        # Standard input has no path, so only the warehouse's very last arrival can be the same.
        earlier = [each for each in earlier[-1:] if each.arrival_id == facts.keys("arrival")[-1]]
    unchanged = itertools.takewhile(lambda each: each.sha256 == incoming.sha256, reversed(earlier))
    replaced = {each.grew_from for each in earlier}
    same = (each for each in unchanged if each.run_ids == incoming.run_ids)
    return next((each for each in same if each.arrival_id not in replaced), None)


def _superseded_runs(previous: Arrival, run_ids: tuple[str, ...], facts: Facts) -> tuple[str, ...]:
    """The runs of `previous` to retire, now that its file gives `run_ids` instead.

    A run is kept if a user has restored it, or if another file still gives it.
    """

    def is_replaced(arrival: Arrival) -> bool:
        later = facts.arrivals(arrival.file)
        return arrival == previous or any(each.grew_from == arrival.arrival_id for each in later)

    superseded = []
    for run_id in (run_id for run_id in previous.run_ids if run_id not in run_ids):
        if facts.is_retired(run_id):
            message = "%s gave run %s before, which is retired, but its new run is not"
            log.warning(message, previous.file, run_id)
        elif not _user_has_decided(run_id, facts) and all(map(is_replaced, facts.arrivals(run_id))):
            superseded.append(run_id)
    return tuple(superseded)


def _user_has_decided(run_id: str, facts: Facts) -> bool:
    """Whether a user has retired or restored the run. `ingest` never overrides that."""
    reasons = (change.body["reason"] or "" for change in facts.retirements(run_id))
    return not all(reason.startswith((_SUPERSEDED, _ARRIVED_AGAIN)) for reason in reasons)


def _was_superseded(run_id: str, facts: Facts) -> bool:
    return any(
        (change.body["reason"] or "").startswith(_SUPERSEDED)
        for change in facts.retirements(run_id)[-2:]
    )
