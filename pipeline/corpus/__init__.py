"""Corpus files. A format is one module; reading tells them apart by content, writing by name."""

import importlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import pyarrow as pa

from ..exceptions import InputError, SystemFailure
from ..lanes import Lanes, Provenance
from ..text_files import read_text
from . import csv_writer, obs_writer, parquet
from .reading import Notation, Reading, ReadOptions, Rejects
from .streams import Content, opened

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
_ONLY_READ = (".json", ".jsonl", ".ndjson", ".feather", ".arrow", ".npz", ".npy", ".xlsx")

#: The module that reads each binary format but Parquet, by how its files begin.
_BINARY = {
    "feather": re.compile(rb"ARROW1|\xff{4}..\0\0", re.DOTALL),
    "npz": re.compile(rb"PK\x03\x04.{26}[^/\0]{1,255}?\.npy", re.DOTALL),
}
#: How other kinds of file begin, and what to do with each.
_UNREAD = (
    (
        rb"\xd0\xcf\x11\xe0|PK\x03\x04.{26}(\[Content_Types|_rels/|docProps/|xl/|mimetype)",
        "it is a spreadsheet or another office document. Save it as CSV.",
    ),
    (rb"\x93NUMPY", "it is one array, with no names: use numpy.savez(file, input=x, output=y)"),
    (rb"FEA1", "it is in Feather's first format: save it again as Feather 2, or as Parquet"),
    (rb"\x80[\x02-\x05]", "it is a Python pickle, which is never loaded: save it as Parquet"),
    # Zip, 7z, xz, bzip2, gzip or zstd within either, and tar. Plain members would be read as one.
    (
        rb"PK\x03\x04|7z\xbc\xaf|\xfd7zXZ|BZh\d1AY|\x1f\x8b|\x28\xb5\x2f\xfd|.{257}ustar[\0 ]",
        "it is an archive, or is compressed in another way: unpack it first",
    ),
)


def read(content: Content, reading: Reading) -> Iterator[tuple[Provenance, Lanes]]:
    """A file's lanes, in order within each run, with the provenance of each batch."""
    head = content.file.peek(512)
    if head.startswith(parquet.MAGIC):
        with content.whole() as whole, parquet.corpus(whole) as file:
            parquet.require_room(file, content)
            if parquet.is_export(file):
                yield from parquet.read(file)
            else:
                yield from _reader("parquet_table").read(whole, file, content, reading)
    elif binary := next((name for name, magic in _BINARY.items() if magic.match(head)), None):
        with content.whole() as whole:
            yield from _reader(binary).read(whole, content, reading)
    else:
        for magic, advice in _UNREAD:
            if re.match(magic, head, re.DOTALL):
                raise InputError(advice)
        yield from _reader("text_corpus").read(content.file, reading)


def read_toml(path: Path) -> dict[str, Any]:
    from .. import toml_files

    return toml_files.read_toml(path, dict[str, Any])


def write(path: Path, name: str, provenance: Provenance, batches: Iterable[Lanes]) -> None:
    """Write to `path` in the format, and with the compression, that `name` calls for."""
    named = Path(name.lower())
    compression = _COMPRESSIONS.get(named.suffix)
    suffix = Path(named.stem).suffix if compression else named.suffix
    if suffix in _ONLY_READ:
        raise InputError(f"cannot write {name}: expected .obs, .csv, .tsv or .parquet")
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


def _reader(name: str) -> ModuleType:
    """Imported late, since it needs polars and a bare device host has none."""
    try:
        importlib.import_module("polars")
    except ImportError:
        raise SystemFailure(
            "reading this file needs polars: install it, or export the run as Parquet"
        ) from None
    return importlib.import_module(f".{name}", __package__)
