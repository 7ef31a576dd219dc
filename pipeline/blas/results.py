"""What `fixtures` returns: a row for each routine, and each failure as a person needs it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import pyarrow as pa

from ..lanes import Provenance
from ..wording import plural
from .cases import Case, number_text
from .routines import Routine, is_standard
from .routines.call_verdict import Problem
from .runner import Kind, Shrunk

#: One case that was run, with the columns of `fixture_facts.RUNS`.
Row = dict[str, Any]

_MOST_SHOWN = 16
_STATED = "the stated case"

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


@dataclass(frozen=True)
class Standard:
    """What a routine must meet."""

    name: str
    metric: str
    threshold: float
    is_own: bool

    @classmethod
    def of(cls, routine: Routine) -> Self:
        return cls(routine.name, routine.metric.name, routine.threshold, not is_standard(routine))


@dataclass(frozen=True)
class Subject:
    """The library under test and the routines that were asked for, without their code."""

    name: str
    version: str | None
    provenance: Provenance
    choices: dict[str, list[str]]
    routines: list[Standard]
    #: The entries of the known failures that fit this library and these routines.
    known_failures: list[Mapping[str, Any]]


def origin_of(kind: Kind, name: str) -> str:
    """A case in words."""
    return {
        Kind.RANDOM: f"random run {name}",
        Kind.DIRECTED: f"the directed case '{name}'",
        Kind.STATED: _STATED,
        Kind.SHRUNK: "a case that was tried while shrinking another failure",
    }[kind]


@dataclass(frozen=True)
class Failure:
    routine: str
    #: `crashed`, `timeout`, `raised`, `touched`, `unwritten`, `nan`, `over` or `special`.
    problem: str
    #: The case that failed first, in words.
    origin: str
    #: The smallest case that fails in the same way, as `--case` takes it.
    case: str
    #: Its flat arrays, where they are short enough to read.
    operands: dict[str, str]
    detail: str
    #: Whether it failed again when it was run again. None if it ended the process, and was not.
    confirmed: bool | None
    replay: str

    @classmethod
    def of(cls, shrunk: Shrunk, replay: Callable[[Case], str]) -> Self:
        case, judgement = shrunk.outcome.case, shrunk.outcome.judgement
        kind, name, _ = shrunk.origin
        operands = {
            name: " ".join(map(number_text, bits.tolist()))
            for name, bits in shrunk.outcome.operand_bits.items()
            if name not in case.scalars and 0 < len(bits) <= _MOST_SHOWN
        }
        return cls(
            case.routine.name, str(judgement.problem), origin_of(kind, name),
            str(case), operands, str(judgement.detail), shrunk.confirmed, replay(case),
        )  # fmt: skip

    def __str__(self) -> str:
        shrinking = "" if self.origin == _STATED or self.confirmed is None else ", and shrinks to"
        again = {
            True: "Confirmed by running it again. ",
            False: "NOT confirmed by running it again. ",
            None: "",
        }[self.confirmed]
        lines = [
            f"{self.routine}: {self.origin} failed ({self.problem}){shrinking}:",
            self.case,
            *(f"{name} = {values}" for name, values in self.operands.items()),
            self.detail,
            f"{again}To replay it:",
            self.replay,
        ]
        return "\n    ".join(lines)


@dataclass
class Tally:
    runs: int = 0
    failed: int = 0
    worst: float | None = None


@dataclass
class Checked:
    """For a routine that the library lacks, all is empty."""

    standard: Standard
    #: Directed cases that the library's choices rule out.
    skipped: int
    #: Of the random cases, or the stated one.
    random: Tally = field(default_factory=Tally)
    directed: Tally = field(default_factory=Tally)
    failures: list[Failure] = field(default_factory=list)
    #: How many cases each known failure excused, by its reason.
    known: Counter[str] = field(default_factory=Counter)

    def count(self, row: Row) -> None:
        if row["kind"] is Kind.SHRUNK:  # It illustrates a failure that is counted already.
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


@dataclass(frozen=True, repr=False)
class Fixtures:
    #: Some routine ran, none failed in a new way, and none that was asked for by name is missing.
    passed: bool
    rows: pa.Table
    failures: list[Failure]
    #: None if it was not stored.
    suite_id: str | None
    library: str
    library_version: str | None
    provenance: Provenance
    #: How the library's process crashed or hung as it exited, after the last case.
    at_exit: str | None = None
    #: In words, each known failure that was seen: the routine, the number of cases, and the reason.
    excused: list[str] = field(default_factory=list)

    @property
    def crashes(self) -> list[str]:
        """Each time that the library exited, crashed or hung: where, and the cause."""
        found = [
            f"in {failure.routine}, on the case {failure.case}: {failure.detail}"
            for failure in self.failures
            if failure.problem in (Problem.CRASHED, Problem.TIMEOUT)
        ]
        return [*found, f"as its process exited: {self.at_exit}"] if self.at_exit else found

    def __bool__(self) -> bool:
        """So that a bare `assert` cannot pass on a failure."""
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
        """Unless it passed, raise AssertionError with every failure."""
        __tracebackhide__ = True  # pytest then shows the caller's line.
        if not self.passed:
            raise AssertionError("\n\n".join([self.summary, *map(str, self.failures)]))


def rows_of(results: Sequence[Checked]) -> pa.Table:
    firsts = {f.routine: (f.problem, f.replay) for c in results for f in c.failures[:1]}
    rows = [
        (
            c.standard.name, c.standard.metric, c.standard.threshold, c.random.worst,
            c.random.runs, c.verdict, c.random.failed, c.directed.runs, c.directed.worst,
            c.directed.failed, c.known.total(), *firsts.get(c.standard.name, (None, None)),
        )
        for c in results
    ]  # fmt: skip
    return pa.table(list(map(list, zip(*rows, strict=True))), schema=_ROWS)
