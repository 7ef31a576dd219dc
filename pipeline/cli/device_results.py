"""Printing the statistics and verdicts of one or several devices."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from ..query.run_names import describe
from ..warehouse import Run
from .options import Format
from .output import print_heading, print_rows
from .tables.stats import print_stats

if TYPE_CHECKING:
    from ..sweeps.job import Sweep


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
            print_verdicts(each.rows, heading[0], heading[1], *rest)
    if tables:
        print_run_tables(tables, form, name_devices=True)


def print_worst_inputs(
    sweeps: Sequence["Sweep"], form: Format, *, is_main: bool, name_devices: bool
) -> None:
    """JSON and CSV hold one table. If that is another, this list goes to standard error."""
    tables = [RunTable(s.run, s.worst, [describe(s.run, s.run)]) for s in sweeps]
    if is_main:
        print_run_tables(tables, form, name_devices=name_devices)
        return
    for table in tables:
        print_heading(["", *(table.heading if name_devices else ()), "the worst inputs:"], form)
        print_heading(map(_worst_line, table.rows.to_pylist()), form)


def _worst_line(row: dict[str, Any]) -> str:
    line = f"{row['kernel']}({', '.join(row['hex_inputs'])}) = {row['hex_output']}"
    apart = "" if row["ulp"] is None else f", {row['ulp']:,} ulp, error {row['error']:.6g}"
    return f"  {line}  // reference {row['hex_reference']}{apart}"


def _with_device(table: RunTable) -> pa.Table:
    stated, rows = table.run.provenance, table.rows
    first_columns = {"run_id": table.run.run_id, "backend": stated.backend, "device": stated.device}
    for position, (name, value) in enumerate(first_columns.items()):
        rows = rows.add_column(position, name, pa.repeat(value, len(rows)))
    return rows
