"""Printing the statistics and verdicts of one or several devices."""

import logging
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pyarrow as pa

from ..plain_rows import Row, plain_rows
from ..query.run_names import describe
from ..warehouse import Run
from ..wording import counted
from .options import Format
from .output import print_heading, print_rows
from .tables.stats import print_stats
from .wrapping import sentence_width

if TYPE_CHECKING:
    from ..sweeps.job import Sweep

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunTable:
    """One run's rows, and the lines to print above and below them."""

    run: Run
    rows: pa.Table
    heading: Sequence[str]
    footer: Sequence[str] = ()


@dataclass(frozen=True)
class RunVerdicts:
    """One run's result under a profile or a limit."""

    run: Run
    rows: pa.Table
    profile: str
    objections: Sequence[str]
    skipped: Sequence[str]


def print_run_tables(tables: Sequence[RunTable], form: Format, *, name_devices: bool) -> None:
    """Print a table for each run. JSON and CSV must be one table, so each row names its device."""
    if name_devices and form is not Format.TABLE:
        for table in tables:
            print_heading([*table.heading, *table.footer], form)
        print_rows(pa.concat_tables(map(_with_device, tables), promote_options="permissive"), form)
        return
    for table in tables:
        if table is not tables[0]:
            print()
        print_stats(table.rows, table.run.catalogue, table.heading, form)
        print_heading(table.footer, form)


def print_run_verdicts(results: Sequence[RunVerdicts], form: Format, *, name_devices: bool) -> None:
    from .tables.check import conclusion, print_verdicts

    tables = []
    for each in results:
        heading = describe(each.run, each.run), each.profile
        if name_devices and form is not Format.TABLE:
            footer = [conclusion(each.rows, each.objections)]
            tables.append(RunTable(each.run, each.rows, heading, footer))
        else:
            print_heading([""], form)
            rest = each.objections, form, each.skipped, each.run.catalogue
            is_named = form is Format.TABLE and len(results) == 1  # Above its statistics.
            print_verdicts(each.rows, None if is_named else heading[0], each.profile, *rest)
    if tables:
        print_run_tables(tables, form, name_devices=True)


def print_worst_inputs(
    sweeps: Sequence["Sweep"], form: Format, *, is_main: bool, name_devices: bool
) -> None:
    """JSON and CSV hold one table. If that is another, this list goes to standard error."""
    tables = [RunTable(s.run, s.worst, [describe(s.run, s.run)]) for s in sweeps]
    if is_main:
        print_run_tables(tables, form, name_devices=name_devices)
        for sweep in sweeps:
            counts = {row["kernel"]: row["incomparable"] for row in sweep.rows.to_pylist()}
            if nans := {name: lanes for name, lanes in counts.items() if lanes}:
                message = "these lanes have a NaN against a number, and so no rank here: %s"
                log.warning(message, counted(nans))
        return
    width = sentence_width(sys.stdout if form is Format.TABLE else sys.stderr)
    for table, sweep in zip(tables, sweeps, strict=True):
        print_heading(["", *(table.heading if name_devices else ()), "the worst inputs:"], form)
        lanes = list(plain_rows(table.rows))
        for kernel in sweep.rows["kernel"].to_pylist():
            print_heading(_worst_lines([x for x in lanes if x["kernel"] == kernel], width), form)


def _worst_lines(lanes: list[Row], width: int) -> Iterator[str]:
    """One kernel's lines. A lane with no error, such as a NaN that is right, is not listed."""
    listed = [lane for lane in lanes if lane["ulp"] or lane["error"] != 0]
    for lane in listed:
        inputs = ", ".join(map(_float_or_nan_bits, lane["hex_inputs"], lane["inputs"]))
        output, reference = (
            _float_or_nan_bits(lane[f"hex_{name}"], lane[name]) for name in ("output", "reference")
        )
        apart = "" if lane["ulp"] is None else f", {lane['ulp']:,} ulp, error {lane['error']:.6g}"
        call, comment = (
            f"  {lane['kernel']}({inputs}) = {output}",
            f"// reference {reference}{apart}",
        )
        line = f"{call}  {comment}"
        yield line if len(line) <= width else f"{call}\n    {comment}"
    if len(listed) < len(lanes):
        other = "other " * bool(listed)
        yield f"  // {lanes[0]['kernel']} has no error in any {other}lane that has a distance"


def _float_or_nan_bits(hex_float: str, bits: str) -> str:
    """`nan` would not say which NaN it is."""
    return bits if hex_float == "nan" else hex_float


def _with_device(table: RunTable) -> pa.Table:
    stated, rows = table.run.provenance, table.rows
    first_columns = {"run_id": table.run.run_id, "backend": stated.backend, "device": stated.device}
    for position, (name, value) in enumerate(first_columns.items()):
        rows = rows.add_column(position, name, pa.repeat(value, len(rows)))
    return rows
