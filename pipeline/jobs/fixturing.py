"""`fixtures`: check a library's routines on random and directed cases, and store every run."""

import logging
import os
import shlex
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

from ..backends.importing import imported
from ..blas import runner
from ..blas.cases import Case
from ..blas.libraries import Library, open_library
from ..blas.runner import Checked, Kind, Planned
from ..exceptions import InputError
from ..routines import BLAS, Choice, Routine
from ..warehouse import Warehouse
from .building import require_between
from .fixture_results import Failure, Fixtures, rows_of
from .fixture_storing import SuiteWriter
from .notes import plural
from .progress import progress
from .resolving import Location

log = logging.getLogger(__name__)

DEFAULT_RUNS = 100

#: A BLAS routine's name, `module:object`, or a routine of one's own.
RoutineName = str | Routine


def fixtures(
    *,
    routines: RoutineName | Sequence[RoutineName] = (),
    library: object = "builtin",
    device: str | None = None,
    options: str = "",
    runs: int | None = None,
    seed: int | None = None,
    subnormals: bool = False,
    case: str | None = None,
    store: bool = True,
    warehouse: Location = None,
) -> Fixtures:
    """Check these routines, or all of BLAS; or with `case`, replay that one case of one routine.

    A failure raises nothing. In a test, call `require` on the result.
    """
    named = [routines] if isinstance(routines, str | Routine) else list(routines)
    chosen = _chosen(named)
    if case is not None and (len(chosen) != 1 or (runs, seed, subnormals) != (None, None, False)):
        raise InputError("--case needs one --routine, and no --runs, --seed or --subnormals")
    runs, seed = DEFAULT_RUNS if runs is None else runs, seed or 0
    require_between("--runs", runs, 1, 100_000)
    require_between("--seed", seed, 0)
    target = Warehouse.at(warehouse) if store else None
    subject = open_library(library, device, options)
    _require_known_choices(subject, [routine for _, routine in chosen])

    def cases_of(routine: Routine) -> list[Planned]:
        if case is not None:
            return [Planned(Kind.STATED, "0", Case.parse(routine, case, subject.choices))]
        return runner.plan(routine, subject.choices, runs, seed, subnormals)

    results: list[Checked] = []
    failures: list[Failure] = []
    with ExitStack() as stack:
        writer = target and stack.enter_context(SuiteWriter(target))
        record = writer.record if writer else lambda planned, outcome: None
        advance = stack.enter_context(progress(len(chosen)))
        for name, routine in chosen:
            advance(routine.name, 0)
            checked = Checked(routine)
            if function := subject.function(routine):
                checked = runner.check(
                    routine, function, cases_of(routine), subject.choices, record
                )
            results.append(checked)
            replay = partial(_replay, name, library, device, options)
            failures += [Failure.of(shrunk, replay) for shrunk in checked.shrunk]
            advance(routine.name, 1)
        settings = {"seed": seed, "subnormals": subnormals, "is_replay": case is not None}
        suite_id = writer.commit_suite(subject, results, settings) if writer else None
    if skipped := sum(checked.skipped for checked in results):
        log.info("skipped %s that the library's choices rule out", plural(skipped, "directed case"))
    verdicts = {checked.verdict for checked in results}
    passed = "pass" in verdicts and verdicts <= ({"pass"} if named else {"pass", "missing"})
    return Fixtures(
        passed, rows_of(results, failures), failures, suite_id, subject.name, subject.version,
        subject.provenance,
    )  # fmt: skip


def _chosen(names: Sequence[RoutineName]) -> list[tuple[RoutineName, Routine]]:
    chosen: dict[str, tuple[RoutineName, Routine]] = {}
    for name in names or BLAS:
        routine: object = name
        if isinstance(name, str):
            routine = imported(name) if ":" in name else BLAS.get(name.lower())
        if not isinstance(routine, Routine):
            raise InputError(
                f"expected one of {', '.join(BLAS)}, or module:object for a Routine; found {name!r}"
            )
        if taken := {"values", "seed"} & {p.name for p in (*routine.scalars, *routine.operands)}:
            raise routine.mistake(f"a case has its own `{min(taken)}`, so no parameter can")
        if chosen.setdefault(routine.name, (name, routine))[1] is not routine:
            raise InputError(f"expected one routine named {routine.name}; found two")
    return list(chosen.values())


def _require_known_choices(subject: Library, routines: list[Routine]) -> None:
    scalars = (scalar for routine in (*BLAS.values(), *routines) for scalar in routine.scalars)
    known = {scalar.name for scalar in scalars if isinstance(scalar, Choice)}
    if unknown := subject.choices.keys() - known:
        names = ", ".join(sorted(known))
        raise InputError(f"a library's choices may be of {names}; found {min(unknown)!r}")


def _replay(
    routine: RoutineName, library: object, device: str | None, options: str, case: Case
) -> str:
    """A command; or a call, if the routine or the library is an object that has no name."""
    if isinstance(routine, Routine) and routine is BLAS.get(routine.name):
        routine = routine.name
    stated = {"library": library, "device": device, "options": options}
    stated = {name: value for name, value in stated.items() if value is not None and value != ""}
    if not (isinstance(routine, str) and isinstance(library, str | os.PathLike)):
        given = stated | {"routines": routine, "case": str(case)}
        keywords = (f"{k}={v!r}" if isinstance(v, str) else f"{k}=..." for k, v in given.items())
        return f"ulpmap.fixtures({', '.join(keywords)})"
    given = stated | {"routine": routine, "case": case}
    words = (word for name, value in given.items() for word in (f"--{name}", str(value)))
    return shlex.join(["ulpmap", "fixtures", *words])
