"""Reading Parquet that another program wrote. Its cells are judged as those of a CSV file are."""

from collections.abc import Iterator
from functools import partial

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ..exceptions import InputError
from ..records import Lanes, Provenance
from .columns import Layout, TableReader
from .fields import VALUE_COLUMNS
from .parquet import BLOCK_LANES
from .reading import Notation, Reading
from .streams import Content

_LEAST_LANE_BYTES = 8


def read(
    file: pq.ParquetFile, content: Content, reading: Reading
) -> Iterator[tuple[Provenance, Lanes]]:
    schema = file.schema_arrow
    layout = Layout.of(schema.names)
    if layout is None:
        raise InputError(f"expected columns for kernel, input and output; found {schema.names}")
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    stored_bytes = sum(group.total_byte_size for group in groups)
    content.require_room(max(stored_bytes, file.metadata.num_rows * _LEAST_LANE_BYTES))

    notations: dict[str, Notation] = {}
    for name in VALUE_COLUMNS:
        position = layout.positions.get(name, layout.positions.get("inputs"))
        if position is not None and (notation := _notation(schema.field(position))):
            notations[name] = notation
    table = TableReader(layout, reading, notations)
    positions = sorted(layout.positions.values())
    first_row = 1
    for batch in file.iter_batches(BLOCK_LANES, columns=[schema.names[at] for at in positions]):
        cells = pl.DataFrame(
            {str(at): _text(pl.Series(batch[schema.names[at]])) for at in positions}
        ).with_columns(line=pl.int_range(pl.len()) + first_row)
        fields = table.fields(cells.lazy()).with_columns(
            last=pl.lit(None, pl.String), reason=pl.lit(None, pl.String)
        )
        yield from table.runs(None, fields.collect(), partial(_row_texts, cells))
        first_row += len(batch)
    table.parser.finish()


def _notation(column: pa.Field) -> Notation | None:
    """What the column's type, with its name, says of the digits that `_text` makes of it."""
    is_list = pa.types.is_list(column.type) or pa.types.is_large_list(column.type)
    kind = column.type.value_type if is_list else column.type
    if kind in (pa.uint32(), pa.float32()):
        return "uint"
    if pa.types.is_floating(kind) and kind != pa.float64():
        raise InputError(f"expected float32 values in {column.name}; found {kind}")
    if pa.types.is_integer(kind) and "bits" in column.name.lower():
        if kind.bit_width < 32:
            raise InputError(f"expected 32-bit integers in {column.name}; found {kind}")
        return "uint"
    return None


def _text(column: pl.Series) -> pl.Series:
    """A float32 becomes its bits, so that a NaN keeps them."""
    if isinstance(column.dtype, pl.List):
        is_float32 = column.dtype.inner == pl.Float32
        items = pl.element().reinterpret(dtype=pl.UInt32) if is_float32 else pl.element()
        return column.list.eval(items.cast(pl.String).fill_null("null")).list.join(" ")
    if column.dtype == pl.Float32:
        column = column.reinterpret(dtype=pl.UInt32)
    try:
        return column.cast(pl.String).str.strip_chars().replace("", None)
    except pl.exceptions.PolarsError:
        raise InputError(f"expected numbers or text in each column; found {column.dtype}") from None


def _row_texts(cells: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    text = pl.concat_str(pl.exclude("line").fill_null(""), separator=",")
    return cells.filter(pl.col("line").is_in(rows.implode())).select("line", text=text)
