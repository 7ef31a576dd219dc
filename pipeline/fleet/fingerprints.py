"""The derived table `fingerprints`, by which `history` skips kernels whose lanes did not change."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..floats import Bits
from ..warehouse import sweep_facts
from ..warehouse.run import Run
from ..warehouse.run_batches import RunBatch
from ..warehouse.tables import Table

#: Raise this whenever a row can change. The stored table is then rebuilt.
VERSION = 2

SCHEMA = pa.schema(
    [
        ("kernel", pa.string()),
        ("lanes", pa.int64()),
        # A hash of the operands and outputs, in order. For a sweep, a hash of its blocks.
        ("fingerprint", pa.string()),
        ("is_steady", pa.bool_()),  # Whether each input is known to have only one output.
    ]
)

# `is_steady` needs a kernel's lanes in memory, so it is false for kernels with more than this.
_MAX_LANES = 1 << 18
_HASH_MULTIPLIERS = np.array(
    [0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64
)


def _of_samples(batch: RunBatch) -> Iterator[pa.Table]:
    return map(_of_lanes, batch.runs)


def _of_sweep(run: Run) -> pa.Table:
    """A sweep keeps few lanes, but the checksums of its blocks cover every lane that it ran."""
    rows, blocks = _of_lanes(run), sweep_facts.read(run, "sweep_blocks")
    digests = []
    for name in rows["kernel"].to_pylist():
        its_blocks = blocks.filter(pc.equal(blocks["kernel"], name)).drop_columns("kernel")
        its_blocks = its_blocks.sort_by([(key, "ascending") for key in its_blocks.column_names])
        numbers = np.column_stack([column.to_numpy() for column in its_blocks.columns])
        digests.append(hashlib.sha256(numbers.astype("<i8").tobytes()).hexdigest())
    place = SCHEMA.get_field_index("fingerprint")
    return rows.set_column(place, "fingerprint", pa.array(digests, pa.string()))


def _of_lanes(run: Run) -> pa.Table:
    hashes = {kernel: hashlib.sha256() for kernel in run.kernels}
    held, unread, steady = defaultdict[object, list[Bits]](list), Counter(run.kernels), set()
    for lanes in run.batches():
        rows = np.column_stack([*lanes.operand_bits, lanes.out_bits])
        for kernel, where in lanes.by_kernel():
            its_rows = rows[where]
            hashes[kernel].update(its_rows.data)
            unread[kernel] -= len(its_rows)
            if run.kernels[kernel] <= _MAX_LANES:
                held[kernel].append(its_rows)
                if not unread[kernel] and _has_one_output_per_input(
                    np.concatenate(held.pop(kernel))
                ):
                    steady.add(kernel)
    names, digests = [k.name for k in hashes], [each.hexdigest() for each in hashes.values()]
    columns = [names, list(run.kernels.values()), digests, [k in steady for k in hashes]]
    return pa.table(columns, schema=SCHEMA)


def _has_one_output_per_input(rows: Bits) -> bool:
    """A hash collision can only give false, which is safe: `history` then reads the lanes."""
    keys = reduce(np.add, map(np.multiply, rows.T, _HASH_MULTIPLIERS))
    # `argsort` is slow, so it gets only the keys whose top bits are those of a repeated key.
    ordered, may_repeat = np.sort(keys), np.zeros(1 << 16, bool)
    may_repeat[ordered[1:][ordered[1:] == ordered[:-1]] >> 48] = True
    lanes = np.flatnonzero(may_repeat.take((keys >> 48).view(np.int64)))
    order = lanes[np.argsort(keys[lanes])]
    keys, outputs = keys[order], rows[order, 3]
    return not ((keys[1:] == keys[:-1]) & (outputs[1:] != outputs[:-1])).any()


def _version() -> int:
    return VERSION


TABLE = replace(
    Table.of_device_runs("fingerprints", SCHEMA, _of_samples, _of_sweep, uses_references=False),
    versions={"fingerprints": _version},
)
