"""A kernel's finished sweep, and the tables that are stored for it."""

import zlib
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..backends import sweep_protocol
from ..backends.sweep_protocol import CLASSES, HISTOGRAM, TOTAL_ULP, VERDICTS, Records
from ..catalogue.directions import directions
from ..catalogue.inputs import blocks, has_few_inputs
from ..corpus import parquet
from ..floats import Bits, Mask
from ..lanes import Lanes
from ..oracle import Sample
from ..warehouse import sweep_facts
from . import backward_steps, certified
from .plan import Indices, Plan
from .tally import SweepTally, checksum


@dataclass(frozen=True)
class KernelResult:
    plan: Plan
    tally: SweepTally
    #: `device` or `host`.
    judged_on: str
    #: The lanes that are in no block. The tally counts them too.
    sample: Sample | None = None
    #: The certified lanes that `--worst` asked for, worst first.
    worst: Records = field(default_factory=lambda: np.zeros(0, certified.CERTIFIED))

    def with_sample(self, operand_bits: Bits, out_bits: Bits) -> "KernelResult":
        """Count the plan's sample in the tally."""
        kernel = self.plan.kernel
        if has_few_inputs(kernel):  # The seed shuffled them, and should not change the checksum.
            order = np.argsort(blocks.checksum_keys(kernel, operand_bits))
            operand_bits, out_bits = operand_bits[:, order], out_bits[order]
        sample = Sample.of(kernel, operand_bits, out_bits)
        self.tally.add_certified(certified.certified_lanes(sample[sample.right.defined]))
        self.tally.prune()
        return replace(self, sample=sample)

    @property
    def without_reference(self) -> int:
        """The lanes that were run, but that the oracle could not settle."""
        return self.plan.lanes + len(self.sample or ()) - self.tally.lanes


def warm_up(plan: Plan) -> None:
    """Encode an empty sweep's tables, because Arrow is slow the first time that it does so."""
    tally = SweepTally.empty(plan)
    tally.add_certified(np.zeros(1, certified.CERTIFIED))
    result = KernelResult(plan, tally, "host")
    for table in (statistics(result), checksums(result), kept_lanes(result).to_arrow()):
        parquet.write_whole(table)


def kept_lanes(result: KernelResult) -> Lanes:
    """The lanes to store: all of them if there are few, and otherwise those that are reported."""
    kernel, kept = result.plan.kernel, result.tally.kept
    if result.sample and has_few_inputs(kernel):
        return Lanes.of(kernel.name, result.sample.operand_bits, result.sample.out_bits)
    if len(result.worst):
        kept = certified.distinct(np.concatenate([kept, result.worst]))
    return Lanes.of(kernel.name, kept["operands"].T[: kernel.arity], kept["out"].copy())


def checksums(result: KernelResult) -> pa.Table:
    kernel, specs = result.plan.kernel, result.plan.specs
    names = pa.repeat(kernel.name, len(specs))
    ends = (blocks.operands(specs, specs[end], kernel.arity)[0] for end in ("first", "last"))
    columns = [names, *ends, specs["key"].copy(), blocks.sizes(specs), result.tally.checksums]
    stages = pa.array(result.plan.stage_of_blocks, pa.string())
    table = pa.table([*columns, stages], schema=sweep_facts.BLOCKS)
    if result.sample is None:
        return table
    # The sample counts as one more block. Its first operands are not unique, so the checksum uses
    # each lane's position instead.
    first, out_bits = result.sample.operand_bits[0], result.sample.out_bits
    key = zlib.crc32(result.sample.operand_bits.tobytes())
    total = checksum(np.arange(len(first), dtype=np.uint32), out_bits)
    row = kernel.name, first.min(), first.max(), key, len(first), total, None
    return pa.concat_tables([table, pa.table([[value] for value in row], schema=table.schema)])


