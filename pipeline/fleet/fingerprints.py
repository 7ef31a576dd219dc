"""The derived table `fingerprints`, by which `history` skips kernels whose lanes did not change."""

import hashlib
from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa

from ..floats import Bits
from ..warehouse.run import Run
from ..warehouse.tables import Table

SCHEMA = pa.schema(
    [
        ("kernel", pa.string()),
        ("lanes", pa.int64()),
        ("fingerprint", pa.string()),  # A hash of the operands and outputs, in order.
        ("is_steady", pa.bool_()),  # Whether each input is known to have only one output.
    ]
)

# `is_steady` needs a kernel's lanes in memory, so it is false for kernels with more than this.
_MAX_LANES = 1 << 18
_HASH_MULTIPLIERS = np.array(
    [0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64
)


def of(run: Run) -> pa.Table:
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
    keys = rows[:, :3] @ _HASH_MULTIPLIERS
    order = np.argsort(keys)
    keys, outputs = keys[order], rows[order, 3]
    return not ((keys[1:] == keys[:-1]) & (outputs[1:] != outputs[:-1])).any()


TABLE = Table.of_device_runs("fingerprints", SCHEMA, of, uses_references=False)
