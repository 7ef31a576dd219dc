"""Which refused files and failed captures have not been followed by a run."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta

from ...lanes import Provenance
from ...lanes.times import is_in_future, moment_text
from ...warehouse import Facts
from ...warehouse.failures import KIND, Failure
from ..timelines import SAME_CAPTURE, Capture, Timeline
from .problem import Problem, first_few

_SETTINGS = ("backend", "options", "width", "form", "source")
# A failure may fit several timelines. After this long, a run of any of them closes it for all, so
# that a weekly timeline is not blamed for a nightly file.
_NEXT_ROUND = timedelta(hours=6)


def unresolved(
    facts: Facts, timelines: Sequence[Timeline], accepted: Collection[str]
) -> Iterator[tuple[Failure, Timeline | None]]:
    """Each such failure, newest first, with each timeline that lacks a run because of it.

    A host's failure that fits none of its timelines comes with None.
    """
    by_host: dict[str | None, list[Timeline]] = {}
    for timeline in timelines:
        by_host.setdefault(timeline.host, []).append(timeline)
    retired_at = _last_retirements(facts)
    # Only the last failure of each file counts.
    last = {f.file or f.failure_id: f for f in map(Failure.from_fact, facts.of_kind(KIND))}
    for failure in sorted(last.values(), key=_time, reverse=True):
        host, stated = failure.provenance.host, failure.provenance
        if failure.failure_id in accepted or not (host or stated.device or stated.captured_at):
            continue
        fitting = [timeline for timeline in by_host.get(host, ()) if _fits(failure, timeline)]
        others = [t for t in by_host.get(host, ()) if _may_stand_in(failure, t)]
        if fitting and any(_has_run_after(failure, t, _NEXT_ROUND) for t in fitting):
            continue
        if not fitting and any(_has_run_after(failure, t) for t in others):
            continue
        if failure.file and any(
            a.arrived_at > failure.failed_at for a in facts.arrivals(failure.file)
        ):
            continue
        if not fitting and host and retired_at.get(host, failure.failed_at) <= failure.failed_at:
            yield failure, None
        yield from ((failure, t) for t in fitting if not _has_run_after(failure, t))


def problem(failure: Failure) -> Problem:
    time, reason = _time(failure), failure.reason.partition("\n")[0]
    if failure.file:
        evidence, view = f"its upload of {moment_text(time)} was refused: {reason}", "refusals"
    else:
        kernels = f", of {first_few(failure.kernels)}," if failure.kernels else ""
        job = "sweep" if failure.is_sweep else "capture"
        evidence = f"its {job} of {moment_text(time)}{kernels} failed: {reason}"
        view = "failed_captures"
    command = ["sql", f"FROM {view} WHERE failure_id = $${failure.failure_id}$$"]
    return Problem("failing", time, evidence, command, failure.failure_id)


def _time(failure: Failure) -> datetime:
    return _date(failure) or failure.failed_at


def _date(failure: Failure) -> datetime | None:
    captured_at = failure.provenance.captured_at
    return None if captured_at is None or is_in_future(captured_at) else captured_at


def _fits(failure: Failure, timeline: Timeline) -> bool:
    """Whether the timeline has everything that the failure states."""
    run, stated = timeline.last.run, failure.provenance
    return (
        stated.model in (None, timeline.device)
        and failure.is_sweep in (None, run.sweep is not None)
        and failure.sweep_range in (None, (run.sweep and run.sweep.range) or "")
        and all(
            getattr(stated, name) in (None, getattr(run.provenance, name)) for name in _SETTINGS
        )
        and _has_same_meanings(failure, run.provenance)
    )


def _may_stand_in(failure: Failure, timeline: Timeline) -> bool:
    """Whether a run of this timeline closes a failure that fits none.

    A file's path may spell a device's name in its own way. The user's code, once mended, is
    another variant.
    """
    stated = failure.provenance
    are_both_users = stated.source and timeline.last.run.provenance.source
    return bool(failure.file or (are_both_users and stated.model in (None, timeline.device)))


def _has_same_meanings(failure: Failure, run: Provenance) -> bool:
    """A capture with no dtype was of float32, but a refused file may have had any."""
    stated = failure.provenance
    if failure.file:
        return stated.dtype in (None, run.dtype)
    # A run keeps only the definitions of the kernels that it has lanes of.
    return (
        (stated.dtype, stated.computed_in) == (run.dtype, run.computed_in)
        and {*stated.definitions} >= {*run.definitions}
        and bool(stated.definitions) == bool(run.definitions)
    )


def _has_run_after(failure: Failure, timeline: Timeline, by: timedelta = timedelta(0)) -> bool:
    """Whether each kernel that failed has run since. If they are not known, any will do."""
    groups = [[name] for name in failure.kernels] if failure.each_failed else [failure.kernels]
    latest = (_last_capture_with({*kernels}, timeline) for kernels in groups)
    return all(last is not None and _is_after(failure, last, by) for last in latest)


def _is_after(failure: Failure, last: Capture, by: timedelta) -> bool:
    """The other files of the same round do not count, since a refusal is stored after them."""
    date = _date(failure)
    if date and last.time > date + max(by, SAME_CAPTURE):
        return True
    stored_at = max(time for run in last.runs for time in (run.ingested_at, *run.arrival_times))
    return stored_at > failure.failed_at + by and (date is None or last.time >= date)


def _last_capture_with(failed: set[str], timeline: Timeline) -> Capture | None:
    """Only the runs that have one of the failed kernels count. Others show nothing of them."""
    for capture in reversed(timeline.captures):
        if trying := [
            (time, run)
            for time, run in capture.timed_runs
            if not failed or not failed.isdisjoint(run.arities)
        ]:
            return Capture(trying)
    return None


def _last_retirements(facts: Facts) -> dict[str | None, datetime]:
    """By host. Retiring a host's runs also takes its earlier failures out of `status`."""
    hosts = {run.run_id: run.provenance.host for run in facts.all_runs if run.retired}
    changes = (fact for fact in facts.of_kind("retirement") if fact.body["run_id"] in hosts)
    return {hosts[fact.body["run_id"]]: fact.at for fact in changes}
