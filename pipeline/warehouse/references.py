"""Stored references: one file for each input set, with one row for each of its lanes.

A file's path includes the oracle's version, and an id of the versions of its own kernels. So a
change to the catalogue replaces only the files that have lanes of the changed kernel.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .. import arrow_compute as pc
from .. import oracle
from ..catalogue import Catalogue, casts, shipped_version
from ..corpus import parquet
from ..floats import Bits, FloatFormat, Mask
from ..lanes import Lanes, Signature
from ..lanes.batch import OPERAND_COLUMNS
from ..lanes.batch import SCHEMA as LANES
from ..lanes.identity import content_id
from . import footer_checksums
from .facts import Facts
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
        ("float_operands", pa.dictionary(pa.int32(), pa.int8())),
        ("is_cast", pa.dictionary(pa.int32(), pa.int8())),
        *(LANES.field(name) for name in _LANE_COLUMNS),
        *(field.with_nullable(True) for field in SCHEMA),
    ]
)


def kernels_id(kernels: Collection[Signature]) -> str:
    """An id that changes if one of these kernels gets a new version, or joins the catalogue."""
    names = {name for name, _ in kernels if name in casts.NAMES} | Catalogue().known(kernels).keys()
    return content_id({name: shipped_version(name) for name in names})


def file_name(input_set: str | None, kernels: Iterable[Signature]) -> str:
    """The path of an input set's file, relative to the warehouse."""
    return f"{folder(Warehouse(Path())).as_posix()}/{input_set}.{kernels_id([*kernels])}.parquet"


def file_names(facts: Facts, run_ids: Collection[str]) -> dict[str, str]:
    """The `file_name` of each run, by its id."""
    name = cache(file_name)
    return {run.key: name(run.input_set, run.kernels) for run in facts.files("run", run_ids)}


def path_for(run: Run) -> Path:
    return run.root / file_name(run.input_set, run.kernels)


def folder(warehouse: Warehouse) -> Path:
    return warehouse.derived / "references" / f"oracle-{oracle.VERSION}"


def build(run: Run) -> None:
    with footer_checksums.writing(path_for(run), partial(parquet.writer, schema=SCHEMA)) as file:
        for lanes in run.batches():
            file.write_table(compute(lanes, run.catalogue))


class Aligned(NamedTuple):
    """A run's lanes and its references, which have the same rows."""

    run: Run
    lanes: Checked
    #: None if the warehouse lacks them and cannot be written to. They are then computed as needed.
    references: Checked | None


def aligned(run: Run) -> Aligned:
    """Check a run's lanes and references. References that are missing or damaged are built."""
    path = path_for(run)
    with ThreadPoolExecutor(1) as background:
        is_whole = background.submit(passes, footer_checksums.checked, path)
        lanes = checked(run)
    if not is_whole.result():
        try:
            build(run)
        except WriteFailure:
            return Aligned(run, lanes, None)
    return Aligned(run, lanes, Checked(path))


