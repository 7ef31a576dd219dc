"""Loading a library and checking its routines, in this process or in a child process.

A routine or a library may be the user's own code. So both are loaded where the cases run, and only
plain data comes back: a row for each case, and each failure as text.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import msgspec

from ...exceptions import InputError
from ...parallel import child
from ..cases.case import Case, LibraryChoices, number_text
from ..cases.directed import directed_cases
from ..cases.random_cases import random_cases, shrink
from ..libraries import open_library
from ..results import Failure, Kind, Problem, Row, SuiteInfo
from ..routines import BLAS, is_standard
from ..routines.routine import Routine
from ..routines.scalars import Choice
from .known_failures import KnownFailure, read_known_failures, with_excuse
from .outcome import Outcome, run_case
from .request import Request

#: Takes the row of each case that has run, and each failure.
Receiver = Callable[[Row | Failure], None]

# A directed case with more elements is stored without its bits, since its text gives them again.
_MOST_STORED_ELEMENTS = 10_000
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


class _Started(NamedTuple):
    """Sent before each case runs, so that the parent can name the case if the child dies."""

    row: Row
    replay: str


class Checker:
    """Checks routines in this process. For each of `info.routines`, call `plan` and `check`."""

    def __init__(self, request: Request, on_start: Callable[[_Started], None] | None = None):
        self._request, self._on_start = request, on_start
        self._routines = request.load_routines()
        self._library = library = open_library(request.library, request.device, request.options)
        routines = [routine for _, routine in self._routines]

        scalars = (scalar for routine in (*BLAS.values(), *routines) for scalar in routine.scalars)
        choice_names = {scalar.name for scalar in scalars if isinstance(scalar, Choice)}
        if unknown := library.choices.keys() - choice_names:
            names = ", ".join(sorted(choice_names))
            raise InputError(f"expected a library's choices among {names}; found {min(unknown)!r}")

        self._known: dict[str, list[KnownFailure]] = {}
        if request.known_failures is not None:
            actual = vars(library.provenance) | {"thresholds": request.thresholds}
            actual |= {"library": library.name, "version": library.version}
            self._known = read_known_failures(request.known_failures, actual, routines)
        entries = {id(k.entry): k.entry for r in routines for k in self._known.get(r.name, ())}

        self.info = SuiteInfo(
            library.name,
            library.version,
            library.provenance,
            {name: list(map(str, values)) for name, values in library.choices.items()},
            [
                {"routine": r.name, "metric": r.metric.name, "threshold": r.threshold}
                | {"is_own": not is_standard(r)}
                for r in routines
            ],
            msgspec.to_builtins(list(entries.values())),
        )

    def plan(self, index: int) -> int:
        """Make one routine's cases. Returns how many are skipped as the library lacks a choice."""
        request, choices = self._request, self._library.choices
        self._given_name, routine = self._routines[index]
        self._function = self._library.function(routine)
        if self._function is None:
            cases = []
        elif request.case is not None:
            stated = Case.parse(routine, request.case, choices)
            stated.require_supported(choices)
            cases = [PlannedCase(Kind.STATED, "0", stated)]
        else:
            cases = plan(routine, choices, request.runs, request.seed, request.subnormals)
        self._cases = [
            p for p in cases if p.kind is not Kind.DIRECTED or p.case.is_supported(choices)
        ]
        return len(cases) - len(self._cases)

    def check(self, receiver: Receiver) -> None:
        """Run every planned case. Then shrink the first failure of each kind and problem."""
        firsts: dict[tuple[Kind, Problem], tuple[PlannedCase, Outcome]] = {}
        for planned in self._cases:
            outcome = self._run(*planned)
            receiver(_finished_row(planned, outcome))
            if outcome.failed and (problem := outcome.judgement.problem):
                firsts.setdefault((planned.kind, problem), (planned, outcome))

        reported: set[str] = set()
        for (kind, name, _), outcome in firsts.values():
            rerun = partial(self._run, Kind.SHRUNK, name)
            if kind is not Kind.STATED:
                outcome = _smallest_failure(rerun, outcome, self._library.choices)
            if str(outcome.case) not in reported:
                reported.add(str(outcome.case))
                confirmed = _fails_alike(rerun(outcome.case), outcome)
                if kind is not Kind.STATED:
                    receiver(_finished_row(PlannedCase(Kind.SHRUNK, name, outcome.case), outcome))
                receiver(self._failure(outcome, kind.describe(name), confirmed))

    def finish(self) -> str | None:
        """How the library failed as it was unloaded. In this process it stays loaded."""
        return None

    def close(self) -> None:
        pass

    def _run(self, kind: Kind, name: str, case: Case) -> Outcome:
        assert self._function is not None
        if self._on_start:
            replay = self._request.replay(self._given_name, case)
            self._on_start(_Started(_row(PlannedCase(kind, name, case)), replay))
        outcome = run_case(self._function, case)
        return with_excuse(outcome, self._known.get(case.routine.name, ()), self._function)

    def _failure(self, outcome: Outcome, origin: str, confirmed: bool) -> Failure:
        case, replay = outcome.case, self._request.replay(self._given_name, outcome.case)
        problem, detail = str(outcome.judgement.problem), str(outcome.judgement.detail)
        shown = {
            operand: " ".join(map(number_text, bits.tolist()))
            for operand, bits in outcome.operand_bits.items()
            if operand not in case.scalars and 0 < len(bits) <= _MOST_ELEMENTS_SHOWN
        }
        name = case.routine.name
        return Failure(name, problem, origin, str(case), shown, detail, confirmed, replay)


