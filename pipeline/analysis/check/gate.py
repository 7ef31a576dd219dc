"""From each kernel's verdict to one answer, which `check` and `sweep --profile` share."""

from collections.abc import Iterable, Sequence

from ..account import Account
from . import Tally, Verdict

VERDICTS = ("fail", "known_failure", "pass", "unjudged")


def ranked(rows: Iterable[Verdict]) -> list[Verdict]:
    return sorted(rows, key=lambda row: (VERDICTS.index(row["verdict"]), row["kernel"]))


def without_lanes(kernel: str, note: str | None = None) -> Verdict:
    """The row of a kernel that was asked for, and has no lanes."""
    return Tally(kernel).row("none", note)


def as_failed_run(row: Verdict, failure: str) -> Verdict:
    """A kernel that did not build, or stopped part of the way, fails whatever its lanes show."""
    return row | {"verdict": "fail", "note": f"it did not run: {failure}"}


def objections(rows: Sequence[Verdict], account: Account) -> list[str]:
    """A yes needs a kernel that passes, none that fails, and an account with no objection."""
    failed = [row["kernel"] for row in rows if row["verdict"] == "fail"]
    found = [f"these fail: {', '.join(failed)}"] if failed else []
    found += account.objections
    if not found and not any(row["verdict"] == "pass" for row in rows):
        found.append("nothing passed")
    return found
