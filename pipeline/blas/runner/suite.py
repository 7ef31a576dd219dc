"""Running a suite: checking each routine that was asked for, and storing every case."""

import logging
import os
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from ...exceptions import InputError, SystemFailure
from ...parallel import child
from ...parallel.progress import progress
from ...warehouse import Warehouse
from ...wording import plural
from ..results import Failure, Fixtures, RoutineResult, Row
from ..storage import SuiteWriter
from .checkers import Checker, ChildChecker
from .request import Request

log = logging.getLogger(__name__)


def run_suite(request: Request, timeout: float | None, warehouse: Warehouse | None) -> Fixtures:
    try:
        with ExitStack() as stack:
            checker = stack.enter_context(closing(_checker(request, timeout)))
            writer = stack.enter_context(SuiteWriter(warehouse)) if warehouse else None
            advance = stack.enter_context(progress(len(checker.info.routines)))
            results = []
            for index, routine in enumerate(checker.info.routines):
                advance(routine.name, 0)
                results.append(RoutineResult(routine, skipped=checker.plan(index)))
                checker.check(index, partial(_receive, results[-1], writer))
                advance(routine.name, 1)
            at_exit, suite_id = checker.finish(), None
            # A stored suite cannot record a crash at exit, so its rows would read as a pass.
            if writer and at_exit is None:
                settings = {
                    "seed": request.seed,
                    "subnormals": request.subnormals,
                    "is_replay": request.case is not None,
                    "thresholds": request.thresholds,
                }
                suite_id = writer.commit_suite(checker.info, results, settings)
    except SystemExit as error:  # A user's `sys.exit(0)` must not end the caller as a success.
        raise SystemFailure(f"the library or a routine called sys.exit({error.code!r})") from error
    if skipped := sum(result.skipped for result in results):
        log.info("skipped %s that the library's choices rule out", plural(skipped, "directed case"))
    return Fixtures.of(checker.info, results, suite_id, at_exit, needs_all=bool(request.routines))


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


def _receive(result: RoutineResult, writer: SuiteWriter | None, item: Row | Failure) -> None:
    if isinstance(item, Failure):
        result.failures.append(item)
        return
    result.count(item)
    if writer:
        writer.record(item)
