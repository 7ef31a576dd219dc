"""Arrow rows as JSON or CSV. Any uint32 is a bit pattern, and is written in hex."""

import csv
import json
import math
import re
from collections.abc import Iterator, Mapping
from datetime import date, time
from decimal import Decimal
from typing import Any, TextIO, TypeAlias

import pyarrow as pa

from .wording import printable

Row = dict[str, Any]
Rows: TypeAlias = pa.Table | pa.RecordBatchReader

_NUMBER = re.compile(r"[+-]?[\d.]*(e[+-]?\d+)?")


def write_json(rows: Rows, file: TextIO) -> None:
    separator = "\n"
    file.write("[")
    for row in plain_rows(rows):
        file.write(separator + json.dumps(row))
        separator = ",\n"
    file.write("\n]\n")


def write_csv(rows: Rows, file: TextIO) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_csv_cell, rows.schema.names))
    writer.writerows(map(_csv_cell, row.values()) for row in plain_rows(rows))


def plain_rows(rows: Rows) -> Iterator[Row]:
    """Rows of values that JSON can hold."""
    names = distinct_names(rows.schema.names)
    for batch in rows.to_batches(1 << 14) if isinstance(rows, pa.Table) else rows:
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


def distinct_names(names: list[str]) -> list[str]:
    """A query may repeat a column's name, and neither column may be lost."""
    seen: list[str] = []
    for name in names:
        while name in seen:
            name += "_"
        seen.append(name)
    return seen
