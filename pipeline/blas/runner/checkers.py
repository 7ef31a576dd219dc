"""Running a library's routines on their cases, in this process or in a child.

A routine or a library may be the user's own code. So both are loaded where the cases run, and only
plain data comes back: a row for each case, and each failure in words.
"""

import os
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ..backends.user_modules import imported
from ..exceptions import InputError
from ..parallel import child
from . import runner
from .cases import Case
from .known_failures import Known, excused, read_known_failures
from .libraries import Library, open_library
from .outcomes import Outcome, attempt
from .results import Failure, Row, Standard, Subject, origin_of
from .routines import BLAS, DEFAULT_THRESHOLDS, THRESHOLDS, Choice, Routine
from .routines.call_verdict import Problem
from .runner import Kind, Planned

#: A BLAS routine's name, `module:object`, or a routine of one's own.
RoutineName = str | Routine
#: Takes the row of each case that has run, and each failure.
Receiver = Callable[[Row | Failure], None]

# A directed case with more elements is stored without its bits, which its text gives again.
_MOST_STORED_ELEMENTS = 10_000


@dataclass(frozen=True)
class Request:
    """What `fixtures` was asked for."""

    routines: Sequence[RoutineName]
    library: object
    device: str | None
    options: str
    runs: int
    seed: int
    subnormals: bool
    case: str | None
    thresholds: str
    known_failures: Path | None

    def replay(self, routine: RoutineName, case: Case | str) -> str:
        """A command; or a call, if the routine or the library is an object that has no name."""
        if isinstance(routine, Routine) and routine is BLAS.get(routine.name):
            routine = routine.name
        stated = {"library": self.library, "device": self.device, "options": self.options}
        stated["thresholds"] = None if self.thresholds == DEFAULT_THRESHOLDS else self.thresholds
        stated["known_failures"] = self.known_failures and str(self.known_failures)
        stated = {
            name: value for name, value in stated.items() if value is not None and value != ""
        }
        if not (isinstance(routine, str) and isinstance(self.library, str | os.PathLike)):
            given = stated | {"routines": routine, "case": str(case)}
            words = (f"{k}={v!r}" if isinstance(v, str) else f"{k}=..." for k, v in given.items())
            return f"ulpmap.fixtures({', '.join(words)})"
        given = stated | {"routine": routine, "case": case}
        words = (
            word
            for name, value in given.items()
            for word in (f"--{name.replace('_', '-')}", str(value))
        )
        return shlex.join(["ulpmap", "fixtures", *words])


@dataclass(frozen=True)
class _Started:
    """A case that is about to run, in case the process does not survive it."""

    row: Row
    replay: str


class Checker:
    """Checks one routine at a time, in this process. Each is known by its place in `subject`."""

    def __init__(self, request: Request, on_start: Callable[[_Started], None] | None = None):
        self._request, self._on_start = request, on_start
        self._chosen = _chosen(request.routines, request.thresholds)
        if request.case is not None and len(self._chosen) != 1:
            raise InputError("--case needs one --routine")
        self._library = library = open_library(request.library, request.device, request.options)
        routines = [routine for _, routine in self._chosen]
        _require_known_choices(library, routines)
        self._known = _known_failures(request, library, routines)
        entries = (
            known.entry for routine in routines for known in self._known.get(routine.name, ())
        )
        self.subject = Subject(
            library.name,
            library.version,
            library.provenance,
            {name: list(map(str, values)) for name, values in library.choices.items()},
            list(map(Standard.of, routines)),
            list({id(entry): entry for entry in entries}.values()),
        )
        self._cases: list[Planned] = []

    def plan(self, place: int) -> int:
        """Draw the cases for `check`. Returns how many the library's choices rule out."""
        request, choices, routine = self._request, self._library.choices, self._chosen[place][1]
        self._function = self._library.function(routine)
        if self._function is None:
            cases = []
        elif request.case is not None:
            stated = Case.parse(routine, request.case, choices)
            stated.require_offered(choices)
            cases = [Planned(Kind.STATED, "0", stated)]
        else:
            cases = runner.plan(routine, choices, request.runs, request.seed, request.subnormals)
        self._cases = [p for p in cases if p.kind is not Kind.DIRECTED or p.case.fits(choices)]
        return len(cases) - len(self._cases)

    def check(self, place: int, receiver: Receiver) -> None:
        function, replay = self._function, partial(self._request.replay, self._chosen[place][0])

        def run(planned: Planned) -> Outcome:
            assert function is not None
            if self._on_start:
                self._on_start(_Started(_row(planned), replay(planned.case)))
            known = self._known.get(planned.case.routine.name, ())
            return excused(attempt(function, planned.case), known, function)

        def record(planned: Planned, outcome: Outcome) -> None:
            judgement = outcome.judgement
            row = _row(planned) | {"verdict": outcome.verdict, "excuse": outcome.excuse}
            row |= {name: getattr(judgement, name) for name in ("value", "problem", "detail")}
            if planned.kind is not Kind.DIRECTED or planned.case.elements <= _MOST_STORED_ELEMENTS:
                row |= {"operand_bits": outcome.operand_bits, "output_bits": outcome.output_bits}
            receiver(row)

        for shrunk in runner.check(run, self._cases, self._library.choices, record):
            receiver(Failure.of(shrunk, replay))

    def finish(self) -> str | None:
        """How the library failed as it was unloaded. Here it stays loaded."""
        return None

    def close(self) -> None:
        pass


