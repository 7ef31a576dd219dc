"""Reading Parquet that another program wrote, without expanding more than its size allows."""

from collections.abc import Iterator
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from ..lanes import Lanes, Provenance
from . import arrow_table
from .parquet import BLOCK_LANES
from .reading import Reading
from .streams import Content


def read(
    source: IO[bytes], file: pq.ParquetFile, content: Content, reading: Reading
) -> Iterator[tuple[Provenance, Lanes]]:
    groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
    chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
    texts = [chunk for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"]
    # Text stays in its dictionary until it has been measured. The delta encodings have none, and
    # one of them lets each value repeat the last, so it is read a few rows at a time.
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
    rows = min(max(8 * arrow_table.MOST_BLOCK_BYTES // longest, 16), BLOCK_LANES)

    def batches(names: list[str]) -> Iterator[pa.RecordBatch]:
        for group in range(file.num_row_groups):
            yield from file.iter_batches(rows, [group], names)

    yield from arrow_table.read(file.schema_arrow, batches, content, reading)
