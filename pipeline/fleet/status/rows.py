"""The rows of `status`: each timeline that the filters choose, with all of its problems."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from ...analysis.check import many_runs
from ...analysis.check.run_check import Check, Criteria
from ...analysis.completeness import NOT_KEPT
from ...query.run_filters import RunFilters
from ...warehouse import Facts, Run
from ...warehouse.failures import KIND as FAILURE
from ...warehouse.tables import Schema
from ...wording import plural
from ..timelines import Capture, Timeline, timelines_of
from . import missing_runs, regressions
from .acceptances import Acceptances
from .comparisons import Comparisons
from .peers import Peers
from .problem import STATES, Problem, first_few
from .silence import Silence

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StatusRow:
    host: str | None
    device: str | None
    variant: str
    #: None if the host has only failed, and has no run of this device and variant.
    last: Capture | None
    #: The profile that judged the last run, if one did.
    profile: str | None
    problems: list[Problem]
    accepted: Capture | None = None

    @property
    def state(self) -> str:
        return self.problems[0].state if self.problems else "ok"

    @property
    def since(self) -> datetime | None:
        """When the state began, unless it is `ok`."""
        return min((each.since for each in self.problems if each.state == self.state), default=None)


def status_rows(
    schema: Schema,
    facts: Facts,
    filters: RunFilters,
    criteria: Criteria | None,
    silent_after: timedelta | None,
) -> list[StatusRow]:
    """The filters choose rows by their last run. Every host still counts as a peer.

    With no `criteria`, no run is judged by a profile.
    """
    facts.require_all("run")
    facts.require_all(FAILURE)
    every = timelines_of(run for run in facts.runs() if run.provenance.kind == "device")
    accepted = Acceptances(facts)
    missing = [*missing_runs.unresolved(facts, every, accepted.failure_ids)]
    known = [*(run.provenance for run in facts.all_runs), *(f.provenance for f, _ in missing)]
    is_chosen = filters.provenance_test(known)
    chosen = [timeline for timeline in every if is_chosen(timeline.last.run.provenance)]

    models = {timeline.device for timeline in chosen}
    related = [timeline for timeline in every if timeline.device in models]
    comparisons = Comparisons(schema, facts, related)
    peers, silence = Peers(related, comparisons), Silence(every, datetime.now(UTC), silent_after)
    latest = [run for timeline in chosen for run in timeline.last.runs]
    checks = _checks(schema, facts, latest, criteria) if criteria else {}
    rows = []
    for timeline in chosen:
        periods = accepted.split(timeline)
        last_accepted = periods[-1][0] if len(periods) > 1 else None
        failed = _failed_checks(timeline, checks, criteria, comparisons) if criteria else ()
        problems = [
            *(missing_runs.problem(failure) for failure, its in missing if its is timeline),
            *{each.evidence: each for each in failed}.values(),  # Several parts may fail alike.
            *regressions.problems(periods, comparisons),
            *peers.problems(timeline, last_accepted),
            *silence.problems(timeline),
        ]
        profile = _judging_profile(checks.get(timeline.last.run.run_id), criteria)
        rows.append(
            StatusRow(
                timeline.host,
                timeline.device,
                timeline.variant,
                timeline.last,
                profile,
                problems,
                last_accepted,
            )
        )
    comparisons.save()

    alone: dict[tuple[str | None, str | None, str], list[Problem]] = {}
    for failure, its in missing:
        if its is None and is_chosen(stated := failure.provenance):
            key = stated.host, stated.model, stated.variant
            alone.setdefault(key, []).append(missing_runs.problem(failure))
    rows += (StatusRow(*key, None, None, problems) for key, problems in alone.items())
    return sorted(rows, key=_order)


def status_of_one(schema: Schema, facts: Facts, run: Run, criteria: Criteria) -> StatusRow:
    """The row that a run would have if it were the only one."""
    key, last = (run.provenance.host, run.provenance.model, run.variant), Capture([(run.time, run)])
    timeline, checks = Timeline(*key, [last]), _checks(schema, facts, [run], criteria)
    problems = _failed_checks(timeline, checks, criteria, Comparisons(schema, facts, [timeline]))
    return StatusRow(*key, last, _judging_profile(checks.get(run.run_id), criteria), [*problems])


def baseline_ids(schema: Schema, facts: Facts, going: set[str]) -> set[str]:
    """Those of these runs that were accepted, or that a regression is measured against.

    Without them, a timeline that keeps its last capture would change its state.
    """
    needed: list[Run] = []
    for row in status_rows(schema, facts, RunFilters(), None, None):
        if row.last and row.last.run.run_id not in going:
            needed += row.accepted.runs if row.accepted else ()
            needed += (run for problem in row.problems for run in problem.baseline)
    return going.intersection(run.run_id for run in needed)


def _order(row: StatusRow) -> tuple[int, str, str, str]:
    """Problems first, and then by host, with h2 before h10."""
    host = re.sub("[0-9]+", lambda digits: digits[0].zfill(25), row.host or "")
    return STATES.index(row.state), host, row.device or "", row.variant


def _checks(
    schema: Schema, facts: Facts, runs: Sequence[Run], criteria: Criteria
) -> dict[str, Check]:
    """By run id. A run whose language and options select no profile has no check."""
    judged = [run for run in runs if criteria.profile_name(run)]
    if unjudged := len(runs) - len(judged):
        message = "no profile fits %s, whose language or options are not stated: see --profile"
        log.warning(message, plural(unjudged, "latest run"))
    found = zip(judged, many_runs.check_each(schema, facts, judged, criteria), strict=True)
    checks = {run.run_id: check for run, check in found}
    if open_ended := sum(_needs_another_sweep(check, criteria) for check in checks.values()):
        message = "not judged: %s with too few lanes kept for a verdict. Give `sweep` a --profile."
        log.warning(message, plural(open_ended, "latest sweep"))
    return checks


def _judging_profile(check: Check | None, criteria: Criteria | None) -> str | None:
    if check is None or criteria is None or _needs_another_sweep(check, criteria):
        return None
    return check.profile if check.rows["judged"].sum() else None


def _needs_another_sweep(check: Check, criteria: Criteria) -> bool:
    """Whether a sweep was made without its profile, and what it kept neither passes nor fails.

    If the user named a profile or a limit, a verdict was asked for, so the lack of one fails.
    """
    objections = check.objections
    is_undecided = any(NOT_KEPT.wording in text for text in objections) and all(
        NOT_KEPT.wording in text or text.startswith("nothing was judged") for text in objections
    )
    return criteria.is_default and is_undecided


def _failed_checks(
    timeline: Timeline, checks: dict[str, Check], criteria: Criteria, comparisons: Comparisons
) -> Iterator[Problem]:
    """A profile that promises nothing for a variant, as for `native_` forms, is no problem."""
    for run in timeline.last.runs:
        if (check := checks.get(run.run_id)) is not None:
            if _needs_another_sweep(check, criteria):
                continue
            command = ["check", run.run_id, *criteria.as_options()]
            failed = check.rows.filter(verdict="fail")["kernel"].to_list()
            for what, kernels in {
                f"fails {check.profile}": [k for k in failed if k not in run.failures],
                "did not run": [k for k in failed if k in run.failures],
            }.items():
                if kernels:
                    times = (
                        comparisons.unchanged_since(timeline, timeline.last, k) for k in kernels
                    )
                    yield Problem("failing", min(times), f"{first_few(kernels)}: {what}", command)
            for omission in check.unaccepted_omissions:
                yield Problem("failing", timeline.last.time, f"its check {omission}", command)
        elif run.failures:
            evidence = f"{first_few([*run.failures])}: did not run"
            command = ["check", run.run_id, "--profile=exact"]
            yield Problem("failing", timeline.last.time, evidence, command)
