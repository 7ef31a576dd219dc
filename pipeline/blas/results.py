"""What `fixtures` reports: a row for each routine, and each failure in words."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple, Self

import pyarrow as pa

from ..lanes import Provenance
from ..wording import plural

#: One case that was run, with the columns of `facts.RUNS`.
Row = dict[str, Any]

_ROWS = pa.schema(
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


class RoutineInfo(NamedTuple):
    name: str
    metric: str
    threshold: float
    #: Whether the user declared or changed the routine.
    is_own: bool


class SuiteInfo(NamedTuple):
    """The library and the routines under test, as plain data that a child process can send."""

    library: str
    version: str | None
    provenance: Provenance
    choices: dict[str, list[str]]
    routines: list[RoutineInfo]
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


@dataclass
class Tally:
    runs: int = 0
    failed: int = 0
    worst: float | None = None


@dataclass
class RoutineResult:
    """The counts for one routine. They stay empty if the library lacks the routine."""

    routine: RoutineInfo
    #: How many directed cases the library's choices rule out.
    skipped: int
    #: The random cases, or the stated one.
    random: Tally = field(default_factory=Tally)
    directed: Tally = field(default_factory=Tally)
    failures: list[Failure] = field(default_factory=list)
    #: How many cases each known failure excused, by its reason.
    known: Counter[str] = field(default_factory=Counter)

    def count(self, row: Row) -> None:
        if row["kind"] is Kind.SHRUNK:  # The case that it was shrunk from is counted already.
            return
        tally = self.directed if row["kind"] is Kind.DIRECTED else self.random
        tally.runs += 1
        tally.failed += row["verdict"] == "fail"
        if row["excuse"] is not None:
            self.known[row["excuse"]] += 1
        if row["value"] is not None:
            tally.worst = max(row["value"], tally.worst or 0.0)

    @property
    def verdict(self) -> str:
        if self.random.failed or self.directed.failed:
            return "fail"
        if self.known:
            return "known_failure"
        return "pass" if self.random.runs else "missing"

    def to_row(self) -> dict[str, Any]:
        row = {"routine": self.routine.name, **self.routine._asdict(), **vars(self.random)}
        row |= {"verdict": self.verdict, "known": self.known.total()}
        row |= {"directed": self.directed.runs, "directed_worst": self.directed.worst}
        row["directed_failed"] = self.directed.failed
        if self.failures:
            row |= {"problem": self.failures[0].problem, "replay": self.failures[0].replay}
        return row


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

    @classmethod
    def of(
        cls,
        info: SuiteInfo,
        results: Sequence[RoutineResult],
        suite_id: str | None,
        at_exit: str | None,
        needs_all: bool,
    ) -> Self:
        verdicts = {result.verdict for result in results}
        is_lacking = "missing" in verdicts if needs_all else verdicts == {"missing"}
        passed = not is_lacking and "fail" not in verdicts and at_exit is None
        rows = pa.Table.from_pylist([result.to_row() for result in results], _ROWS)
        failures = [failure for result in results for failure in result.failures]
        excused = [
            f"{result.routine.name} has a known failure in {plural(count, 'case')}. {reason}"
            for result in results
            for reason, count in result.known.items()
        ]
        library = info.library, info.version, info.provenance
        return cls(passed, rows, failures, suite_id, *library, at_exit, excused)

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
