"""Lanes as Parquet: the warehouse's own files, and exports that carry their provenance."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from .. import catalogue
from ..exceptions import InputError
from ..records import MAX_ARITY, Lanes, Provenance, rebatch
from ..records.lanes import OPERAND_COLUMNS, SCHEMA
from .names import MAX_KERNELS, canonical_name

MAGIC = b"PAR1"

#: Lanes in a block, which is one row group. Files that are aligned by row share their blocks.
BLOCK_LANES = 1 << 17

_FORMAT = 1
_METADATA_KEY = b"ulpmap"


def writer(path: Path, schema: pa.Schema = SCHEMA) -> pq.ParquetWriter:
    """Bit patterns hardly compress, so nothing is, and the columns that repeat are encoded."""
    repeating = ["kernel", "in1_bits", "in2_bits"]
    return pq.ParquetWriter(
        path,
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


def reader(path: Path) -> pq.ParquetFile:
    return pq.ParquetFile(path, page_checksum_verification=True, pre_buffer=False)


def write(path: Path, provenance: Provenance, batches: Iterable[Lanes]) -> None:
    arities: dict[str, int] = {}
    with writer(path) as file:
        for lanes in rebatch(batches, BLOCK_LANES):
            arities.update(kernel for kernel, _ in lanes.by_kernel())
            file.write_table(lanes.to_arrow())
        stated = {
            "format": _FORMAT,
            "dtype": "f32",
            "provenance": provenance.to_json(),
            "arities": arities,
        }
        file.add_key_value_metadata({_METADATA_KEY: json.dumps(stated)})


def read(path: Path) -> Iterator[tuple[Provenance, Lanes]]:
    """An export, or any file with the columns of `lanes` and one device's results."""
    try:
        with reader(path) as file:
            provenance, arities = _stated(file)
            _require_one_run(file)
            for batch in file.iter_batches(BLOCK_LANES):
                yield provenance, _checked_lanes(batch, arities)
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"cannot read {path} as a Parquet corpus: {error}") from None


def _stated(file: pq.ParquetFile) -> tuple[Provenance, dict[str, int]]:
    metadata = (file.metadata.metadata or {}).get(_METADATA_KEY)
    if metadata is None:
        return Provenance(), {}
    stated = json.loads(metadata)
    if stated["format"] > _FORMAT:
        raise ValueError(f"it has format {stated['format']}, and this ulpmap reads {_FORMAT}")
    if stated["dtype"] != "f32":
        raise ValueError(f"expected float32 lanes; found {stated['dtype']}")
    return Provenance.from_json(stated["provenance"]), stated["arities"]


def _require_one_run(file: pq.ParquetFile) -> None:
    for name in {"run_id", "backend", "device", "driver"}.intersection(file.schema_arrow.names):
        batches = file.iter_batches(BLOCK_LANES, columns=[name])
        found = {str(value) for batch in batches for value in batch[name].unique().to_pylist()}
        if len(found) > 1:
            raise ValueError(f"expected one {name}; found {', '.join(sorted(found)[:5])}")


def _checked_lanes(batch: pa.RecordBatch, arities: dict[str, int]) -> Lanes:
    present = batch.schema.names
    if missing := {"kernel", "in0_bits", "out_bits"}.difference(present):
        raise ValueError(f"expected the columns {', '.join(sorted(missing))}; found {present}")
    columns = {"kernel": batch["kernel"].cast(pa.string()).dictionary_encode()}
    for name in SCHEMA.names[1:]:
        columns[name] = batch[name] if name in present else pa.repeat(0, len(batch))
        kind = columns[name].type
        if not pa.types.is_integer(kind) or (name != "lane" and kind.bit_width < 32):
            raise ValueError(f"expected 32-bit integers in {name}; found {kind}")
    given = columns["kernel"].dictionary.to_pylist()
    names = [canonical for name in given if (canonical := canonical_name(name))]
    if len(names) < len(given) or len(names) > MAX_KERNELS:
        raise ValueError(f"expected at most {MAX_KERNELS} kernels, each with a printable name")
    known = [catalogue.find(name) for name in names]
    columns["kernel"] = pa.array(names).take(columns["kernel"].indices).dictionary_encode()

    unstated = max(row + 1 for row, name in enumerate(OPERAND_COLUMNS) if name in present)
    arities = dict.fromkeys(names, unstated) | arities | {k.name: k.arity for k in known if k}
    lanes = Lanes.from_arrow(pa.table(columns).cast(SCHEMA), arities)
    for (name, arity), where in lanes.by_kernel():
        if arity > unstated or lanes.operand_bits[arity:MAX_ARITY, where].any():
            raise ValueError(f"{name} takes {arity} operand(s), but its rows have another number")
    return lanes
