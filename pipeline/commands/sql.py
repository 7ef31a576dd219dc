"""`sql`: run the user's own query over the warehouse's views."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import overload

import duckdb
import polars as pl
import pyarrow as pa

from ..exceptions import InputError
from ..plain_rows import write_csv
from ..query import user_sql
from ..query.connections import as_frame
from ..query.run_names import Location
from ..query.stamped_files import parquet_writer
from ..query.user_sql import Result
from ..text_files import read_text
from ..warehouse import Warehouse
from ..warehouse.files import arrow_file
from ..warehouse.output_files import output_file
from ..warehouse.purging import read_beside_purges
from .schema import SCHEMA

Query = str | os.PathLike[str]


@overload
def sql(query: Query, output: None = None, *, warehouse: Location = None) -> pl.DataFrame: ...
@overload
def sql(query: Query, output: str | os.PathLike[str], *, warehouse: Location = None) -> Path: ...
def sql(
    query: Query, output: Location = None, *, warehouse: Location = None
) -> pl.DataFrame | Path:
    """The result of a query, or of a file of SQL. The tables that it reads are refreshed first.

    With `output`, the rows go to that .parquet or .csv file instead, and its path is returned.
    """
    if output is None:
        return as_frame(sql_as_arrow(query, warehouse))
    path = Path(output)
    write = {".parquet": _write_parquet, ".csv": _write_csv}.get(path.suffix.lower())
    if write is None:
        raise InputError(f"cannot write {path}: expected a name that ends in .parquet or .csv")
    Warehouse.at(warehouse).require_outside(path)
    with output_file(path, []) as draft:
        _execute(query, warehouse, lambda rows: write(user_sql.as_stream(rows), draft))
    return path


def sql_as_arrow(query: Query, warehouse: Location = None) -> pa.Table:
    return _execute(query, warehouse, lambda rows: rows.to_arrow_table())


def _execute(
    query: Query, warehouse: Location, consume: Callable[[duckdb.DuckDBPyRelation], Result]
) -> Result:
    is_file = not isinstance(query, str) or re.fullmatch(r"(?i)-|[^\n;']*\.sql", query)
    text = read_text(Path(query)) if is_file else str(query)
    return read_beside_purges(
        Warehouse.existing(warehouse), lambda facts: user_sql.execute(SCHEMA, facts, text, consume)
    )


def _write_parquet(rows: pa.RecordBatchReader, path: Path) -> None:
    with arrow_file(path, "wb") as sink, parquet_writer(sink, rows.schema) as file:
        for batch in rows:
            file.write_batch(batch)


def _write_csv(rows: pa.RecordBatchReader, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        write_csv(rows, file)
