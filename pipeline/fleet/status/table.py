"""The result of `status`, as rows of plain columns."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl

from .rows import StatusRow

_TIME = pl.Datetime("us", "UTC")
_COLUMNS = pl.Schema(
    {
        **dict.fromkeys(("host", "device", "variant", "last_run_id"), pl.String()),
        "last_seen": _TIME,
        "state": pl.String(),
        "since": _TIME,
        **dict.fromkeys(("driver", "profile", "evidence", "command"), pl.String()),
    }
)


@dataclass(frozen=True)
class Status:
    #: One row for each host, device and variant, with those that are not `ok` first.
    rows: pl.DataFrame

    @classmethod
    def of(cls, rows: Sequence[StatusRow], options: Sequence[str]) -> "Status":
        """`options` are added to each command, so that it finds the same warehouse."""
        return cls(pl.DataFrame([_cells(row, options) for row in rows], _COLUMNS))

    @property
    def passed(self) -> bool:
        return set(self.rows["state"]) == {"ok"}

    @property
    def newest(self) -> datetime | None:
        """The time of the newest run."""
        return max(self.rows["last_seen"].drop_nulls(), default=None)

    def __bool__(self) -> bool:
        return self.passed


def _cells(row: StatusRow, options: Sequence[str]) -> dict[str, Any]:
    cells = {name: getattr(row, name) for name in ("host", "device", "variant", "state", "profile")}
    if row.last:
        run = row.last.run
        cells |= {
            "last_run_id": run.run_id,
            "last_seen": row.last.time,
            "driver": run.provenance.driver_or_name,
        }
    if row.problems:
        cells |= {
            "since": row.since,
            "evidence": "\n".join(problem.evidence for problem in row.problems),
            "command": shlex.join(["ulpmap", *row.problems[0].command, *options]),
        }
    return cells
