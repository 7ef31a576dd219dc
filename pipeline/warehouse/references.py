"""Stored references: one file for each input set and oracle version, aligned with it by row."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .. import oracle
from ..catalogue import CATALOGUE, NUMBERS
from ..corpus import parquet
from ..floats import Bits, Mask
from ..lanes import Lanes, Signature
from ..lanes.batch import OPERAND_COLUMNS
from ..lanes.batch import SCHEMA as LANES
from . import stamps
from .files import Checked, WriteFailure, passes
from .run import Run, checked, lanes_in
from .store import Warehouse

SCHEMA = pa.schema(
    [
        pa.field("ref_bits", pa.uint32()),  # NULL where there is no reference.
        pa.field("residual", pa.int32(), nullable=False),
        pa.field("flushed_bits", pa.list_(pa.uint32()), nullable=False),
    ]
)

_LANE_COLUMNS = [name for name in LANES.names if name != "lane"]
JUDGED = pa.schema(
    [
        # The block and the kernel's number, as sql/stats/measured.sql lays them out.
        ("cell", pa.dictionary(pa.int32(), pa.int64())),
        ("arity", pa.dictionary(pa.int32(), pa.int8())),
        *(LANES.field(name) for name in _LANE_COLUMNS),
        *(field.with_nullable(True) for field in SCHEMA),
    ]
)


def path_for(run: Run) -> Path:
    return run.root / name_for(run.input_set)


def name_for(input_set: str | None) -> str:
    """The path of an input set's file, from the warehouse's root."""
    return f"{folder(Warehouse(Path())).as_posix()}/{input_set}.parquet"


def folder(warehouse: Warehouse) -> Path:
    return warehouse.derived / "references" / f"oracle-{oracle.VERSION}"


def build(run: Run) -> None:
    with stamps.writing(path_for(run), partial(parquet.writer, schema=SCHEMA)) as file:
        for lanes in run.batches():
            file.write_table(compute(lanes))


class Aligned(NamedTuple):
    """A run's lanes and its references, which have the same rows."""

    run: Run
    lanes: Checked
    #: None if the warehouse lacks them and cannot be written to. They are then computed as needed.
    references: Checked | None


def aligned(run: Run) -> Aligned:
    """Check both files. References that are missing or damaged are built now."""
    path = path_for(run)
    with ThreadPoolExecutor(1) as beside:
        is_whole = beside.submit(passes, stamps.checked, path)
        lanes = checked(run)
    if not is_whole.result():
        try:
            build(run)
        except WriteFailure:
            return Aligned(run, lanes, None)
    return Aligned(run, lanes, Checked(path))


def compute(lanes: Lanes) -> pa.Table:
    """The reference columns for a batch, in its order."""
    ref_bits = np.zeros(len(lanes), np.uint32)
    residual = np.zeros(len(lanes), np.int32)
    defined = np.zeros(len(lanes), bool)
    owners = [np.empty(0, np.intp)]
    flushed: list[Bits] = [np.empty(0, np.uint32)]
    for (name, _), where in lanes.by_kernel():
        if kernel := CATALOGUE.get(name):
            operand_bits = lanes.operand_bits[:, where]
            right = oracle.reference(kernel, operand_bits)
            ref_bits[where], residual[where], defined[where] = (
                right.bits, right.residual, right.defined,
            )  # fmt: skip
            outputs, applies = oracle.flushed_outputs(kernel, operand_bits, right)
            owners.append(np.arange(len(lanes))[where][np.nonzero(applies)[1]])
            flushed.append(outputs[applies])
    lists = _as_lists(np.concatenate(flushed), np.concatenate(owners), len(lanes))
    return pa.table([_with_nulls(ref_bits, defined), residual, lists], schema=SCHEMA)


