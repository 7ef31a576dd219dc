"""Reading NumPy's .npz files: an array for each column. Nothing is ever unpickled."""

import io
import math
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from tokenize import TokenError
from typing import IO, Any, Self

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy
from numpy.typing import NDArray

from ...exceptions import InputError
from ...floats import BF16, E5M2
from ...lanes import Lanes, Provenance
from ..parquet import BLOCK_LANES
from ..parsing.columns import Layout, column_role, missing_columns_message
from ..reading import Reading
from ..streams import Content
from . import arrow_table

_READ_ERRORS = (
    zipfile.BadZipFile, zlib.error, pa.ArrowException, EOFError, OSError, ValueError,
    RuntimeError, SyntaxError, TokenError,
)  # fmt: skip

#: How NumPy describes an array of ml_dtypes: the integers to read it as, and its format. The 8-bit
#: types other than e5m2 cannot be told apart. NumPy cannot read its own description of e5m2.
_RAW_TYPES = {
    b"<V2": (b"<u2", BF16.name),
    b"<f1": (b"|u1", E5M2.name),
    b"<V1": (b"|u1", ""),
    # The same arrays, once they have been loaded and saved again.
    b"|V2": (b"<u2", ""),
    b"|V1": (b"|u1", ""),
}
_MAX_HEADER_BYTES = 1 << 16
_DESCR = re.compile(rb"(?<='descr': ')...(?=')")


@dataclass
class _Array:
    """One array of the file, read from its start a block at a time."""

    name: str
    file: IO[bytes]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    #: See `arrow_table.RAW_FORMAT`.
    raw_format: str | None
    #: How many of its items belong to each lane. 0 for one value that stands for all lanes.
    width: int = 1

    @classmethod
    def of(cls, archive: zipfile.ZipFile, name: str) -> Self:
        file = archive.open(f"{name}.npy")
        shape, is_fortran, dtype, raw_format = _read_header(file)
        if dtype.kind not in "biufUSM" or not dtype.itemsize:
            raise InputError(
                f"expected numbers or text in the array {name}; found {dtype}. Python objects "
                f"are never loaded: convert them first, as with astype(str)."
            )
        if (
            math.prod(shape) * dtype.itemsize
            != archive.getinfo(f"{name}.npy").file_size - file.tell()
        ):
            raise ValueError(f"the array {name} does not have the size that it states")
        if is_fortran:
            file = io.BytesIO(np.frombuffer(file.read(), dtype).reshape(shape, order="F").tobytes())
        return cls(name, file, shape, dtype, raw_format)

    @property
    def field(self) -> pa.Field:
        raw = None if self.raw_format is None else {arrow_table.RAW_FORMAT: self.raw_format}
        return pa.field(self.name, self.next_block(0).type, metadata=raw)

    def next_block(self, lanes: int) -> pa.Array:
        if not self.width:
            self.file.seek(-self.dtype.itemsize, io.SEEK_END)
            return pa.DictionaryArray.from_arrays(np.zeros(lanes, np.int32), self._items(1))
        items = self._items(lanes * self.width)
        return items if self.width == 1 else pa.FixedSizeListArray.from_arrays(items, self.width)

    def _items(self, count: int) -> pa.Array:
        items: NDArray[Any] = np.frombuffer(self.file.read(count * self.dtype.itemsize), self.dtype)
        return pa.array(items.astype(self.dtype.newbyteorder("="), copy=False))


def read(
    source: IO[bytes], content: Content, reading: Reading
) -> Iterator[tuple[Provenance, Lanes]]:
    try:
        with zipfile.ZipFile(source) as archive:
            yield from _read(archive, content, reading)
    except _READ_ERRORS as error:
        raise InputError(f"the file cannot be read as a NumPy .npz file: {error}") from None


def _read(
    archive: zipfile.ZipFile, content: Content, reading: Reading
) -> Iterator[tuple[Provenance, Lanes]]:
    names = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
    layout = Layout.of(names)
    if layout is None:
        raise InputError(missing_columns_message(names))
    content.check_expanded_size(sum(member.file_size for member in archive.infolist()))
    arrays = {name: _Array.of(archive, name) for name in names if column_role(name)}
    output = arrays[names[layout.positions["out_bits"]]]
    count = math.prod(output.shape)
    for array in arrays.values():
        array.width = _width(array, output)
    lane_bytes = sum(array.width * array.dtype.itemsize for array in arrays.values())
    step = max(min(BLOCK_LANES, arrow_table.MAX_BLOCK_BYTES // lane_bytes), 1)

    def batches(wanted: list[str]) -> Iterator[pa.RecordBatch]:
        for start in range(0, count, step):
            lanes = min(step, count - start)
            yield pa.record_batch({name: arrays[name].next_block(lanes) for name in wanted})

    types = [arrays[name].field if name in arrays else (name, pa.null()) for name in names]
    yield from arrow_table.read(pa.schema(types), batches, content, reading)


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any], str | None]:
    """An array's shape, whether it is in Fortran's order, its dtype and its raw format."""
    is_version_1 = npy.read_magic(file) == (1, 0)
    header = file.read(2 if is_version_1 else 4)
    header += file.read(min(int.from_bytes(header, "little"), _MAX_HEADER_BYTES))
    descr, raw_format = _DESCR.search(header), None
    if descr and descr[0] in _RAW_TYPES:
        unsigned, raw_format = _RAW_TYPES[descr[0]]
        header = _DESCR.sub(unsigned, header, 1)
    read_header = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
    return *read_header(io.BytesIO(header)), raw_format


def _width(array: _Array, output: _Array) -> int:
    if array.shape == output.shape:
        return 1
    if math.prod(array.shape) == 1:
        return 0
    if column_role(array.name) == "inputs" and array.shape[:-1] == output.shape and array.shape[-1]:
        return array.shape[-1]
    raise InputError(
        f"expected the array {array.name} to have the shape of {output.name}, {output.shape}, or "
        f"to be one value; found {array.shape}"
    )
