"""Corpus files. A format is one module; reading tells them apart by content, writing by name."""

import importlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa

from ..exceptions import InputError, SystemFailure
from ..records import Lanes, Provenance
from . import csv_writer, obs_writer, parquet
from .encoding import decoded
from .reading import Notation, Reading, ReadOptions, Rejects
from .streams import Content, opened
from .toml import read_toml

__all__ = [
    "Content",
    "Notation",
    "ReadOptions",
    "Reading",
    "Rejects",
    "opened",
    "read",
    "read_text",
    "read_toml",
    "write",
]

_COMPRESSIONS = {".gz": "gzip", ".zst": "zstd"}
# Zip, 7z, xz, bzip2, gzip or zstd within either, and tar. Their plain members would be read as one.
_ARCHIVE = re.compile(
    rb"PK\x03\x04|7z\xbc\xaf|\xfd7zXZ|BZh\d1AY|\x1f\x8b|\x28\xb5\x2f\xfd|.{257}ustar[\0 ]",
    re.DOTALL,
)


def read(content: Content, reading: Reading) -> Iterator[tuple[Provenance, Lanes]]:
    """A file's lanes in order, with the provenance that it states for each batch."""
    head = content.file.peek(512)
    if _ARCHIVE.match(head):
        raise InputError("it is an archive, or is compressed in another way: unpack it first")
    if not head.startswith(parquet.MAGIC):
        _need_polars()
        from . import text_corpus

        yield from text_corpus.read(content.file, reading)
        return
    with content.whole() as whole, parquet.corpus(whole) as file:
        if parquet.is_export(file):
            yield from parquet.read(file)
        else:
            _need_polars()
            from . import parquet_table

            yield from parquet_table.read(file, content, reading)


def read_text(path: Path) -> str:
    """A small text file, such as a user's source, however it was saved."""
    with opened(path) as content, decoded(content.file) as text:
        return text.read().removeprefix("\ufeff")


def write(path: Path, name: str, provenance: Provenance, batches: Iterable[Lanes]) -> None:
    """Write to `path` in the format, and with the compression, that `name` calls for."""
    named = Path(name.lower())
    compression = _COMPRESSIONS.get(named.suffix)
    suffix = Path(named.stem).suffix if compression else named.suffix
    if suffix in (".parquet", ".pq") and compression:
        raise InputError(f"cannot write {name}: only text can be compressed")
    if suffix in (".parquet", ".pq"):
        parquet.write(path, provenance, batches)
        return
    with path.open("wb") as plain, pa.output_stream(plain, compression) as file:
        if suffix in (".csv", ".tsv"):
            csv_writer.write(file, provenance, batches, "," if suffix == ".csv" else "\t")
        else:
            obs_writer.write(file, provenance, batches)


def _need_polars() -> None:
    try:
        importlib.import_module("polars")
    except ImportError:
        raise SystemFailure(
            "reading this file needs polars: install it, or export the run as Parquet"
        ) from None
