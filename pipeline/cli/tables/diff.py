"""The tables of `diff`."""

from ...analysis.diff.lane_diff import Diff
from ...wording import plural
from ..layout import Narrowing
from ..options import Format
from ..output import print_heading, print_rows


def print_diff(result: Diff, form: Format) -> None:
    print_heading([f"left:  {result.sources[0]}", f"right: {result.sources[1]}"], form)
    if form is not Format.TABLE:
        print_rows(result.rows.to_arrow(), form)
    elif result.differences:
        print()
        print_rows(result.summary.to_arrow(), form)
        print()
        print_rows(result.rows.to_arrow(), form, Narrowing(wrapping=("inputs", "left", "right")))
        print()
    if not (result.compared or result.differences):
        print_heading([f"SKIPPED: did not compare {result.skipped[0]}"], form)
        return
    unit = "differing block" if "blocks" in result.summary else "difference"
    conclusion = [
        plural(result.differences, unit),
        f"{plural(result.compared, 'input')} compared",
        *(f"not compared: {skipped}" for skipped in result.skipped),
    ]
    if len(result.rows) < result.differences:
        conclusion.append(f"the first {len(result.rows):,} are shown (see --limit)")
    print_heading(["; ".join(conclusion)], form)