def statistics(result: KernelResult) -> pa.Table:
    """A row for the whole kernel, whose binade is NULL, then one for each binade."""
    kernel, tally = result.plan.kernel, result.tally
    used = np.flatnonzero(tally.counts.any(axis=1))
    counts = np.vstack([tally.counts.sum(axis=0), tally.counts[used]])
    # A whole kernel's total can pass 2^63.
    totals = np.array(
        [sum(tally.counts[:, TOTAL_ULP].tolist()), *counts[1:, TOTAL_ULP].tolist()], float
    )
    lanes = counts[:, : len(CLASSES)].sum(axis=1)
    diverged = counts[:, sweep_protocol.DIVERGED]
    incomparable = counts[:, sweep_protocol.INCOMPARABLE]
    comparable = lanes - incomparable

    kept = tally.kept
    overall = certified.reported(kept, np.zeros(len(kept), np.intp))
    by_binade = certified.reported(kept, certified.binades(kept))
    worst, largest, first_incomparable = (
        np.concatenate([whole[:1], each[used]])
        for whole, each in zip(overall, by_binade, strict=True)
    )
    is_integer = np.full(len(counts), not kernel.is_float)
    no_distance = (worst < 0) | is_integer
    whole_kernel = np.arange(len(counts)) == 0
    sign, exponent_field = np.divmod(np.concatenate([[0], used]), kernel.operand_dtype.binades // 2)
    columns = {
        "kernel": pa.repeat(kernel.name, len(counts)),
        "sign": pa.array([None, *("+-"[bit] for bit in sign[1:].tolist())], pa.string()),
        "binade": _column(exponent_field - kernel.operand_dtype.bias, np.int32, whole_kernel),
        "lanes": _column(lanes, np.int64),
        "exact": _column(comparable - diverged, np.int64),
        "diverged": _column(diverged, np.int64),
        "incomparable": _column(incomparable, np.int64),
        "max_ulp": _column(kept["ulp"][worst], np.int64, no_distance),
        "mean_ulp": _column(totals / np.maximum(comparable, 1), np.float64, no_distance),
        "max_error": _column(kept["error"][largest], np.float64, no_distance),
        "worst_inputs": _inputs(kept, worst, kernel.arity),
        "worst_output": _column(kept["out"][worst], np.uint32, worst < 0),
        "worst_reference": _column(kept["ref"][worst], np.uint32, worst < 0),
        "max_error_inputs": _inputs(kept, np.where(no_distance, -1, largest), kernel.arity),
        "incomparable_inputs": _inputs(kept, first_incomparable, kernel.arity),
        "coverage": pa.repeat(result.plan.coverage, len(counts)),
        "judged_on": pa.repeat(result.judged_on, len(counts)),
        **_backward_columns(result, used),
        "classes": _lists(counts[:, : len(CLASSES)], np.int64, np.zeros(len(counts), bool)),
        "histogram": _lists(counts[:, HISTOGRAM:VERDICTS], np.int64, is_integer),
    }
    return pa.table(columns, schema=sweep_facts.STATS)


def _backward_columns(result: KernelResult, used: Indices) -> dict[str, pa.Array]:
    """For the kernel and then each used binade. A step belongs to the binade in which it ends."""
    kernel, sample = result.plan.kernel, result.sample
    negative, positive = map(bool, directions(kernel))
    is_counted = np.where(used < kernel.operand_dtype.binades // 2, positive, negative)
    is_counted = np.append(is_counted.any(), is_counted)
    counts, firsts = np.zeros(len(is_counted), np.int64), np.zeros((len(is_counted), 2), np.uint32)
    if is_counted[0]:
        if sample is None:
            found = backward_steps.in_blocks(kernel, result.plan.specs, result.tally.steps)
        else:
            found = backward_steps.in_lanes(kernel, sample.operand_bits[0], sample.out_bits)
        last_first = np.argsort(found.operands[:, 1])[::-1]  # The first step is then written last.
        operands = found.operands[last_first]
        rows = 1 + np.searchsorted(used, kernel.operand_dtype.binade(operands[:, 1]))
        for each in (rows, np.zeros_like(rows)):
            np.add.at(counts, each, found.counts[last_first])
            firsts[each] = operands
    return {
        "backward_steps": _column(counts, np.int64, ~is_counted),
        "backward_inputs": _lists(firsts, np.uint32, counts == 0),
    }


def _inputs(kept: Records, chosen: Indices, arity: int) -> pa.Array:
    return _lists(kept["operands"][chosen, :arity], np.uint32, chosen < 0)


# These lend NumPy's memory to Arrow, which is several times as quick as `pa.array` with a mask.


def _column(values: NDArray[Any], dtype: type[np.number], absent: Mask | None = None) -> pa.Array:
    buffers = [_validity(absent), pa.py_buffer(np.ascontiguousarray(values, dtype))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(dtype), len(values), buffers)


def _lists(rows: NDArray[Any], dtype: type[np.number], absent: Mask) -> pa.Array:
    offsets = np.zeros(len(rows) + 1, np.int32)
    np.cumsum(~absent * rows.shape[1], out=offsets[1:])
    items = _column(rows[~absent].ravel(), dtype)
    buffers = [_validity(absent), pa.py_buffer(offsets)]
    return pa.Array.from_buffers(pa.list_(items.type), len(rows), buffers, children=[items])


def _validity(absent: Mask | None) -> pa.Buffer | None:
    return None if absent is None else pa.py_buffer(np.packbits(~absent, bitorder="little"))
