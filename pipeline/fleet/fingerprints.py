"""The derived table `fingerprints`, by which `history` skips kernels whose lanes did not change."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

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
        # A hash of the distinct lanes, in any order. For a sweep, a hash of its blocks.
        ("fingerprint", pa.string()),
        ("is_steady", pa.bool_()),  # Whether each input is known to have only one output.
    ]
)

# Sorting needs a kernel's lanes in memory. With more than this, the fingerprint also depends on
# their order, and `is_steady` is false. Both only make `history` read lanes that it need not.
_MAX_LANES = 1 << 18
_HASH_MULTIPLIERS = np.array(
    [0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0xD6E8FEB86659FD93], np.uint64
)


#: A 64-bit hash of each input, or of each lane. Two outputs for one input never share a hash.
_Keys = NDArray[np.uint64]


def _of_samples(batch: RunBatch) -> Iterator[pa.Table]:
    return map(_of_lanes, batch.runs)


def _of_sweep(run: Run) -> pa.Table:
    """A sweep keeps few lanes, but the checksums of its blocks cover every lane that it ran.

    The final stage of a search is left out, since it depends on what else the warehouse held.
    """
    rows, blocks = _of_lanes(run), sweep_facts.read(run, "sweep_blocks")
    is_final = pc.fill_null(pc.equal(blocks["stage"], sweep_facts.FINAL_STAGE), False)
    blocks, digests = blocks.filter(pc.invert(is_final)).drop_columns("stage"), []
    for name in rows["kernel"].to_pylist():
        its_blocks = blocks.filter(pc.equal(blocks["kernel"], name)).drop_columns("kernel")
        its_blocks = its_blocks.sort_by([(key, "ascending") for key in its_blocks.column_names])
        numbers = np.column_stack([column.to_numpy() for column in its_blocks.columns])
        digests.append(
            hashlib.sha256(_meaning(run, name) + numbers.astype("<i8").tobytes()).hexdigest()
        )
    place = SCHEMA.get_field_index("fingerprint")
    return rows.set_column(place, "fingerprint", pa.array(digests, pa.string()))


def _of_lanes(run: Run) -> pa.Table:
    hashes = {kernel: hashlib.sha256(_meaning(run, kernel.name)) for kernel in run.kernels}
    held, unread, steady = defaultdict[object, list[_Keys]](list), Counter(run.kernels), set()
    for lanes in run.batches():
        inputs = reduce(np.add, map(np.multiply, lanes.operand_bits, _HASH_MULTIPLIERS))
        keys = np.stack([inputs, inputs + lanes.out_bits * _HASH_MULTIPLIERS[-1]])
        for kernel, where in lanes.by_kernel():
            if run.kernels[kernel] > _MAX_LANES:
                hashes[kernel].update(keys[1, where].data)
                continue
            held[kernel].append(keys[:, where])
            unread[kernel] -= held[kernel][-1].shape[1]
            if not unread[kernel]:
                its_inputs, its_lanes = map(_distinct, np.hstack(held.pop(kernel)))
                hashes[kernel].update(its_lanes.data)
                if len(its_inputs) == len(its_lanes):
                    steady.add(kernel)
    names, digests = [k.name for k in hashes], [each.hexdigest() for each in hashes.values()]
    columns = [names, list(run.kernels.values()), digests, [k in steady for k in hashes]]
    return pa.table(columns, schema=SCHEMA)


def _meaning(run: Run, kernel: str) -> bytes:
    """Equal bits are other results in another format, or under another definition.

    This is empty for a shipped float32 kernel.
    """
    words = run.provenance.dtype, dict(run.provenance.definitions).get(kernel)
    return "".join(f"{word}\n" for word in words if word).encode()


def _distinct(keys: _Keys) -> _Keys:
    """As `np.unique`, which is several times slower."""
    ordered = np.sort(keys)
    return ordered.compress(np.append(True, ordered[1:] != ordered[:-1]))


def _version() -> int:
    return VERSION


TABLE = replace(
    Table.of_device_runs("fingerprints", SCHEMA, _of_samples, _of_sweep, uses_references=False),
    versions={"fingerprints": _version},
)
