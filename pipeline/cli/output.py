"""Printing rows as a table, JSON or CSV. Any uint32 is a bit pattern, and is shown in hex."""

import csv
import json
import math
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, time
from decimal import Decimal
from typing import Any

import pyarrow as pa
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from .messages import printable
from .options import Format

Row = dict[str, Any]

_NUMBER = re.compile(r"[+-]?[\d.]*(e[+-]?\d+)?")


def print_rows(table: pa.Table, form: Format, *, hide_empty: bool = False) -> None:
    """With `hide_empty`, the table format leaves out columns that are empty in every row."""
    if form is Format.JSON:
        separator = "\n"
        sys.stdout.write("[")
        for row in plain_rows(table):
            sys.stdout.write(separator + json.dumps(row))
            separator = ",\n"
        sys.stdout.write("\n]\n")
    elif form is Format.CSV:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(map(_csv_cell, table.column_names))
        writer.writerows(map(_csv_cell, row.values()) for row in plain_rows(table))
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


def plain_rows(table: pa.Table) -> Iterator[Row]:
    """Rows of values that JSON can hold."""
    names = _distinct(table.column_names)
    for batch in table.to_batches(max_chunksize=1 << 14):
        columns = [[_plain(v, column.type) for v in column.to_pylist()] for column in batch.columns]
        yield from (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))


def cell_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, list):
        return " ".join(map(cell_text, value))
    if isinstance(value, Mapping):
        return " ".join(f"{key}={cell_text(item)}" for key, item in value.items())
    if isinstance(value, float):
        return f"{value:.6g}"
    return f"{value:,}" if type(value) is int else str(value)


def _plain(value: Any, kind: pa.DataType) -> Any:
    if value is None:
        return None
    if pa.types.is_uint32(kind):
        return f"0x{value:08x}"
    if pa.types.is_map(kind):
        return {str(key): _plain(item, kind.item_type) for key, item in value}
    if pa.types.is_struct(kind):
        return {field.name: _plain(value[field.name], field.type) for field in kind}
    if isinstance(value, list):
        return [_plain(item, kind.value_type) for item in value]
    if isinstance(value, Decimal):
        return int(value) if kind.scale == 0 else float(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value if isinstance(value, str | int | float) else str(value)


def _csv_cell(value: Any) -> Any:
    if isinstance(value, list | Mapping):
        value = cell_text(value)
    # A name from a file must not become a formula in whichever spreadsheet opens this.
    if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")):
        value = value if _NUMBER.fullmatch(value) else f"'{value}"
    return printable(value) if isinstance(value, str) else value


def _distinct(names: list[str]) -> list[str]:
    """A query may repeat a column's name, and neither column may be lost."""
    seen: list[str] = []
    for name in names:
        while name in seen:
            name += "_"
        seen.append(name)
    return seen


def _has_values(column: pa.ChunkedArray) -> bool:
    return any(value not in (None, "", []) for value in column.to_pylist())


def _is_number(kind: pa.DataType) -> bool:
    is_count = pa.types.is_integer(kind) and not pa.types.is_uint32(kind)
    return bool(is_count or pa.types.is_floating(kind) or pa.types.is_decimal(kind))
