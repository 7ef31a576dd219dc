"""Running a suite: checking each routine that was asked for, and storing every case."""

import json
import logging
import os
import socket
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial

import pyarrow as pa

from ...exceptions import InputError, SystemFailure
from ...floats import F32
from ...parallel import child
from ...parallel.progress import progress
from ...warehouse import Warehouse
from ...warehouse.writer import FactWriter
from ...wording import plural
from .. import facts
from ..libraries import is_shared_library
from ..results import ROUTINE_COLUMNS, Failure, Fixtures, RoutineResult, Row, SuiteInfo
from ..routines.routine import VERSION
from .checkers import Checker, ChildChecker
from .request import Request

log = logging.getLogger(__name__)

_BLOCK_BYTES = 4 << 20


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
                checker.check(partial(_receive, results[-1], writer))
                advance(routine["routine"], 1)
            at_exit, suite_id = checker.finish(), None
            # A stored suite cannot record a crash at exit, so its rows would read as a pass.
            if writer and at_exit is None:
                suite_id = writer.commit_suite(info, skipped, request)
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
        if timeout is not None or is_shared_library(library):
            return ChildChecker(request, child.time_limit(timeout))
    elif timeout is not None:
        raise InputError(
            "a timeout needs a child process, which loads the library and the routines by name: "
            "give each as 'module:object'"
        )
    return Checker(request)


class SuiteWriter(FactWriter):
    """Stores a suite as one fact, with a row for each case that was run."""

    def __init__(self, warehouse: Warehouse) -> None:
        super().__init__(warehouse, facts.SUITE)
        self._rows: list[Row] = []
        self._bytes = 0

    def record(self, row: Row) -> None:
        self._rows.append(row)
        arrays = (*row["operand_bits"].values(), *row["output_bits"].values())
        self._bytes += sum(array.nbytes for array in arrays)
        if self._bytes >= _BLOCK_BYTES:
            self._flush()

    def commit_suite(self, info: SuiteInfo, skipped: Sequence[int], request: Request) -> str:
        """`skipped` counts, for each routine, the cases that the library does not support."""
        self._flush()
        # JSON has no NaN or infinity, so such a value in an entry is stored as text.
        text = json.dumps(info.known_failures)
        entries = json.loads(text, parse_constant=lambda name: str(float(name)))
        body = {
            "dtype": F32.name,
            "library": info.library,
            "library_version": info.version,
            "library_option": request.library_option,
            "provenance": replace(info.provenance, host=socket.gethostname()).to_json(),
            "choices": info.choices,
            "reference_version": VERSION,
            "routines": [r | {"skipped": n} for r, n in zip(info.routines, skipped, strict=True)],
            "known_failures": list(map(json.dumps, entries)),
            "seed": request.seed,
            "subnormals": request.subnormals,
            "thresholds": request.thresholds,
            "is_replay": request.case is not None,
        }
        return self.commit(body).key

    def _flush(self) -> None:
        if self._rows:
            self.write("fixture_runs", pa.Table.from_pylist(self._rows, facts.RUNS))
        self._rows, self._bytes = [], 0


def _receive(result: RoutineResult, writer: SuiteWriter | None, item: Row | Failure) -> None:
    if isinstance(item, Failure):
        result.add_failure(item)
        return
    result.add_case(item)
    if writer:
        writer.record(item)
