"""What `fixtures` reports: a row for each routine, and each failure in words."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

import pyarrow as pa

from ..lanes import Provenance
from ..wording import plural

#: One case that was run, with the columns of `facts.RUNS`.
Row = dict[str, Any]

#: The columns of `Fixtures.rows`. `worst`, `runs` and `failed` count random or stated cases.
ROUTINE_COLUMNS = pa.schema(
    [
        *((name, pa.string()) for name in ("routine", "metric")),
        *((name, pa.float64()) for name in ("threshold", "worst")),
        ("runs", pa.int64()),
        ("verdict", pa.string()),
        *((name, pa.int64()) for name in ("failed", "directed")),
        ("directed_worst", pa.float64()),
        *((name, pa.int64()) for name in ("directed_failed", "known")),
        *((name, pa.string()) for name in ("problem", "replay")),
    ]
)


# A routine's verdict is the last of these that any of its cases has.
_VERDICTS = ("missing", "pass", "known_failure", "fail")


class Problem(StrEnum):
    """Why a case failed. If several apply, the first is reported."""

    CRASHED = "crashed"
    TIMEOUT = "timeout"
    RAISED = "raised"
    TOUCHED = "touched"
    UNWRITTEN = "unwritten"
    NAN = "nan"
    OVER = "over"
    SPECIAL = "special"


class Kind(StrEnum):
    """Where a case came from."""

    RANDOM = "random"
    DIRECTED = "directed"
    STATED = "stated"
    SHRUNK = "shrunk"

    def describe(self, name: str) -> str:
        return {
            Kind.RANDOM: f"random run {name}",
            Kind.DIRECTED: f"the directed case '{name}'",
            Kind.STATED: "the stated case",
            Kind.SHRUNK: "a case that was tried while shrinking another failure",
        }[self]


class SuiteInfo(NamedTuple):
    """The library and the routines under test, as plain data that a child process can send."""

    library: str
    version: str | None
    provenance: Provenance
    choices: dict[str, list[str]]
    #: For each routine: `routine` (its name), `metric`, `threshold` and `is_own`.
    routines: list[dict[str, Any]]
    #: The entries of the known-failures file that match this library and these routines.
    known_failures: list[Mapping[str, Any]]


@dataclass(frozen=True)
class Failure:
    routine: str
    #: The value of a `Problem`.
    problem: str
    #: The case that failed first, in words.
    origin: str
    #: The smallest case that fails in the same way, as `--case` takes it.
    case: str
    #: That case's flat arrays, if they are short enough to read.
    operands: dict[str, str]
    detail: str
    #: Whether the case failed again on a second run. None after a crash or a hang: it is not rerun.
    confirmed: bool | None
    replay: str

    def __str__(self) -> str:
        is_shrunk = self.origin != Kind.STATED.describe("") and self.confirmed is not None
        second_run = {
            True: "A second run confirmed the failure. ",
            False: "The failure was NOT confirmed by a second run. ",
            None: "",
        }[self.confirmed]
        lines = [
            f"{self.routine} failed on {self.origin}, with the problem '{self.problem}'.",
            "The smallest case that fails in this way is:" if is_shrunk else "The case is:",
            f"    {self.case}",
            *(f"    {name} = {values}" for name, values in self.operands.items()),
            self.detail,
            f"{second_run}To replay the case:",
            f"    {self.replay}",
        ]
        return "\n    ".join(lines)


class RoutineResult:
    """One routine's row of `Fixtures.rows`, kept up to date as its cases are run."""

    def __init__(self, routine: Mapping[str, Any]) -> None:
        counts = dict.fromkeys(("runs", "failed", "directed", "directed_failed", "known"), 0)
        self.row: dict[str, Any] = {**routine, **counts, "verdict": "missing"}
        self.failures: list[Failure] = []
        #: How many cases each known failure excused, by its reason.
        self.excuses = Counter[str]()

    def add_failure(self, failure: Failure) -> None:
        if not self.failures:
            self.row |= {"problem": failure.problem, "replay": failure.replay}
        self.failures.append(failure)

    def add_case(self, case: Row) -> None:
        if case["kind"] is Kind.SHRUNK:  # The case that it was shrunk from is counted already.
            return
        row, prefix = self.row, "directed_" if case["kind"] is Kind.DIRECTED else ""
        row["directed" if prefix else "runs"] += 1
        row[f"{prefix}failed"] += case["verdict"] == "fail"
        if case["value"] is not None:
            row[f"{prefix}worst"] = max(case["value"], row.get(f"{prefix}worst", 0.0))
        if case["excuse"] is not None:
            row["known"] += 1
            self.excuses[case["excuse"]] += 1
        row["verdict"] = max(row["verdict"], case["verdict"], key=_VERDICTS.index)


@dataclass(frozen=True, repr=False)
class Fixtures:
    #: Some routine ran, none failed in a new way, and none that was asked for by name is missing.
    passed: bool
    rows: pa.Table
    failures: list[Failure]
    #: None if the suite was not stored.
    suite_id: str | None
    library: str
    library_version: str | None
    provenance: Provenance
    #: How the library's process crashed or hung as it exited, after the last case.
    at_exit: str | None
    #: For each known failure that was seen: the routine, the number of cases, and the reason.
    excused: list[str]

    @property
    def crashes(self) -> list[str]:
        """Where and how the library exited, crashed or hung, each time that it did."""
        found = [
            f"in {failure.routine}, on the case {failure.case}. {failure.detail}"
            for failure in self.failures
            if failure.problem in (Problem.CRASHED, Problem.TIMEOUT)
        ]
        return [*found, f"as its process exited: {self.at_exit}"] if self.at_exit else found

    def __bool__(self) -> bool:
        """False on a failure, so that a bare `assert` cannot pass."""
        return self.passed

    def __repr__(self) -> str:
        return f"<{self.library}: {self.summary}>"

    @property
    def summary(self) -> str:
        rows = self.rows.to_pylist()
        parts = [f"{plural(sum(row['verdict'] == 'pass' for row in rows), 'routine')} passed"]
        words = {"known_failure": "with known failures", "fail": "failed", "missing": "missing"}
        for verdict, word in words.items():
            if names := [row["routine"] for row in rows if row["verdict"] == verdict]:
                parts.append(f"{len(names)} {word} ({', '.join(names)})")
        if self.at_exit:
            parts.append(f"but the library failed as its process exited: {self.at_exit}")
        return ", ".join(parts)

    def require(self) -> None:
        """Unless the suite passed, raise AssertionError with every failure."""
        __tracebackhide__ = True  # pytest then shows the caller's line.
        if not self.passed:
            raise AssertionError("\n\n".join([self.summary, *map(str, self.failures)]))
