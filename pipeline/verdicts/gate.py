"""From each kernel's verdict to one for the whole run."""

from collections.abc import Iterable, Sequence

from .tally import Verdict

VERDICTS = ("fail", "known_failure", "pass", "unjudged")


def ranked(rows: Iterable[Verdict]) -> list[Verdict]:
    return sorted(rows, key=lambda row: (VERDICTS.index(row["verdict"]), row["kernel"]))


def objections(rows: Sequence[Verdict]) -> list[str]:
    """A gate needs a pass, no failure, and no lane that could have been judged and was not."""
    found = {row["verdict"] for row in rows}
    if failed := [row["kernel"] for row in rows if row["verdict"] == "fail"]:
        return [f"these fail: {', '.join(failed)}"]
    if partial := [row["kernel"] for row in rows if row["coverage"] == "partial"]:
        return [f"these need `sweep --profile`, to judge the lanes not kept: {', '.join(partial)}"]
    if "pass" in found:
        return []
    return ["nothing passed" if "known_failure" in found else "nothing was judged"]
