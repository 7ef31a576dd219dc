"""Checking one routine: every case is run and counted, and then each kind of failure is shrunk."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from ..cases.case import Case, LibraryChoices, number_text
from ..cases.directed import directed_cases
from ..cases.random_cases import random_cases, shrink
from ..results import Failure, Kind, Problem
from ..routines.routine import Routine
from .outcome import Outcome

# Limits on all the cases that are tried for one failure, so that a large case shrinks in seconds.
_MOST_SHRINKING_ATTEMPTS = 1000
_MOST_SHRINKING_ELEMENTS = 20_000_000
_MOST_ELEMENTS_SHOWN = 16


class PlannedCase(NamedTuple):
    kind: Kind
    #: A random case's number, or a directed case's name.
    name: str
    case: Case


def plan(
    routine: Routine, choices: LibraryChoices, runs: int, seed: int, subnormals: bool
) -> list[PlannedCase]:
    drawn = random_cases(routine, choices, runs, seed, subnormals)
    return [
        *(PlannedCase(Kind.RANDOM, str(number), case) for number, case in enumerate(drawn)),
        *(PlannedCase(Kind.DIRECTED, *named) for named in directed_cases(routine, choices).items()),
    ]


def check_routine(
    cases: Sequence[PlannedCase],
    choices: LibraryChoices,
    run: Callable[[PlannedCase], Outcome],
    record: Callable[[PlannedCase, Outcome], None],
    replay: Callable[[Case], str],
) -> Iterator[Failure]:
    """Run and record every case. Then shrink the first failure of each kind and problem."""
    firsts: dict[tuple[Kind, Problem], tuple[PlannedCase, Outcome]] = {}
    for planned in cases:
        outcome = run(planned)
        record(planned, outcome)
        if outcome.failed and (problem := outcome.judgement.problem):
            firsts.setdefault((planned.kind, problem), (planned, outcome))

    def run_again(name: str, case: Case) -> Outcome:
        return run(PlannedCase(Kind.SHRUNK, name, case))

    reported: set[str] = set()
    for (kind, name, _), outcome in firsts.values():
        rerun = partial(run_again, name)
        smallest = outcome if kind is Kind.STATED else _smallest_failure(rerun, outcome, choices)
        case, judgement = smallest.case, smallest.judgement
        if str(case) in reported:
            continue
        reported.add(str(case))
        confirmed = _fails_alike(rerun(case), smallest)
        if kind is not Kind.STATED:
            record(PlannedCase(Kind.SHRUNK, name, case), smallest)
        operands = {
            operand: " ".join(map(number_text, bits.tolist()))
            for operand, bits in smallest.operand_bits.items()
            if operand not in case.scalars and 0 < len(bits) <= _MOST_ELEMENTS_SHOWN
        }
        yield Failure(
            case.routine.name, str(judgement.problem), kind.describe(name), str(case), operands,
            str(judgement.detail), confirmed, replay(case),
        )  # fmt: skip


def _fails_alike(outcome: Outcome, failure: Outcome) -> bool:
    return outcome.failed and outcome.judgement.problem == failure.judgement.problem


def _smallest_failure(
    run: Callable[[Case], Outcome], failure: Outcome, choices: LibraryChoices
) -> Outcome:
    """Each case is run once, so a library that fails only at times cannot confuse the search."""
    tried: dict[str, Outcome | None] = {str(failure.case): failure}
    elements = 0

    def fails(case: Case) -> bool:
        nonlocal elements
        affordable = len(tried) <= _MOST_SHRINKING_ATTEMPTS and elements < _MOST_SHRINKING_ELEMENTS
        if affordable and str(case) not in tried:
            elements += case.elements
            outcome = run(case)
            tried[str(case)] = outcome if _fails_alike(outcome, failure) else None
        return tried.get(str(case)) is not None

    return tried[str(shrink(failure.case, choices, fails))] or failure
