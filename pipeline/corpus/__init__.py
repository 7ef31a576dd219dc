"""Reading and writing corpus files, which hold lanes.

`read` recognises a format by the file's content. `write` chooses one by the file's name.
The subpackages `readers` and `parsing` need polars. The modules beside this one do not, so a host
that has only a device can still write every format and read ulpmap's own Parquet and dumps.
"""

import importlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType

import pyarrow as pa

from ..exceptions import InputError, SystemFailure
from ..lanes import Lanes, Provenance
from . import dump, parquet, text_writers
from .reading import Notation, Reading, ReadOptions, Rejects
from .streams import Content, opened

__all__ = ["Content", "Notation", "ReadOptions", "Reading", "Rejects", "opened", "read", "write"]

_COMPRESSIONS = {".gz": "gzip", ".zst": "zstd"}
_READ_ONLY_SUFFIXES = (".json", ".jsonl", ".ndjson", ".feather", ".arrow", ".npz", ".npy", ".xlsx")

#: The readers of binary formats other than Parquet, and the first bytes of their files.
_BINARY = {
    "feather": re.compile(rb"ARROW1|\xff{4}..\0\0", re.DOTALL),
    "npz": re.compile(rb"PK\x03\x04.{26}[^/\0]{1,255}?\.npy", re.DOTALL),
}
#: The first bytes of files that cannot be read, and the advice for each kind.
_REFUSED = (
    (
        rb"\xd0\xcf\x11\xe0|PK\x03\x04.{26}(\[Content_Types|_rels/|docProps/|xl/|mimetype)",
        "this is a spreadsheet or another office document. Save it as CSV.",
    ),
    (rb"\x93NUMPY", "this array has no names: use numpy.savez(file, input=x, output=y)"),
    (rb"FEA1", "this is Feather version 1: save it again as Feather 2, or as Parquet"),
    (rb"\x80[\x02-\x05]", "this is a Python pickle, which is never loaded: save it as Parquet"),
    (
        rb"/\* A probe, written by `ulpmap probe`",
        "this is a probe's source. Compile it, run it on the device, and give its output.",
    ),
    (
        rb"\x7fELF|\xcf\xfa\xed\xfe|MZ\x90\0",
        "this is a program or a library. For a probe, run it and give its output. For a library, "
        "use `ulpmap run --device c:LIBRARY`.",
    ),
    # Zip, 7z, xz, bzip2, a second layer of gzip or zstd, and tar. If an archive's members were
    # stored uncompressed, they would otherwise be read as one file.
    (
        rb"PK\x03\x04|7z\xbc\xaf|\xfd7zXZ|BZh\d1AY|\x1f\x8b|\x28\xb5\x2f\xfd|.{257}ustar[\0 ]",
        "this is an archive, or is not compressed with gzip or zstd alone: unpack it first",
    ),
)


def read(content: Content, reading: Reading) -> Iterator[tuple[Provenance, Lanes]]:
    """Yield a file's lanes in batches, each with its provenance. A run's lanes stay in order."""
    given = reading.catalogue.definitions
    for stated, lanes in _read(content, reading):
        names = {kernel.name for kernel in lanes.kernels}
        yield (stated.with_definitions(given, names) if given else stated), lanes


def _read(content: Content, reading: Reading) -> Iterator[tuple[Provenance, Lanes]]:
    head = content.file.peek(512)
    if head.startswith(parquet.MAGIC):
        with content.seekable_file() as whole, parquet.open_corpus(whole) as file:
            parquet.check_expanded_size(file, content)
            if parquet.is_export(file):
                yield from parquet.read_export(file, reading)
            else:
                yield from _reader("arrow_table").read_parquet(whole, file, content, reading)
    elif binary := next((name for name, magic in _BINARY.items() if magic.match(head)), None):
        with content.seekable_file() as whole:
            yield from _reader(binary).read(whole, content, reading)
    else:
        for magic, advice in _REFUSED:
            if re.match(magic, head, re.DOTALL):
                raise InputError(advice)
        read_rest = dump.read if dump.is_dump(head) else _reader("text").read
        yield from read_rest(content.file, reading)


def write(path: Path, name: str, provenance: Provenance, batches: Iterable[Lanes]) -> None:
    """Write to `path` in the format, and with the compression, that `name` calls for."""
    named = Path(name.lower())
    compression = _COMPRESSIONS.get(named.suffix)
    suffix = Path(named.stem).suffix if compression else named.suffix
    if suffix in _READ_ONLY_SUFFIXES:
        raise InputError(f"cannot write {name}: expected .obs, .csv, .tsv or .parquet")
    if suffix in (".parquet", ".pq"):
        if compression:
            raise InputError(f"cannot write {name}: only text can be compressed")
        parquet.write(path, provenance, batches)
        return
    with path.open("wb") as plain, pa.output_stream(plain, compression) as file:
        if suffix in (".csv", ".tsv"):
            text_writers.write_csv(file, provenance, batches, "," if suffix == ".csv" else "\t")
        else:
            text_writers.write_obs(file, provenance, batches)


def _reader(name: str) -> ModuleType:
    """Import a reader only when it is needed, since polars may not be installed."""
    try:
        importlib.import_module("polars")
    except ImportError:
        raise SystemFailure(
            "reading this file needs polars: install it, or export the run as Parquet"
        ) from None
    return importlib.import_module(f".readers.{name}", __package__)
