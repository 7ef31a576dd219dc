"""Each BLAS routine's latest verdict, and the cases on which it failed."""

import functools

import pyarrow.compute as pc

from ..backends import selector_for
from ..blas.facts import SUITE
from ..blas.results import Kind
from ..blas.routines import DEFAULT_THRESHOLDS
from . import replay
from .scope import Row, Scope

_SHOWN = (
    "subject", "day", "routine", "metric", "threshold", "verdict", "cases", "failed", "worst",
    "is_infinite",
)  # fmt: skip
_CASE_COLUMNS = ["routine", "kind", "name", "arguments", "verdict", "problem", "detail", "excuse"]
_ON_A_DEVICE = ("builtin", "cublas")


def fixtures(scope: Scope) -> list[Row]:
    """Only the suites that have a failure are opened, since each is large."""

    @functools.lru_cache(maxsize=8)
    def failed_cases(suite_id: str) -> list[Row]:
        if (stored := scope.facts.data(SUITE.name, suite_id, "fixture_runs")) is None:
            return []
        with stored.open() as file:
            cases = file.read(_CASE_COLUMNS)
        return list(cases.filter(pc.not_equal(cases["verdict"], "pass")).to_pylist())

    rows = []
    for row in scope.rows("fixtures", ()):
        cases = failed_cases(row["suite_id"]) if row["verdict"] in ("fail", "known_failure") else []
        its = [c for c in cases if (c["routine"], c["verdict"]) == (row["routine"], row["verdict"])]
        failures = [_failure(scope, row, case) for case in _examples(its)]
        rows.append({name: row[name] for name in _SHOWN} | {"failures": failures})
    return rows


def _examples(cases: list[Row]) -> list[Row]:
    """As `fixtures` does, take the shrunk cases, and the first of any other problem."""
    shrunk = [case for case in cases if case["kind"] == Kind.SHRUNK]
    others: dict[tuple[str, str | None], Row] = {}
    for case in cases:
        if all(case["problem"] != each["problem"] for each in shrunk):
            others.setdefault((case["problem"], case["excuse"]), case)
    return [*shrunk, *others.values()]


def _failure(scope: Scope, row: Row, case: Row) -> Row:
    # The first release did not store how a library was named. A Python object has no name.
    library = row["library_option"] or row["library"]
    is_named = row["library_option"] or library in (*_ON_A_DEVICE, "scipy")
    words = ["fixtures", "--library", library if is_named else "YOUR_LIBRARY"]
    if library in _ON_A_DEVICE:
        words += ["--device", selector_for(row["backend"], row["device"])]
    if row["options"]:
        words.append(f"--options={row['options']}")
    if row["thresholds"] != DEFAULT_THRESHOLDS:
        words += ["--thresholds", row["thresholds"]]
    words += ["--routine", "YOUR_MODULE:ROUTINE" if row["is_own"] else row["routine"]]
    return {
        "problem": case["problem"],
        "reason": case["detail"],
        "excuse": case["excuse"],
        "case": case["arguments"],
        "command": replay.command(scope, [*words, "--case", case["arguments"]]),
    }
