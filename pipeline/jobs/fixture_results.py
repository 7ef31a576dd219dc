"""What `fixtures` returns: a row for each routine, and each failure as a person needs it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from ..blas.cases import Case, number_text
from ..blas.runner import Checked, Kind, Shrunk
from ..records import Provenance
from .notes import plural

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
        ("directed_failed", pa.int64()),
        *((name, pa.string()) for name in ("problem", "replay")),
    ]
)


@dataclass(frozen=True)
class Failure:
    routine: str
    #: `raised`, `touched`, `unwritten`, `nan` or `over`.
    problem: str
    #: The case that failed first, in words.
    origin: str
    #: The smallest case that fails in the same way, as `--case` takes it.
    case: str
    #: Its flat arrays, where they are short enough to read.
    operands: dict[str, str]
    detail: str
    #: Whether it failed again when it was run again.
    confirmed: bool
    replay: str

    @classmethod
    def of(cls, shrunk: Shrunk, replay: Callable[[Case], str]) -> Self:
        case, judgement = shrunk.outcome.case, shrunk.outcome.judgement
        kind, name, _ = shrunk.origin
        origins = {
            Kind.RANDOM: f"random run {name}",
            Kind.DIRECTED: f"the directed case '{name}'",
        }
        operands = {
            name: " ".join(map(number_text, bits.tolist()))
            for name, bits in shrunk.outcome.operand_bits.items()
            if name not in case.scalars and 0 < len(bits) <= _MOST_SHOWN
        }
        return cls(
            case.routine.name, str(judgement.problem), origins.get(kind, _STATED),
            str(case), operands, str(judgement.detail), shrunk.confirmed, replay(case),
        )  # fmt: skip

    def __str__(self) -> str:
        shrinking = "" if self.origin == _STATED else ", and shrinks to"
        again = "Confirmed by" if self.confirmed else "NOT confirmed by"
        lines = [
            f"{self.routine}: {self.origin} failed ({self.problem}){shrinking}:",
            self.case,
            *(f"{name} = {values}" for name, values in self.operands.items()),
            self.detail,
            f"{again} running it again. To replay it:",
            self.replay,
        ]
        return "\n    ".join(lines)


@dataclass(frozen=True, repr=False)
class Fixtures:
    #: Some routine passed, none failed, and none that was asked for by name is missing.
    passed: bool
    rows: pa.Table
    failures: list[Failure]
    #: None if it was not stored.
    suite_id: str | None
    library: str
    library_version: str | None
    provenance: Provenance

    def __bool__(self) -> bool:
        """So that a bare `assert` cannot pass on a failure."""
        return self.passed

    def __repr__(self) -> str:
        return f"<{self.library}: {self.summary}>"

    @property
    def summary(self) -> str:
        rows = self.rows.to_pylist()
        parts = [f"{plural(sum(row['verdict'] == 'pass' for row in rows), 'routine')} passed"]
        for verdict, word in (("fail", "failed"), ("missing", "missing")):
            if names := [row["routine"] for row in rows if row["verdict"] == verdict]:
                parts.append(f"{len(names)} {word} ({', '.join(names)})")
        return ", ".join(parts)

    def require(self) -> None:
        """Unless it passed, raise AssertionError with every failure."""
        __tracebackhide__ = True  # pytest then shows the caller's line.
        if not self.passed:
            raise AssertionError("\n\n".join([self.summary, *map(str, self.failures)]))


def rows_of(results: Sequence[Checked], failures: Sequence[Failure]) -> pa.Table:
    firsts = {f.routine: (f.problem, f.replay) for f in reversed(failures)}
    rows = [
        (
            c.routine.name, c.routine.metric.name, c.routine.threshold, c.random.worst,
            c.random.runs, c.verdict, c.random.failed, c.directed.runs, c.directed.worst,
            c.directed.failed, *firsts.get(c.routine.name, (None, None)),
        )
        for c in results
    ]  # fmt: skip
    return pa.table(list(map(list, zip(*rows, strict=True))), schema=_ROWS)
