"""Checking one routine: every case is run and counted, then each kind of failure is shrunk."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from ..routines import Routine
from ..routines.judging import Problem
from . import search
from .cases import Case, Choices
from .directed import directed_cases
from .outcomes import Function, Outcome, attempt

_MOST_SHRINKING_ATTEMPTS = 1000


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


@dataclass
class Tally:
    runs: int = 0
    failed: int = 0
    worst: float | None = None

    def add(self, outcome: Outcome) -> None:
        self.runs += 1
        self.failed += outcome.failed
        if (value := outcome.judgement.value) is not None:
            self.worst = max(value, self.worst or 0.0)


@dataclass(frozen=True)
class Checked:
    """For a routine that the library lacks, all is empty."""

    routine: Routine
    #: Of the random cases, or the stated one.
    random: Tally = field(default_factory=Tally)
    directed: Tally = field(default_factory=Tally)
    #: Directed cases that the library's choices rule out.
    skipped: int = 0
    shrunk: list[Shrunk] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        if self.random.failed or self.directed.failed:
            return "fail"
        return "pass" if self.random.runs else "missing"


def plan(
    routine: Routine, choices: Choices, runs: int, seed: int, subnormals: bool
) -> list[Planned]:
    drawn = search.random_cases(routine, choices, runs, seed, subnormals)
    return [
        *(Planned(Kind.RANDOM, str(number), case) for number, case in enumerate(drawn)),
        *(Planned(Kind.DIRECTED, *named) for named in directed_cases(routine, choices).items()),
    ]


def check(
    routine: Routine,
    function: Function,
    cases: Sequence[Planned],
    choices: Choices,
    record: Callable[[Planned, Outcome], None],
) -> Checked:
    fitting = [p for p in cases if p.kind is not Kind.DIRECTED or p.case.fits(choices)]
    checked = Checked(routine, skipped=len(cases) - len(fitting))
    firsts: dict[tuple[Kind, Problem], tuple[Planned, Outcome]] = {}
    for planned in fitting:
        outcome = attempt(function, planned.case)
        record(planned, outcome)
        tally = checked.directed if planned.kind is Kind.DIRECTED else checked.random
        tally.add(outcome)
        if problem := outcome.judgement.problem:
            firsts.setdefault((planned.kind, problem), (planned, outcome))
    for planned, outcome in firsts.values():
        small = outcome if planned.kind is Kind.STATED else _smallest(function, outcome, choices)
        if all(small.case != earlier.outcome.case for earlier in checked.shrunk):
            again = attempt(function, small.case)
            confirmed = again.judgement.problem == small.judgement.problem
            checked.shrunk.append(Shrunk(planned, small, confirmed))
            if planned.kind is not Kind.STATED:
                record(Planned(Kind.SHRUNK, planned.name, small.case), small)
    return checked


def _smallest(function: Function, failure: Outcome, choices: Choices) -> Outcome:
    """Each case is run once, so a library that fails only at times cannot confuse the search."""
    known: dict[str, Outcome | None] = {str(failure.case): failure}

    def fails(case: Case) -> bool:
        if str(case) not in known and len(known) <= _MOST_SHRINKING_ATTEMPTS:
            outcome = attempt(function, case)
            alike = outcome.judgement.problem == failure.judgement.problem
            known[str(case)] = outcome if alike else None
        return known.get(str(case)) is not None

    return known[str(search.shrunk(failure.case, choices, fails))] or failure
