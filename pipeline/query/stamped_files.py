"""Parquet files that hold a query's rows, and a stamp that says what they were made from."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ..exceptions import InputError
from ..warehouse import footer_checksums
from ..warehouse.files import Damage

_KEY = b"ulpmap-stamp"


def write(path: Path, rows: pa.RecordBatchReader, stamp: Mapping[str, str]) -> None:
    """Replace the file in one step."""
    schema = rows.schema.with_metadata({_KEY: json.dumps(stamp)})
    with footer_checksums.writing(path, lambda sink: parquet_writer(sink, schema)) as file:
        for batch in rows:
            file.write_batch(batch)


def stamp_of(path: Path) -> dict[str, str]:
    """Empty if the file is missing or damaged, or if `write` did not make it."""
    with suppress(Damage), footer_checksums.checked(path).open() as file:
        return dict(json.loads(file.metadata.metadata[_KEY]))
    return {}


def parquet_writer(sink: pa.NativeFile, schema: pa.Schema) -> pq.ParquetWriter:
    try:
        return pq.ParquetWriter(sink, schema, compression="zstd")
    except pa.ArrowNotImplementedError as error:
        raise InputError(f"Parquet cannot hold one of the columns, so cast it: {error}") from None