class ChildChecker:
    """A Checker in a child process. A crash or a hang fails one routine, and the rest still run."""

    def __init__(self, request: Request, timeout_s: float) -> None:
        self._request, self._timeout_s = request, timeout_s
        self._child: child.Child | None = None
        self.info = self._start()

    def plan(self, index: int) -> int:
        if self._child is None:
            self._start()
        name, is_own = (self.info.routines[index][key] for key in ("routine", "is_own"))
        # Making cases is slow. The user's time limit applies only if that runs the user's code.
        timeout_s = self._timeout_s if is_own else max(self._timeout_s, child.TIMEOUT_S)
        skipped: int = self._call(f"cannot prepare {name}", timeout_s, _plan, index)
        return skipped

    def check(self, receiver: Receiver) -> None:
        started: _Started | None = None

        def receive(item: _Started | Row | Failure) -> None:
            nonlocal started
            if isinstance(item, _Started):
                started = item
            else:
                receiver(item)

        assert self._child
        try:
            self._child.call(_check, timeout_s=self._timeout_s, receiver=receive)
        except child.Crash as crash:
            self.close()
            if started is None:
                raise
            row, replay = started
            problem = Problem.TIMEOUT if isinstance(crash, child.Stall) else Problem.CRASHED
            detail = (
                f"The library's process failed: {crash}. The routine's later cases were not run."
            )
            receiver(row | {"verdict": "fail", "value": None, "problem": problem, "detail": detail})
            origin, case = row["kind"].describe(row["name"]), row["arguments"]
            receiver(Failure(row["routine"], str(problem), origin, case, {}, detail, None, replay))

    def finish(self) -> str | None:
        try:
            if self._child:
                self._child.finish(self._timeout_s)
        except child.Crash as crash:
            return str(crash)
        return None

    def close(self) -> None:
        if self._child:
            self._child.close()
        self._child = None

    def _start(self) -> SuiteInfo:
        self._child = child.start_for_user_code()
        own = [str(name) for name in self._request.routines if ":" in str(name)]
        loading = f"cannot load {' and '.join([*own, str(self._request.library)])}"
        try:
            self._child.call(_import_this_module)
            info: SuiteInfo = self._call(loading, self._timeout_s, _open, self._request)
        except BaseException:
            self.close()
            raise
        return info

    def _call(self, doing: str, timeout_s: float, function: Callable[..., Any], *given: Any) -> Any:
        assert self._child
        with child.crash_context(doing):
            return self._child.call(function, *given, timeout_s=timeout_s)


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


def _row(planned: PlannedCase) -> Row:
    """The columns that are known before the case runs."""
    case = planned.case
    return {
        "routine": case.routine.name,
        "kind": planned.kind,
        "name": planned.name,
        "arguments": str(case),
        "scalars": case.scalar_texts,
        "seed": case.seed,
        "excuse": None,
        "operand_bits": {},
        "output_bits": {},
    }


def _finished_row(planned: PlannedCase, outcome: Outcome) -> Row:
    row = _row(planned) | {"verdict": outcome.verdict, "excuse": outcome.excuse}
    row |= {key: getattr(outcome.judgement, key) for key in ("value", "problem", "detail")}
    if planned.kind is not Kind.DIRECTED or planned.case.elements <= _MOST_STORED_ELEMENTS:
        row |= {"operand_bits": outcome.operand_bits, "output_bits": outcome.output_bits}
    return row


# The rest runs in the child process.
_checker: Checker


def _import_this_module() -> None:
    """Our own imports are slow, and must not count against the library's time limit."""


def _open(request: Request) -> SuiteInfo:
    global _checker
    _checker = Checker(request, child.send)
    return _checker.info


def _plan(index: int) -> int:
    return _checker.plan(index)


def _check() -> None:
    _checker.check(child.send)
