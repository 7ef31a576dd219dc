"""Reading the typed columns of Parquet, Feather and .npz files, by the same rules as CSV cells."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import IO

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ...exceptions import InputError
from ...floats import F16, F32, FORMATS
from ...lanes import Lanes, Provenance
from ..parquet import BLOCK_LANES
from ..parsing.column_types import ColumnType
from ..parsing.columns import FILTER_ROLE, Layout, missing_columns_message
from ..parsing.fields import NO_ROWS, VALUE_COLUMNS
from ..parsing.table import TableReader
from ..parsing.values import EMPTY
from ..reading import Reading
from ..streams import Content

_VALUE_ROLES = (*VALUE_COLUMNS, "inputs")
_MIN_LANE_BYTES = 8
MAX_BLOCK_BYTES = 32 << 20

#: In the metadata of a column of unsigned integers that stand for a type that Arrow lacks. Its
#: value is the name of their format, or is empty if that is not known.
RAW_FORMAT = b"ulpmap raw format"

#: A function that reads the named columns.
Batches = Callable[[list[str]], Iterable[pa.RecordBatch]]


def read(
    schema: pa.Schema, batches: Batches, content: Content, reading: Reading
) -> Iterator[tuple[Provenance, Lanes]]:
    layout = Layout.of(schema.names)
    if layout is None:
        raise InputError(missing_columns_message(schema.names))
    for name, position in list(layout.positions.items()):
        column = schema.field(position)
        if not _is_readable(_item_type(column.type)):
            if not name.startswith(FILTER_ROLE):
                raise InputError(f"expected numbers or text in {column.name}; found {column.type}")
            del layout.positions[name]
    types = {}
    for name in VALUE_COLUMNS:
        at = layout.positions.get(name, layout.positions.get("inputs"))
        if at is not None and (found := _value_type(schema.field(at))):
            types[name] = found
    table = TableReader(layout, reading, types)
    roles = {schema.names[at]: role for role, at in layout.positions.items()}
    first_row = 1
    for batch in _blocks(batches([name for name in schema.names if name in roles]), content):
        cells = pl.DataFrame(
            {role: _text(batch[name], role in _VALUE_ROLES) for name, role in roles.items()}
        ).with_columns(line=pl.int_range(pl.len()) + first_row)
        fields = table.fields(cells.lazy()).with_columns(
            last=pl.lit(None, pl.String), reason=pl.lit(None, pl.String)
        )
        yield from table.runs(NO_ROWS, fields.collect(), partial(_row_texts, batch, first_row))
        first_row += len(batch)
    table.finish()
    is_narrow = all(0 < kind.width <= F16.width for kind in types.values())
    is_told = (
        reading.values or reading.dtype is not None or FILTER_ROLE + "dtype" in layout.positions
    )
    if "out_bits" in types and is_narrow and not is_told:
        reading.warnings.append(
            "its integers were read as numbers. If they are a narrow format's bits, give --dtype"
        )


def read_parquet(
    source: IO[bytes], file: pq.ParquetFile, content: Content, reading: Reading
) -> Iterator[tuple[Provenance, Lanes]]:
    """Read Parquet that another program wrote, within the limit on its expanded size."""
    groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
    chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
    texts = [chunk for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"]
    # Keep text dictionary-encoded until its size is known. The delta encodings have no dictionary.
    # In DELTA_BYTE_ARRAY each value may repeat the one before, so read that a few rows at a time.
    delta = {c.path_in_schema for c in texts if any("DELTA" in name for name in c.encodings)}
    prefixed = [c for c in texts if "DELTA_BYTE_ARRAY" in c.encodings]
    file = pq.ParquetFile(
        source,
        metadata=file.metadata,
        read_dictionary=sorted({chunk.path_in_schema for chunk in texts} - delta),
        page_checksum_verification=True,
        pre_buffer=False,
    )
    longest = max((chunk.total_uncompressed_size for chunk in prefixed), default=1)
    rows = min(max(8 * MAX_BLOCK_BYTES // longest, 16), BLOCK_LANES)

    def batches(names: list[str]) -> Iterator[pa.RecordBatch]:
        for group in range(file.num_row_groups):
            yield from file.iter_batches(rows, [group], names)

    yield from read(file.schema_arrow, batches, content, reading)


def _blocks(batches: Iterable[pa.RecordBatch], content: Content) -> Iterator[pa.Table]:
    """Blocks of a bounded size. Each batch is measured before its dictionaries are expanded."""
    expanded_bytes = 0
    pending: list[pa.RecordBatch] = []
    pending_rows = pending_bytes = 0
    for batch in filter(len, batches):
        content.check_expanded_size(expanded_bytes + _MIN_LANE_BYTES * len(batch))
        batch.validate(full=True)
        size = _MIN_LANE_BYTES * len(batch) + sum(map(_text_bytes, batch.columns))
        expanded_bytes += size
        content.check_expanded_size(expanded_bytes)
        step = max(min(BLOCK_LANES, len(batch) * MAX_BLOCK_BYTES // size), 1)
        for start in range(0, len(batch), step):
            pending.append(batch.slice(start, step))
            pending_rows += len(pending[-1])
            pending_bytes += size * len(pending[-1]) // len(batch)
            if 2 * pending_rows > BLOCK_LANES or 2 * pending_bytes > MAX_BLOCK_BYTES:
                yield pa.Table.from_batches(pending)
                pending, pending_rows, pending_bytes = [], 0, 0
    if pending:
        yield pa.Table.from_batches(pending)


def _text_bytes(column: pa.Array) -> int:
    """The size of a column's text and list items, with each use of a shared string counted."""
    if _is_list(column.type):
        items = column.flatten()
        return 4 * len(items) + _text_bytes(items)
    is_encoded = pa.types.is_dictionary(column.type)
    values = column.dictionary if is_encoded else column
    if not _is_text(values.type):
        return 0
    lengths = pl.Series(values).cast(pl.Binary).bin.size().to_arrow()
    return int(pc.sum(lengths.take(column.indices) if is_encoded else lengths).as_py() or 0)


