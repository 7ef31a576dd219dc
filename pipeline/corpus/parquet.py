"""Lanes as Parquet: the warehouse's own files, and exports that carry their provenance."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from ..catalogue import Catalogue
from ..exceptions import InputError
from ..floats import FORMATS
from ..lanes import MAX_ARITY, Lanes, Provenance, Signature, rebatch
from ..lanes.batch import SCHEMA
from ..lanes.identity import Fingerprint
from .names import canonical_name, check_kernel_count
from .reading import Reading
from .streams import Content
from .widths import are_too_wide

MAGIC = b"PAR1"

#: Lanes in a block, which is one row group. Files whose rows correspond have the same blocks.
BLOCK_LANES = 1 << 17

_FORMAT = 1
_METADATA_KEY = b"ulpmap"


def writer(sink: pa.NativeFile | IO[bytes], schema: pa.Schema = SCHEMA) -> pq.ParquetWriter:
    """A writer that encodes the repetitive columns. It does not compress, as bits hardly do."""
    repeating = ["kernel", "in1_bits", "in2_bits"]
    return pq.ParquetWriter(
        sink,
        schema,
        compression="none",
        use_dictionary=repeating,
        dictionary_pagesize_limit=1 << 16,
        column_encoding={"lane": "DELTA_BINARY_PACKED"},
        write_statistics=["kernel"],
        write_page_checksum=True,
    )


def write_whole(table: pa.Table) -> pa.Buffer:
    """A small table as the bytes of a file, made in memory so that one call can write them."""
    sink = pa.BufferOutputStream()
    pq.write_table(
        table, sink, use_dictionary=["kernel"], write_statistics=False, write_page_checksum=True
    )
    return sink.getvalue()


def write(path: Path, provenance: Provenance, batches: Iterable[Lanes]) -> None:
    fingerprint = Fingerprint()
    with path.open("wb") as sink, writer(sink) as file:
        for lanes in rebatch(batches, BLOCK_LANES):
            fingerprint.add(lanes)
            file.write_table(lanes.to_arrow())
        stated = {
            "format": _FORMAT,
            "dtype": provenance.catalogue.dtype.name,
            "provenance": provenance.to_json(),
            "arities": dict(fingerprint.counts.keys()),
            "run_id": fingerprint.run_id(provenance),
        }
        file.add_key_value_metadata({_METADATA_KEY: json.dumps(stated)})


@contextmanager
def open_corpus(source: IO[bytes]) -> Iterator[pq.ParquetFile]:
    """Open a user's Parquet file. Any failure to read it in the block becomes an InputError."""
    try:
        yield pq.ParquetFile(source, page_checksum_verification=True, pre_buffer=False)
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"the file cannot be read as a Parquet corpus: {error}") from None


def check_expanded_size(file: pq.ParquetFile, content: Content) -> None:
    """Refuse a file whose footer shows that it would expand too far."""
    groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
    values = [
        max((group.column(at).num_values for at in range(group.num_columns)), default=0)
        for group in groups
    ]
    content.check_expanded_size(
        max(sum(group.total_byte_size for group in groups), 8 * sum(values))
    )


def is_export(file: pq.ParquetFile) -> bool:
    return _METADATA_KEY in (file.metadata.metadata or {})


def read_export(file: pq.ParquetFile, reading: Reading) -> Iterator[tuple[Provenance, Lanes]]:
    """Read a file that `write` made, and check that its content matches its run id."""
    stated = json.loads(file.metadata.metadata[_METADATA_KEY])
    if stated["format"] > _FORMAT:
        raise ValueError(f"it has format {stated['format']}, and this ulpmap reads {_FORMAT}")
    if stated["dtype"] not in FORMATS:
        raise ValueError(f"expected the dtype {', '.join(FORMATS)}; found {stated['dtype']}")
    check_kernel_count(len(stated["arities"]))
    provenance, fingerprint = Provenance.from_json(stated["provenance"]), Fingerprint()
    catalogue = reading.catalogue_for(provenance.catalogue.dtype, provenance.definitions)
    if stated["dtype"] != catalogue.dtype.name:
        raise ValueError(f"its metadata says both {stated['dtype']} and {catalogue.dtype.name}")
    if stated["dtype"] not in reading.choose_dtypes([stated["dtype"]]):
        reading.skip_dtype(stated["dtype"], file.metadata.num_rows)
        return
    for batch in file.iter_batches(BLOCK_LANES, columns=SCHEMA.names):
        lanes = Lanes.from_arrow(pa.table(batch).cast(SCHEMA), stated["arities"])
        fingerprint.add(lanes)
        yield provenance, _with_checked_kernels(lanes, catalogue)
    # Page checksums cover neither the page headers nor the metadata.
    if not fingerprint.counts or fingerprint.run_id(provenance) != stated["run_id"]:
        raise ValueError(
            f"its metadata names run {stated['run_id']}, but its lanes are not that run. It is "
            f"damaged, or it was edited and kept its `ulpmap` metadata."
        )


def _with_checked_kernels(lanes: Lanes, catalogue: Catalogue) -> Lanes:
    is_too_wide = are_too_wide(catalogue, lanes)
    for (name, arity), where in lanes.by_kernel():
        known = catalogue.find(name)
        fits = arity == known.arity if known else 1 <= arity <= MAX_ARITY
        fits &= not (lanes.operand_bits[arity:, where].any() or is_too_wide[where].any())
        if canonical_name(name, catalogue) is None or not fits:
            raise ValueError(f"the rows of {name!r} do not fit that kernel")
    # The catalogue may have gained an alias for a name since the file was written.
    kernels = (Signature(canonical_name(n, catalogue) or n, arity) for n, arity in lanes.kernels)
    return replace(lanes, kernels=tuple(kernels))
