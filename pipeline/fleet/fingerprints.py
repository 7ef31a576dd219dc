"""What lets the history skip a kernel's lanes: whether they changed, or are unsteady."""

import hashlib
from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa

from ..floats import Bits
from ..warehouse.run import Run

SCHEMA = pa.schema(
    [
        ("kernel", pa.string()),
        ("lanes", pa.int64()),
        ("fingerprint", pa.string()),  # Of the operands and outputs, in order.
        ("is_steady", pa.bool_()),  # Whether each input is known to have only one output.
    ]
)

# Steadiness is judged in memory, so of larger kernels it stays unknown.
_MOST_LANES = 1 << 18
_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64)


def of(run: Run) -> pa.Table:
    hashes = {kernel: hashlib.sha256() for kernel in run.kernels}
    held, left, steady = defaultdict[object, list[Bits]](list), Counter(run.kernels), set()
    for lanes in run.batches():
        rows = np.column_stack([*lanes.operand_bits, lanes.out_bits])
        for kernel, where in lanes.by_kernel():
            its_rows = rows[where]
            hashes[kernel].update(its_rows.data)
            left[kernel] -= len(its_rows)
            if run.kernels[kernel] <= _MOST_LANES:
                held[kernel].append(its_rows)
                if not left[kernel] and _is_steady(np.concatenate(held.pop(kernel))):
                    steady.add(kernel)
    found = [
        (k.name, lanes, hashes[k].hexdigest(), k in steady) for k, lanes in run.kernels.items()
    ]
    return pa.Table.from_pylist(
        [dict(zip(SCHEMA.names, row, strict=True)) for row in found], SCHEMA
    )


def _is_steady(rows: Bits) -> bool:
    """Two inputs with one key can only make it false, and the lanes are then looked at."""
    keys = rows[:, :3] @ _MIXERS
    order = np.argsort(keys)
    keys, outputs = keys[order], rows[order, 3]
    return not ((keys[1:] == keys[:-1]) & (outputs[1:] != outputs[:-1])).any()
