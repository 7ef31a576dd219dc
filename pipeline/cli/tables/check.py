"""The table of `check`, which `sweep --profile` prints too."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from rich.text import Text

from ...analysis.check.gate import VERDICTS
from ...catalogue import Catalogue
from ...lanes.times import moment_text
from ...plain_rows import Row, cell_text, plain_rows
from ...wording import plural
from ..layout import Narrowing
from ..options import Format
from ..output import SHORT_TABLE, print_heading, print_rows, print_sentences, print_table
from .lanes import lane_text, output_text

if TYPE_CHECKING:
    from ...analysis.check.run_check import Check

_COUNTS = ("judged", "violations", "unjudged", "flushed", "observations", "badly_wrong")
_ENDS = ("allowed_low", "allowed_high")
_FLOAT32 = Catalogue()
_STYLES = {"fail": "bold red", "known_failure": "yellow", "pass": "green", "unjudged": "dim"}
_WORST_LANES = {
    "fail": "The worst violations:",
    "known_failure": "The worst lanes that known failures excused:",
}


def print_verdicts(
    table: pa.Table,
    run: str | None,
    profile: str,
    problems: Sequence[str],
    form: Format,
    skipped: Sequence[str] = (),
    catalogue: Catalogue = _FLOAT32,
) -> None:
    """`run` is None if it has just been named. `catalogue` is the run's."""
    print_heading(filter(None, [run, f"profile: {profile}"]), form)
    if form is Format.TABLE:
        rows = list(plain_rows(table))
        _print_kernels(rows)
        for verdict, heading in _WORST_LANES.items():
            worst = [row for row in rows if row["worst_inputs"] and row["verdict"] == verdict]
            _print_lines(heading, [_violation(catalogue, row) for row in worst])
        badly_wrong = [_badly_wrong(catalogue, row) for row in rows if row["badly_wrong_inputs"]]
        _print_lines("Allowed, but badly wrong:", badly_wrong)
        print()
    else:
        print_rows(table, form)
    last = conclusion(table, problems)
    unsaid = (text for text in skipped if f"left out {text}:" not in last)
    print_heading([*(f"not judged: {text}" for text in unsaid), last], form)


def _print_kernels(rows: list[Row]) -> None:
    """In a long table, the kernels that pass with nothing to remark on share a line."""
    plain = [row for row in rows if _is_plain_pass(row) and len(rows) > SHORT_TABLE]
    if shown := [row for row in rows if row not in plain]:
        print()
        headings = ["kernel", "verdict", "coverage", *_COUNTS, "note"]
        narrowing = Narrowing(prose=["note"], spare=["observations", "flushed"])
        print_table(headings, map(_cells, shown), _COUNTS, narrowing)
    for coverage in dict.fromkeys(row["coverage"] for row in plain):
        names = [row["kernel"] for row in plain if row["coverage"] == coverage]
        print_sentences(
            f"Every lane passes in {plural(len(names), 'kernel')} (coverage: {coverage}): "
            f"{', '.join(names)}."
        )


def _is_plain_pass(row: Row) -> bool:
    remarks = ("violations", "unjudged", "flushed", "badly_wrong", "note")
    return row["verdict"] == "pass" and not any(row[name] for name in remarks)


def print_selection(result: "Check", form: Format) -> None:
    """The table has a row for each run. JSON and CSV have a row for each kernel of each run."""
    if form is Format.TABLE:
        rows: list[list[str | Text]] = []
        for run, part in result.parts:
            stated, verdict = run.provenance, "pass" if part.passed else "fail"
            where = moment_text(run.time), stated.host, stated.device, stated.driver, part.profile
            cells = map(cell_text, (run.run_id, *where))
            rows.append([*cells, Text(verdict, style=_STYLES[verdict]), "; ".join(part.objections)])
        headings = ["run_id", "time", "host", "device", "driver", "profile", "verdict", "why"]
        narrowing = Narrowing(["why"], spare=["driver", "profile", "time"], wrapping=["device"])
        print_table(headings, rows, (), narrowing)
        print()
    else:
        print_rows(result.rows.to_arrow(), form)
    failed, runs = (
        sum(not part.passed for _, part in result.parts),
        plural(len(result.parts), "run"),
    )
    unjudged = plural(int(result.rows["unjudged"].sum()), "lane")
    outcome = f"FAILED: {failed:,} of {runs}" if failed else f"PASSED: {runs}"
    objections = () if form is Format.TABLE else result.objections
    print_heading([*objections, f"{outcome} ({unjudged} unjudged)"], form)


def conclusion(table: pa.Table, problems: Sequence[str]) -> str:
    kernels = Counter(table["verdict"].to_pylist())
    counts = ", ".join(f"{kernels[verdict]} {verdict}" for verdict in VERDICTS if kernels[verdict])
    unjudged = plural(sum(table["unjudged"].to_pylist()), "lane")
    outcome = f"FAILED: {'; '.join(problems)}" if problems else "PASSED"
    return f"{outcome} (kernels: {counts}; {unjudged} unjudged)"


def _cells(row: Row) -> list[str | Text]:
    verdict = Text(row["verdict"], style=_STYLES[row["verdict"]])
    counts = (cell_text(row[name] or None) for name in _COUNTS)
    return [row["kernel"], verdict, row["coverage"], *counts, (row["note"] or "").split("\n")[0]]


def _print_lines(heading: str, lines: list[str]) -> None:
    if lines:
        print_heading(["", heading, *(f"  {line}" for line in lines)], Format.TABLE)


def _violation(catalogue: Catalogue, row: Row) -> str:
    kernel = catalogue.named(row["kernel"])
    ends = dict.fromkeys(output_text(kernel, row[end]) for end in _ENDS)
    lane = lane_text(kernel, row["worst_inputs"], row["worst_output"])
    low, high = (kernel.dtype.ordinal(np.array([int(row[end], 16)], np.uint32)) for end in _ENDS)
    if kernel.is_float and low > high:
        return f"{lane}; no float is near enough to the exact value"
    return f"{lane}; allowed: {' to '.join(ends)}"


def _badly_wrong(catalogue: Catalogue, row: Row) -> str:
    kernel = catalogue.named(row["kernel"])
    lane = lane_text(kernel, row["badly_wrong_inputs"], row["badly_wrong_output"])
    return f"{lane}; right: {output_text(kernel, row['badly_wrong_reference'])}"
