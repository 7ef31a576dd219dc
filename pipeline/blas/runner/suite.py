"""Running a suite: checking each routine that was asked for, and storing every case."""

import logging
import os
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import pyarrow as pa

from ...exceptions import InputError, SystemFailure
from ...parallel import child
from ...parallel.progress import progress
from ...warehouse import Warehouse
from ...wording import plural
from ..results import ROUTINE_COLUMNS, Failure, Fixtures, RoutineResult, Row
from ..storage import SuiteWriter
from .checkers import Checker, ChildChecker
from .request import Request

log = logging.getLogger(__name__)


def run_suite(request: Request, timeout: float | None, warehouse: Warehouse | None) -> Fixtures:
    results, skipped = [], []
    try:
        with ExitStack() as stack:
            checker = stack.enter_context(closing(_checker(request, timeout)))
            info = checker.info
            writer = stack.enter_context(SuiteWriter(warehouse)) if warehouse else None
            advance = stack.enter_context(progress(len(info.routines)))
            for index, routine in enumerate(info.routines):
                advance(routine["routine"], 0)
                skipped.append(checker.plan(index))
                results.append(RoutineResult(routine))
                checker.check(index, partial(_receive, results[-1], writer))
                advance(routine["routine"], 1)
            at_exit, suite_id = checker.finish(), None
            # A stored suite cannot record a crash at exit, so its rows would read as a pass.
            if writer and at_exit is None:
                suite_id = writer.commit_suite(info, skipped, request.stored_settings())
    except SystemExit as error:  # A user's `sys.exit(0)` must not end the caller as a success.
        raise SystemFailure(f"the library or a routine called sys.exit({error.code!r})") from error
    if count := sum(skipped):
        log.info("skipped %s that the library's choices rule out", plural(count, "directed case"))

    verdicts = {result.row["verdict"] for result in results}
    is_lacking = "missing" in verdicts if request.routines else verdicts == {"missing"}
    return Fixtures(
        passed=not is_lacking and "fail" not in verdicts and at_exit is None,
        rows=pa.Table.from_pylist([result.row for result in results], ROUTINE_COLUMNS),
        failures=[failure for result in results for failure in result.failures],
        suite_id=suite_id,
        library=info.library,
        library_version=info.version,
        provenance=info.provenance,
        at_exit=at_exit,
        excused=[
            f"{result.row['routine']} has a known failure in {plural(cases, 'case')}. {reason}"
            for result in results
            for reason, cases in result.excuses.items()
        ],
    )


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
        result.add_failure(item)
        return
    result.add_case(item)
    if writer:
        writer.record(item)
