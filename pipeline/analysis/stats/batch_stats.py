"""The statistics of a batch of runs by kernel and by binade, from one pass of sql/stats for
each format.

Most lanes are 0 or 1 ulp from the reference. Among those of one binade with the same distance, only
the lane with the largest error can be shown. So SQL is given that lane, and a count of the others.
"""

from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...floats import FloatFormat
from ...floats.rounding import RESIDUAL_UNITS, has_overflowed
from ...lanes.batch import OPERAND_COLUMNS
from ...oracle import Sample
from ...warehouse import engine
from ...warehouse.run_batches import RunBatch
from . import lane_stats

STATEMENTS = (*lane_stats.STATEMENTS, "stats/omitted")

# These follow the layout of a cell in sql/stats/measured.sql.
_BLOCK_SHIFT, _KERNEL_SHIFT, _RUN_SHIFT = 32, 16, 9

_JUDGED = pa.schema(
    [
        ("cell", pa.int64()),
        ("float_operands", pa.int8()),
        ("is_cast", pa.int8()),
        *((name, pa.uint32()) for name in (*OPERAND_COLUMNS, "out_bits", "ref_bits")),
        ("residual", pa.int32()),
        ("flushed_bits", pa.list_(pa.uint32())),
    ]
)
_OMITTED = pa.schema([("part", pa.int64()), ("lanes", pa.int64()), ("ulp", pa.int64())])


class _Block(NamedTuple):
    number: int
    judged: pa.RecordBatch
    omitted: pa.RecordBatch


def compute(batch: RunBatch) -> list[lane_stats.Statistics]:
    """For each run, what `lane_stats.compute` gives for its float kernels, split by binade."""
    dtypes = [run.dtype for run in batch.runs]
    found = {dtype: _of_format(batch, dtype) for dtype in dict.fromkeys(dtypes)}
    return [found[dtype][number] for number, dtype in enumerate(dtypes)]


def _of_format(batch: RunBatch, dtype: FloatFormat) -> list[lane_stats.Statistics]:
    """The runs of other formats get no rows."""
    known = (k for run in batch.runs if run.dtype == dtype for k in run.known_kernels.values())
    scan = lane_stats.Scan(dtype, [k for k in dict.fromkeys(known) if k.is_float], "binade")
    blocks = batch.repeatable(partial(_blocks, batch, scan))
    omitted: list[pa.RecordBatch] = []

    def first_scan() -> Iterator[pa.RecordBatch]:
        for block in blocks():
            omitted.append(block.omitted)
            yield block.judged

    with lane_stats.connect(dtype) as connection:

        def judged(numbers: Collection[int]) -> AbstractContextManager[None]:
            wanted = set(numbers)
            rows = (block.judged for block in blocks() if block.number in wanted)
            return engine.streaming(connection, "judged", _JUDGED, rows)

        with engine.streaming(connection, "judged", _JUDGED, first_scan()):
            lane_stats.tally(connection, scan)
        with engine.streaming(connection, "omitted", _OMITTED, omitted):
            connection.execute(engine.statement("stats/omitted"))
        return lane_stats.conclude(connection, judged, len(batch.runs), scan)


def _blocks(batch: RunBatch, scan: lane_stats.Scan) -> Iterator[_Block]:
    numbers = {kernel: number for number, kernel in enumerate(scan.kernels)}
    for number, sample in enumerate(batch.samples()):
        if sample.kernel in numbers:
            yield _block(number, numbers[sample.kernel], sample)


def _block(number: int, kernel_number: int, sample: Sample) -> _Block:
    kernel, out_bits, right = sample.kernel, sample.out_bits, sample.right
    dtype = kernel.dtype
    # Two NaNs are 0 apart.
    is_nan = dtype.is_nan(right.bits)
    steps = (out_bits - right.bits).view(np.int32) * ~(is_nan & dtype.is_nan(out_bits))
    # Both neighbours of a float are one gap away, unless it is a power of two, 0, infinity or NaN.
    is_inside = (right.bits & dtype.fraction_mask != 0) & ~is_nan
    is_near = right.defined & ((steps == 0) | is_inside & ((steps == 1) | (steps == -1)))
    if not dtype.has_infinity:  # The largest number is beside the NaN, and may be an overflow.
        is_near &= right.bits & dtype.magnitude_mask != dtype.top
        is_near &= ~has_overflowed(dtype, right.bits, right.residual)
    error_units = np.abs(steps * RESIDUAL_UNITS - right.residual)

    parts = sample.runs << _RUN_SHIFT | kernel.operand_dtype.binade(sample.operand_bits[0])
    groups = 2 * parts + (steps & 1)
    shown = sample.foremost_of_groups(is_near, groups, error_units)
    others = np.bincount(groups[is_near])[groups[shown]] - 1
    omitted = [kernel_number << _KERNEL_SHIFT | parts[shown], others, groups[shown] & 1]

    is_kept = right.defined & ~is_near
    is_kept[shown] = True
    kept, arity = sample[is_kept], kernel.arity
    columns = [
        number << _BLOCK_SHIFT | kernel_number << _KERNEL_SHIFT | kept.runs << _RUN_SHIFT,
        np.full(len(kept), kernel.float_operands, np.int8),
        np.full(len(kept), kernel.operand_dtype != dtype, np.int8),
        *np.pad(kept.operand_bits, ((0, len(OPERAND_COLUMNS) - arity), (0, 0))),
        kept.out_bits,
        kept.right.bits,
        kept.right.residual,
        pa.nulls(len(kept), _JUDGED.types[-1]),
    ]
    return _Block(number, pa.record_batch(columns, _JUDGED), pa.record_batch(omitted, _OMITTED))
