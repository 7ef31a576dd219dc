"""Checking one routine: every case is run and counted, then each kind of failure is shrunk."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from typing import NamedTuple

from . import search
from .cases import Case, Choices
from .directed import directed_cases
from .outcomes import Outcome
from .routines import Routine
from .routines.call_verdict import Problem

_MOST_SHRINKING_ATTEMPTS = 1000
# Over all of one failure's attempts, so that a large case shrinks in seconds.
_MOST_SHRINKING_ELEMENTS = 20_000_000


class Kind(StrEnum):
    RANDOM = "random"
    DIRECTED = "directed"
    #: The one case that the user stated.
    STATED = "stated"
    SHRUNK = "shrunk"


class Planned(NamedTuple):
    kind: Kind
    #: A random case's number, or a directed one's name.
    name: str
    case: Case


@dataclass(frozen=True)
class Shrunk:
    origin: Planned
    outcome: Outcome
    #: Whether it failed in the same way when it was run again.
    confirmed: bool


def plan(
    routine: Routine, choices: Choices, runs: int, seed: int, subnormals: bool
) -> list[Planned]:
    drawn = search.random_cases(routine, choices, runs, seed, subnormals)
    return [
        *(Planned(Kind.RANDOM, str(number), case) for number, case in enumerate(drawn)),
        *(Planned(Kind.DIRECTED, *named) for named in directed_cases(routine, choices).items()),
    ]


def check(
    run: Callable[[Planned], Outcome],
    cases: Sequence[Planned],
    choices: Choices,
    record: Callable[[Planned, Outcome], None],
) -> Iterator[Shrunk]:
    firsts: dict[tuple[Kind, Problem], tuple[Planned, Outcome]] = {}
    for planned in cases:
        outcome = run(planned)
        record(planned, outcome)
        if outcome.failed and (problem := outcome.judgement.problem):
            firsts.setdefault((planned.kind, problem), (planned, outcome))
    reported: set[str] = set()
    for planned, outcome in firsts.values():
        rerun = partial(_rerun, run, planned)
        small = outcome if planned.kind is Kind.STATED else _smallest(rerun, outcome, choices)
        if str(small.case) not in reported:
            reported.add(str(small.case))
            confirmed = _fails_alike(rerun(small.case), small)
            if planned.kind is not Kind.STATED:
                record(Planned(Kind.SHRUNK, planned.name, small.case), small)
            yield Shrunk(planned, small, confirmed)


def _fails_alike(outcome: Outcome, failure: Outcome) -> bool:
    return outcome.failed and outcome.judgement.problem == failure.judgement.problem


def _rerun(run: Callable[[Planned], Outcome], origin: Planned, case: Case) -> Outcome:
    return run(Planned(Kind.SHRUNK, origin.name, case))


def _smallest(run: Callable[[Case], Outcome], failure: Outcome, choices: Choices) -> Outcome:
    """Each case is run once, so a library that fails only at times cannot confuse the search."""
    known: dict[str, Outcome | None] = {str(failure.case): failure}
    elements = 0

    def fails(case: Case) -> bool:
        nonlocal elements
        affordable = len(known) <= _MOST_SHRINKING_ATTEMPTS and elements < _MOST_SHRINKING_ELEMENTS
        if affordable and str(case) not in known:
            elements += case.elements
            outcome = run(case)
            known[str(case)] = outcome if _fails_alike(outcome, failure) else None
        return known.get(str(case)) is not None

    return known[str(search.shrunk(failure.case, choices, fails))] or failure