class ChildChecker:
    """The same in a child process. A crash or a hang fails one routine, and the next goes on."""

    def __init__(self, request: Request, timeout_s: float) -> None:
        self._request, self._timeout_s = request, timeout_s
        self._child: child.Child | None = None
        self.subject = self._start()

    def plan(self, place: int) -> int:
        if self._child is None:
            self._start()
        routine = self.subject.routines[place]
        # Drawing many cases takes long, and runs the user's code only for a routine of their own.
        timeout_s = self._timeout_s if routine.is_own else max(self._timeout_s, child.TIMEOUT_S)
        skipped: int = self._call(f"cannot prepare {routine.name}", timeout_s, _plan, place)
        return skipped

    def check(self, place: int, receiver: Receiver) -> None:
        started: _Started | None = None

        def receive(item: _Started | Row | Failure) -> None:
            nonlocal started
            if isinstance(item, _Started):
                started = item
            else:
                receiver(item)

        assert self._child
        try:
            self._child.call(_check, place, timeout_s=self._timeout_s, receiver=receive)
        except child.Crash as crash:
            self.close()
            if started is None:
                raise
            problem = Problem.TIMEOUT if isinstance(crash, child.Stall) else Problem.CRASHED
            row, detail = started.row, f"{crash}. Its later cases were not run."
            receiver(row | {"verdict": "fail", "value": None, "problem": problem, "detail": detail})
            origin = origin_of(row["kind"], row["name"])
            receiver(
                Failure(
                    row["routine"], str(problem), origin, row["arguments"], {}, detail,
                    confirmed=None, replay=started.replay,
                )
            )  # fmt: skip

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

    def _start(self) -> Subject:
        self._child = child.started()
        own = [str(name) for name in self._request.routines if ":" in str(name)]
        loading = f"cannot load {' and '.join([*own, str(self._request.library)])}"
        try:
            self._child.call(_import_this_module)
            subject: Subject = self._call(loading, self._timeout_s, _open, self._request)
        except BaseException:
            self.close()
            raise
        return subject

    def _call(self, doing: str, timeout_s: float, function: Callable[..., Any], *given: Any) -> Any:
        assert self._child
        with child.naming(doing):
            return self._child.call(function, *given, timeout_s=timeout_s)


def _row(planned: Planned) -> Row:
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


def _chosen(names: Sequence[RoutineName], thresholds: str) -> list[tuple[RoutineName, Routine]]:
    chosen: dict[str, tuple[RoutineName, Routine]] = {}
    for name in names or BLAS:
        routine: object = name
        if isinstance(name, str):
            routine = imported(name) if ":" in name else BLAS.get(name.lower())
        if not isinstance(routine, Routine):
            raise InputError(
                f"expected one of {', '.join(BLAS)}, or module:object for a Routine; found {name!r}"
            )
        if routine is BLAS.get(routine.name):
            routine = THRESHOLDS[thresholds][routine.name]
        if taken := {"values", "seed"} & {p.name for p in (*routine.scalars, *routine.operands)}:
            raise routine.mistake(f"a case has its own `{min(taken)}`, so no parameter can")
        if chosen.setdefault(routine.name, (name, routine))[1] is not routine:
            raise InputError(f"expected one routine named {routine.name}; found two")
    return list(chosen.values())


def _known_failures(
    request: Request, library: Library, routines: list[Routine]
) -> dict[str, list[Known]]:
    if request.known_failures is None:
        return {}
    actual = {"library": library.name, "version": library.version, "thresholds": request.thresholds}
    return read_known_failures(request.known_failures, vars(library.provenance) | actual, routines)


def _require_known_choices(library: Library, routines: list[Routine]) -> None:
    scalars = (scalar for routine in (*BLAS.values(), *routines) for scalar in routine.scalars)
    known = {scalar.name for scalar in scalars if isinstance(scalar, Choice)}
    if unknown := library.choices.keys() - known:
        names = ", ".join(sorted(known))
        raise InputError(f"a library's choices may be of {names}; found {min(unknown)!r}")


# The rest runs in the child.


class _Here:
    checker: Checker


def _import_this_module() -> None:
    """Our own imports are slow, and are no part of the library's time limit."""


def _open(request: Request) -> Subject:
    _Here.checker = Checker(request, child.send)
    return _Here.checker.subject


def _plan(place: int) -> int:
    return _Here.checker.plan(place)


def _check(place: int) -> None:
    _Here.checker.check(place, child.send)
