"""From each kernel's verdict to one pass or fail, for both `check` and `sweep --profile`."""

from collections.abc import Iterable, Sequence

from ..completeness import Completeness
from . import Tally, Verdict

#: In the order in which they are listed.
VERDICTS = ("fail", "known_failure", "pass", "unjudged")


def ranked(rows: Iterable[Verdict]) -> list[Verdict]:
    return sorted(rows, key=lambda row: (VERDICTS.index(row["verdict"]), row["kernel"]))


def without_lanes(kernel: str, note: str | None = None) -> Verdict:
    """The row of a kernel that was asked for, but has no lanes."""
    return Tally(kernel).row("none", note)


def as_failed_run(row: Verdict, failure: str) -> Verdict:
    """A kernel that did not build, or stopped part of the way, fails whatever its lanes show."""
    return row | {"verdict": "fail", "note": f"it did not run: {failure}"}


def problems(rows: Sequence[Verdict], completeness: Completeness) -> list[str]:
    """Why the gate fails. To pass, some kernel must pass, none may fail, and none be incomplete."""
    failed = [row["kernel"] for row in rows if row["verdict"] == "fail"]
    found = [f"failing kernels: {', '.join(failed)}"] if failed else []
    found += completeness.problems
    if not found and not any(row["verdict"] == "pass" for row in rows):
        found.append("nothing passed")
    return found
