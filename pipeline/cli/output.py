"""Printing rows as a table, JSON or CSV."""

import sys
from collections.abc import Iterable, Sequence

import pyarrow as pa
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..plain_rows import cell_text, plain_rows, write_csv, write_json
from ..wording import printable
from .options import Format


def print_rows(table: pa.Table, form: Format, *, hide_empty: bool = False) -> None:
    """With `hide_empty`, the table format leaves out columns that are empty in every row."""
    if form is Format.JSON:
        write_json(table, sys.stdout)
    elif form is Format.CSV:
        write_csv(table, sys.stdout)
    else:
        if hide_empty and len(table):
            table = table.select([n for n in table.column_names if _has_values(table[n])])
        numeric = [field.name for field in table.schema if _is_number(field.type)]
        rows = ([cell_text(value) for value in row.values()] for row in plain_rows(table))
        print_table(table.column_names, rows, numeric)


def print_records(columns: Sequence[str], rows: Sequence[Sequence[object]], form: Format) -> None:
    print_rows(pa.table({name: [row[i] for row in rows] for i, name in enumerate(columns)}), form)


def print_heading(lines: Iterable[str], form: Format) -> None:
    """Print lines above a table. With JSON and CSV they go to standard error instead."""
    for line in lines:
        print(printable(line), file=sys.stdout if form is Format.TABLE else sys.stderr)


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[str | Text]], numeric: Sequence[str] = ()
) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in headings:
        table.add_column(
            Text(printable(heading)), justify="right" if heading in numeric else "left"
        )
    for row in rows:
        table.add_row(*(Text(printable(cell)) if isinstance(cell, str) else cell for cell in row))
    # The console is wide enough never to cut a cell: a shortened bit pattern is a wrong number.
    console = Console(width=1 << 16)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def _has_values(column: pa.ChunkedArray) -> bool:
    return any(value not in (None, "", []) for value in column.to_pylist())


def _is_number(kind: pa.DataType) -> bool:
    is_count = pa.types.is_integer(kind) and not pa.types.is_uint32(kind)
    return bool(is_count or pa.types.is_floating(kind) or pa.types.is_decimal(kind))