def _is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _is_text(kind: pa.DataType) -> bool:
    return kind in (
        pa.string(), pa.large_string(), pa.string_view(),
        pa.binary(), pa.large_binary(), pa.binary_view(),
    )  # fmt: skip


def _item_type(kind: pa.DataType) -> pa.DataType:
    kind = kind.value_type if _is_list(kind) else kind
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def _is_readable(kind: pa.DataType) -> bool:
    types = pa.types
    tests = (
        types.is_integer, types.is_floating, types.is_decimal128, types.is_boolean, types.is_null,
        types.is_timestamp, types.is_date, _is_text,
    )  # fmt: skip
    return any(test(kind) for test in tests)


def _value_type(column: pa.Field) -> ColumnType | None:
    """None for text."""
    kind, raw = _item_type(column.type), (column.metadata or {}).get(RAW_FORMAT)
    if kind == pa.float64():
        return ColumnType(column.name, "float64")
    if pa.types.is_floating(kind):
        return ColumnType(column.name, F32 if kind == pa.float32() else F16)
    if not pa.types.is_integer(kind):
        return None
    if dtype := FORMATS.get((raw or b"").decode(errors="replace")):
        return ColumnType(column.name, dtype)
    is_signed = pa.types.is_signed_integer(kind)
    return ColumnType(column.name, "integer", kind.bit_width, is_signed, raw is not None)


def _text(column: pa.ChunkedArray, floats_as_bits: bool) -> pl.Series:
    """A column as text. A float32 or float16 becomes its bits, so that a NaN keeps its payload."""
    item = _item_type(column.type)
    as_bits = floats_as_bits and item in (pa.float32(), pa.float16())
    unsigned = pl.UInt32 if item == pa.float32() else pl.UInt16
    if _is_list(column.type):
        lists = pl.Series(column)
        lists = lists.arr.to_list() if isinstance(lists.dtype, pl.Array) else lists
        items = pl.element().reinterpret(dtype=unsigned) if as_bits else pl.element()
        return lists.list.eval(items.cast(pl.String).fill_null(EMPTY)).list.join(" ")
    if pa.types.is_dictionary(column.type):
        parts = (
            _text(pa.chunked_array([chunk.dictionary]), floats_as_bits)[pl.Series(chunk.indices)]
            for chunk in column.chunks
        )
        return pl.concat(parts)
    if pa.types.is_timestamp(item):  # It is stored in UTC, which needs no table of time zones.
        column = column.cast(pa.timestamp(item.unit))
    series = pl.Series(column)
    if as_bits:
        series = series.reinterpret(dtype=unsigned)
    try:
        return series.cast(pl.String).str.strip_chars().replace("", None)
    except pl.exceptions.PolarsError:
        raise InputError(f"expected numbers or text in each column; found {item}") from None


def _row_texts(batch: pa.Table, first_row: int, rows: pl.Series) -> pl.DataFrame:
    texts = (_text(column, False).gather(rows - first_row) for column in batch.columns)
    text = pl.concat_str([cells.fill_null("") for cells in texts], separator=",")
    return pl.DataFrame({"line": rows, "text": pl.select(text).to_series()})
