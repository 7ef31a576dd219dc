"""Printing rows as a table, JSON or CSV."""

import sys
from collections.abc import Iterable, Sequence

import pyarrow as pa
from rich.console import Console
from rich.text import Text

from ..lanes.times import moment_text
from ..plain_rows import cell_text, plain_rows, write_csv, write_json
from ..wording import printable
from .layout import Cell, Narrowing, laid_out
from .options import Format
from .wrapping import sentence_width, table_width, wrapped

#: A table with more rows than this folds the rows that have nothing to report.
SHORT_TABLE = 10

_NO_HINTS = Narrowing()


def print_rows(
    table: pa.Table, form: Format, narrowing: Narrowing = _NO_HINTS, *, hide_empty: bool = False
) -> None:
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
        print_table(table.column_names, rows, numeric, narrowing)


def print_records(
    columns: Sequence[str],
    rows: Sequence[Sequence[object]],
    form: Format,
    narrowing: Narrowing = _NO_HINTS,
) -> None:
    table = pa.table({name: [row[i] for row in rows] for i, name in enumerate(columns)})
    print_rows(with_short_times(table, form), form, narrowing)


def print_heading(lines: Iterable[str], form: Format) -> None:
    """Print lines above or below a table. With JSON and CSV they go to standard error instead."""
    stream = sys.stdout if form is Format.TABLE else sys.stderr
    for line in lines:
        print(wrapped(printable(line), sentence_width(stream)), file=stream)


def print_sentences(*lines: str) -> None:
    """Print a paragraph under a table, if it has any lines."""
    if lines:
        print_heading(["", *lines], Format.TABLE)


def print_table(
    headings: Sequence[str],
    rows: Iterable[Sequence[Cell]],
    numeric: Sequence[str] = (),
    narrowing: Narrowing = _NO_HINTS,
) -> None:
    lines = laid_out(headings, rows, numeric, narrowing, table_width(sys.stdout))
    console = Console()
    if not console.is_terminal:
        print("\n".join(line.plain for line in lines))
        return
    with console.capture() as captured:
        console.print(Text("\n").join(lines), soft_wrap=True)
    print(captured.get(), end="")


def with_short_times(table: pa.Table, form: Format) -> pa.Table:
    """A table shows times to the minute. JSON and CSV keep them whole."""
    for place, field in enumerate(table.schema):
        if form is Format.TABLE and pa.types.is_timestamp(field.type):
            texts = [moment and moment_text(moment) for moment in table[place].to_pylist()]
            table = table.set_column(place, field.name, pa.array(texts, pa.string()))
    return table


def _has_values(column: pa.ChunkedArray) -> bool:
    return any(value not in (None, "", []) for value in column.to_pylist())


def _is_number(kind: pa.DataType) -> bool:
    is_count = pa.types.is_integer(kind) and not pa.types.is_uint32(kind)
    return bool(is_count or pa.types.is_floating(kind) or pa.types.is_decimal(kind))
