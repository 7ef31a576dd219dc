"""Parquet files that carry a SHA-256 of their own name and bytes in the footer.

The index and the references use this. Any process may replace them at any time, so a separate
manifest could not be kept up to date.
"""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from .files import Checked, arrow_file, publishing, reading

_MARK = b"ulpmap-sha256:"
_DIGITS = 64
# Only the Arrow schema and the writer's name follow the checksum. This allows for 5,000 columns.
_TAIL_BYTES = 1 << 19
_CHUNK_BYTES = 1 << 18


@contextmanager
def writing(
    path: Path, writer: Callable[[pa.NativeFile], pq.ParquetWriter]
) -> Iterator[pq.ParquetWriter]:
    """Write tables to a draft, which gets its checksum and becomes `path` if the block succeeds."""
    with publishing(path) as draft:
        with arrow_file(draft, "wb") as sink, writer(sink) as tables:
            yield tables
            tables.add_key_value_metadata({"checksum": _MARK + b"0" * _DIGITS})
        with draft.open("r+b") as file:
            place, digest = _expected_checksum(path.name, file)
            file.seek(place)
            file.write(digest)


def checked(path: Path) -> Checked:
    """Raises Damage unless the file is as it was written, and under the same name."""
    with reading(path), path.open("rb") as file:
        place, digest = _expected_checksum(path.name, file)
        file.seek(place)
        if file.read(_DIGITS) != digest:
            raise ValueError("its checksum does not match")
    return Checked(path)


def _expected_checksum(name: str, file: BinaryIO) -> tuple[int, bytes]:
    """The offset of the checksum's digits in the file, and the digits that should be there."""
    tail_start = file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
    before, mark, after = file.read().rpartition(_MARK)
    if not mark:
        raise ValueError("it has no checksum")
    digest = hashlib.sha256(os.fsencode(name))
    file.seek(0)
    for start in range(0, tail_start, _CHUNK_BYTES):
        digest.update(file.read(min(_CHUNK_BYTES, tail_start - start)))
    digest.update(before + mark + after[_DIGITS:])
    return tail_start + len(before + mark), digest.hexdigest().encode()