def compute(lanes: Lanes, catalogue: Catalogue) -> pa.Table:
    """The reference columns for a batch, in its order."""
    ref_bits = np.zeros(len(lanes), np.uint32)
    residual = np.zeros(len(lanes), np.int32)
    defined = np.zeros(len(lanes), bool)
    owners = [np.empty(0, np.intp)]
    flushed: list[Bits] = [np.empty(0, np.uint32)]
    for signature, where in lanes.by_kernel():
        if kernel := catalogue.known([signature]).get(signature.name):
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
    kernels: Sequence[str],
    blocks: Iterable[int] | None = None,
    *,
    with_flushed: bool = True,
) -> Iterator[pa.RecordBatch]:
    """Some kernels' lanes and their references, in the columns of `JUDGED`, without a join.

    A kernel's number is its place in `kernels`.
    """
    run = files.run
    arities, known = run.arities, run.known_kernels
    numbers = {name: number for number, name in enumerate(kernels)}
    floats = {name: kernel.float_operands for name, kernel in known.items()}
    is_cast = {name: kernel.operand_dtype != kernel.dtype for name, kernel in known.items()}
    wanted = SCHEMA.names if with_flushed else SCHEMA.names[:-1]
    no_lists = pa.nulls(parquet.BLOCK_LANES, SCHEMA.types[-1])
    # Operands that no kernel here takes are 0, so they need not be read.
    absent = OPERAND_COLUMNS[max((arities[name] for name in kernels), default=1) :]
    stored = [name for name in _LANE_COLUMNS if name not in absent]
    zeros = pa.array(np.zeros(parquet.BLOCK_LANES, np.uint32))
    with files.lanes.open() as lanes_file, _reader(files) as read_references:
        for block in range(lanes_file.num_row_groups) if blocks is None else blocks:
            lanes = lanes_file.read_row_group(block, stored, use_threads=False)
            right = _beside(run.dtype, read_references(block, wanted), lanes["out_bits"])
            kernel = lanes["kernel"].combine_chunks()
            names = kernel.dictionary.to_pylist()
            cells = np.array([block << 32 | numbers.get(name, 0) << 16 for name in names])
            traits = (np.array([t.get(n, 0) for n in names], np.int8) for t in (floats, is_cast))
            columns = [
                *(
                    pa.DictionaryArray.from_arrays(kernel.indices, v, safe=False)
                    for v in (cells, *traits)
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
    """The lanes that have references, as one sample for each kernel in each block."""
    files, known = aligned(run), run.known_kernels
    with _reader(files) as read_references:
        for block, lanes in enumerate(lanes_in(files.lanes, run.arities)):
            right = _as_reference(read_references(block, SCHEMA.names[:2]))
            for (name, arity), where in lanes.by_kernel():
                if name in known:
                    inputs, outputs = lanes.operand_bits[:arity, where], lanes.out_bits[where]
                    yield oracle.Sample(known[name], inputs, outputs, right[where])


def computed_rows(run: Run, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """The run's lanes with references that are computed as they are read, in these columns."""
    stored = checked(run)
    with stored.open() as file:
        for block in range(file.num_row_groups):
            lanes = file.read_row_group(block, use_threads=False)
            right = _computed(stored, tuple(run.kernels), run.catalogue, block, path_for(run))
            yield from (
                pa.table([*lanes.columns, *right.columns], schema.names).cast(schema).to_batches()
            )


@contextmanager
def _reader(files: Aligned) -> Iterator[Callable[[int, Sequence[str]], pa.Table]]:
    """Yields a function from a block's number and some column names to that block's references."""
    if files.references is None:
        of_block = partial(_computed, files.lanes, tuple(files.run.kernels), files.run.catalogue)
        yield lambda block, names: of_block(block, path_for(files.run)).select(names)
    else:
        with files.references.open() as file:
            yield partial(file.read_row_group, use_threads=False)


@lru_cache(maxsize=32)  # Each derived table asks for the same blocks. A block takes under 2 MiB.
def _computed(
    lanes: Checked, kernels: tuple[Signature, ...], catalogue: Catalogue, block: int, path: Path
) -> pa.Table:
    """`path` is there only to put the versions into the cache's key."""
    with lanes.open() as file:
        rows = file.read_row_group(block, use_threads=False)
    return compute(Lanes.from_arrow(rows, dict(kernels)), catalogue)


def _as_reference(stored: pa.Table) -> oracle.Reference:
    columns = (stored["ref_bits"].fill_null(0), stored["residual"], stored["ref_bits"].is_valid())
    return oracle.Reference(*(column.to_numpy() for column in columns))


def _beside(dtype: FloatFormat, stored: pa.Table, out_bits: pa.ChunkedArray) -> pa.Table:
    """`Reference.beside`, for stored columns."""
    if dtype.has_infinity:
        return stored
    right = _as_reference(stored).beside(dtype, out_bits.to_numpy())
    return stored.set_column(0, "ref_bits", _with_nulls(right.bits, right.defined))


def _with_nulls(bits: Bits, valid: Mask) -> pa.Array:
    return pa.array(bits, mask=None if valid.all() else ~valid)


def _as_lists(values: Bits, owners: np.typing.NDArray[np.intp], count: int) -> pa.Array:
    offsets = np.concatenate([[0], np.bincount(owners, minlength=count).cumsum()])
    return pa.ListArray.from_arrays(offsets, values[np.argsort(owners, kind="stable")])