def judged(
    files: Aligned,
    kernels: Collection[str],
    blocks: Iterable[int] | None = None,
    *,
    with_flushed: bool = True,
) -> Iterator[pa.RecordBatch]:
    """Some kernels' lanes beside their references, in `JUDGED`'s columns. Nothing is joined."""
    arities = files.run.arities
    wanted = SCHEMA.names if with_flushed else SCHEMA.names[:-1]
    no_lists = pa.nulls(parquet.BLOCK_LANES, SCHEMA.types[-1])
    # Operands that no kernel here takes are 0, so they need not be read.
    absent = OPERAND_COLUMNS[max((arities[name] for name in kernels), default=1) :]
    stored = [name for name in _LANE_COLUMNS if name not in absent]
    zeros = pa.array(np.zeros(parquet.BLOCK_LANES, np.uint32))
    with files.lanes.open() as lanes_file, _reader(files) as read_references:
        for block in range(lanes_file.num_row_groups) if blocks is None else blocks:
            lanes = lanes_file.read_row_group(block, stored, use_threads=False)
            right = read_references(block, wanted)
            kernel = lanes["kernel"].combine_chunks()
            names = kernel.dictionary.to_pylist()
            cells = np.array([block << 32 | NUMBERS.get(name, 0) << 16 for name in names])
            arity = np.array([arities.get(name, 0) for name in names], np.int8)
            columns = [
                *(
                    pa.DictionaryArray.from_arrays(kernel.indices, v, safe=False)
                    for v in (cells, arity)
                ),
                *(lanes[name] if name in stored else zeros[: len(lanes)] for name in _LANE_COLUMNS),
                *right.columns,
                *([] if with_flushed else [no_lists[: len(lanes)]]),
            ]
            table = pa.table(columns, schema=JUDGED)
            if not all(name in kernels for name in names):
                table = table.filter(pc.take([name in kernels for name in names], kernel.indices))
            yield from table.to_batches()


def samples(run: Run) -> Iterator[oracle.Sample]:
    """The lanes of the kernels that the catalogue has, a kernel's share of a block at a time."""
    files = aligned(run)
    with _reader(files) as read_references:
        for block, lanes in enumerate(lanes_in(files.lanes, run.arities)):
            ref_bits, residual = read_references(block, SCHEMA.names[:2])
            right = oracle.Reference(
                *(
                    array.to_numpy()
                    for array in (ref_bits.fill_null(0), residual, ref_bits.is_valid())
                )
            )
            for (name, arity), where in lanes.by_kernel():
                if name in CATALOGUE:
                    operand_bits, out_bits = (
                        lanes.operand_bits[:arity, where],
                        lanes.out_bits[where],
                    )
                    yield oracle.Sample(CATALOGUE[name], operand_bits, out_bits, right[where])


def computed_rows(run: Run, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """The run's lanes with references that are computed as they are read, in these columns."""
    stored = checked(run)
    with stored.open() as file:
        for block in range(file.num_row_groups):
            lanes = file.read_row_group(block, use_threads=False)
            right = _computed(stored, tuple(run.kernels), block)
            yield from (
                pa.table([*lanes.columns, *right.columns], schema.names).cast(schema).to_batches()
            )


@contextmanager
def _reader(files: Aligned) -> Iterator[Callable[[int, Sequence[str]], pa.Table]]:
    """Gives a function from a block's number and some column names to that block's references."""
    if files.references is None:
        kernels = tuple(files.run.kernels)
        yield lambda block, names: _computed(files.lanes, kernels, block).select(names)
    else:
        with files.references.open() as file:
            yield partial(file.read_row_group, use_threads=False)


@lru_cache(maxsize=32)  # Each derived table asks for the same blocks. A block takes under 2 MiB.
def _computed(lanes: Checked, kernels: tuple[Signature, ...], block: int) -> pa.Table:
    with lanes.open() as file:
        rows = file.read_row_group(block, use_threads=False)
    return compute(Lanes.from_arrow(rows, dict(kernels)))


def _with_nulls(bits: Bits, valid: Mask) -> pa.Array:
    return pa.array(bits, mask=None if valid.all() else ~valid)


def _as_lists(values: Bits, owners: np.typing.NDArray[np.intp], count: int) -> pa.Array:
    offsets = np.concatenate([[0], np.bincount(owners, minlength=count).cumsum()])
    return pa.ListArray.from_arrays(offsets, values[np.argsort(owners, kind="stable")])
