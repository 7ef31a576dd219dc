"""The tables that are laid out for people: the approximation map, and a diff."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pyarrow as pa
from rich.text import Text

from ..catalogue import CATALOGUE
from ..floats.text import decimal_text
from ..wording import plural
from .options import Format
from .output import Row, cell_text, plain_rows, print_heading, print_rows, print_table

if TYPE_CHECKING:
    from ..analysis.diff.lane_diff import Diff

_COUNTS = ("lanes", "exact", "diverged", "incomparable", "max_ulp", "mean_ulp", "max_error")


def print_stats(table: pa.Table, heading: Iterable[str], form: Format) -> None:
    print_heading(heading, form)
    if form is not Format.TABLE or "max_ulp" not in table.column_names:
        print_rows(table, form)
        return
    keys = [
        name
        for name in ("kernel", "coverage", "sign", "binade", "class")
        if name in table.column_names
    ]
    rows = (
        [*(cell_text(row[key]) for key in keys), *(_count(row, n) for n in _COUNTS), *_witness(row)]
        for row in plain_rows(table)
    )
    print()
    print_table([*keys, *_COUNTS, "worst inputs", "output, reference"], rows, ("binade", *_COUNTS))
    if any(table["incomparable"].to_pylist()):
        print("\n! marks lanes where one of output and reference is NaN: they have no distance.")
    if "coverage" in keys and "search" in table["coverage"].to_pylist():
        print("\nA search tries only some operands, so its maxima are lower bounds.")


def print_diff(result: "Diff", form: Format) -> None:
    print_heading([f"left:  {result.sources[0]}", f"right: {result.sources[1]}"], form)
    if form is not Format.TABLE:
        print_rows(result.rows.to_arrow(), form)
    elif result.differences:
        print()
        print_rows(result.summary.to_arrow(), form)
        print()
        print_rows(result.rows.to_arrow(), form)
        print()
    if not (result.compared or result.differences):
        print_heading([f"SKIPPED: did not compare {result.skipped[0]}"], form)
        return
    verdict = [
        plural(
            result.differences, "differing block" if "blocks" in result.summary else "difference"
        ),
        f"{plural(result.compared, 'input')} compared",
        *(f"not compared: {skipped}" for skipped in result.skipped),
    ]
    if len(result.rows) < result.differences:
        verdict.append(f"the first {len(result.rows):,} are shown (see --limit)")
    print_heading(["; ".join(verdict)], form)


def _count(row: Row, name: str) -> str | Text:
    if name == "incomparable" and row[name]:
        return Text(f"! {row[name]:,}", style="bold red")
    if name == "max_error" and row[name] is not None and row[name] < 1000:
        return f"{row[name]:.4f}"
    if name == "mean_ulp" and row[name] is not None:
        return f"{row[name]:.4g}"
    return cell_text(row[name])


def _witness(row: Row) -> tuple[str, str]:
    """The worst lane if any is wrong, and the first incomparable one."""
    kernel = CATALOGUE[row["kernel"]]
    takes_floats = kernel.operands == "float"
    inputs, outputs = [], []
    if row["diverged"]:
        inputs = [with_value(bits) if takes_floats else bits for bits in row["worst_inputs"]]
        outputs = [row["worst_output"], row["worst_reference"]]
        outputs = [with_value(bits) if kernel.is_float else bits for bits in outputs]
    for bits in row["incomparable_inputs"] or ():
        inputs.append(f"{with_value(bits) if takes_floats else bits} !")
    return "\n".join(inputs), "\n".join(outputs)


def with_value(bits: str) -> str:
    return f"{bits} {decimal_text(int(bits, 16))}"
