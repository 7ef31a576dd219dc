"""`fixtures`: check a library's routines on random and directed cases, and store every run."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from ..backends.build import require_between
from ..blas.results import Checked, Failure, Fixtures, Row, rows_of
from ..blas.routines import BLAS, DEFAULT_THRESHOLDS, THRESHOLDS, Routine
from ..blas.storage import SuiteWriter
from ..blas.suite import Checker, ChildChecker, Request, RoutineName
from ..exceptions import InputError, SystemFailure
from ..parallel import child
from ..parallel.progress import progress
from ..query.run_names import Location
from ..warehouse import Warehouse
from ..wording import plural

log = logging.getLogger(__name__)

DEFAULT_RUNS = 100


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
    thresholds: str = DEFAULT_THRESHOLDS,
    known_failures: str | os.PathLike[str] | None = None,
    timeout: float | None = None,
    store: bool = True,
    warehouse: Location = None,
) -> Fixtures:
    """Check these routines, or all of BLAS; or with `case`, replay that one case of one routine.

    `thresholds` is `wgblas`, or `blas` for the error bounds that hold for any order of summing.
    `known_failures` is a TOML file of the failures to expect.

    A shared library runs in a child process, where each case has `timeout` seconds (300). So does
    any other library that is given by name, if there is a `timeout`.

    A failure raises nothing. In a test, call `require` on the result.
    """
    named = [routines] if isinstance(routines, str | Routine) else list(routines)
    if case is not None and (not named or (runs, seed, subnormals) != (None, None, False)):
        raise InputError("--case needs one --routine, and no --runs, --seed or --subnormals")
    runs, seed = DEFAULT_RUNS if runs is None else runs, seed or 0
    require_between("--runs", runs, 1, 100_000)
    require_between("--seed", seed, 0)
    if thresholds not in THRESHOLDS:
        raise InputError(f"expected --thresholds {' or '.join(THRESHOLDS)}; found {thresholds!r}")
    known = None if known_failures is None else Path(known_failures)
    target = Warehouse.at(warehouse) if store else None
    names = [r.name if isinstance(r, Routine) and r is BLAS.get(r.name) else r for r in named]
    request = Request(
        names, library, device, options, runs, seed, subnormals, case, thresholds, known
    )

    with _refusing_exit(), ExitStack() as stack:
        checker = stack.enter_context(closing(_checker(request, timeout)))
        subject = checker.subject
        writer = stack.enter_context(SuiteWriter(target)) if target else None
        advance = stack.enter_context(progress(len(subject.routines)))
        results = []
        for place, standard in enumerate(subject.routines):
            advance(standard.name, 0)
            results.append(Checked(standard, skipped=checker.plan(place)))
            checker.check(place, partial(_receive, results[-1], writer))
            advance(standard.name, 1)
        at_exit, suite_id = checker.finish(), None
        # A suite has no place for a failure at exit, so its stored rows would read as a pass.
        if writer and at_exit is None:
            settings = {
                "seed": seed,
                "subnormals": subnormals,
                "is_replay": case is not None,
                "thresholds": thresholds,
            }
            suite_id = writer.commit_suite(subject, results, settings)
    if skipped := sum(checked.skipped for checked in results):
        log.info("skipped %s that the library's choices rule out", plural(skipped, "directed case"))
    verdicts = {checked.verdict for checked in results}
    passed = verdicts != {"missing"} and not verdicts & ({"fail", "missing"} if named else {"fail"})
    excused = [
        f"{checked.standard.name}: {plural(count, 'case')} failed as is known. {reason}"
        for checked in results
        for reason, count in checked.known.items()
    ]
    failures = [failure for checked in results for failure in checked.failures]
    return Fixtures(
        passed and at_exit is None, rows_of(results), failures, suite_id, subject.name,
        subject.version, subject.provenance, at_exit, excused,
    )  # fmt: skip


def _checker(request: Request, timeout: float | None) -> Checker | ChildChecker:
    library = request.library
    if isinstance(library, str | os.PathLike) and all(isinstance(r, str) for r in request.routines):
        if timeout is not None or Path(library).is_file():
            return ChildChecker(request, child.time_limit(timeout))
    elif timeout is not None:
        raise InputError(
            "a timeout needs a child process, which loads the library and the routines by name: "
            "give each as 'module:object'"
        )
    return Checker(request)


def _receive(checked: Checked, writer: SuiteWriter | None, item: Row | Failure) -> None:
    if isinstance(item, Failure):
        checked.failures.append(item)
        return
    checked.count(item)
    if writer:
        writer.record(item)


@contextmanager
def _refusing_exit() -> Iterator[None]:
    """Left alone, `sys.exit(0)` in the user's code would end the caller's program as a success."""
    try:
        yield
    except SystemExit as ending:
        raise SystemFailure(
            f"the library or a routine called sys.exit({ending.code!r})"
        ) from ending
