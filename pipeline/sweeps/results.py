"""A finished sweep as the facts that are stored: statistics, checksums and kept lanes."""

import zlib

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..backends import sweep_protocol
from ..backends.sweep_protocol import CLASSES, HISTOGRAM, TOTAL_ULP, Records
from ..catalogue.inputs import blocks
from ..corpus import parquet
from ..lanes import Lanes
from ..warehouse import sweep_facts
from . import certified
from .kernel_sweep import Outcome
from .plan import Indices, Plan
from .tally import Tally, checksum


def rehearse(plan: Plan) -> None:
    """Make and encode the facts of an empty sweep, since Arrow loads much on first use."""
    tally = Tally.empty(plan)
    tally.add_certified(np.zeros(1, certified.CERTIFIED))
    outcome = Outcome(plan, tally, "host")
    for table in (statistics(outcome), checksums(outcome), kept_lanes(outcome).to_arrow()):
        parquet.write_whole(table)


def kept_lanes(outcome: Outcome) -> Lanes:
    kernel, kept = outcome.plan.kernel, outcome.tally.kept
    return Lanes.of(kernel.name, kept["operands"].T[: kernel.arity], kept["out"].copy())


def checksums(outcome: Outcome) -> pa.Table:
    orders = outcome.plan.orders
    first, last = (
        blocks.operands(orders, orders[end], outcome.plan.kernel.arity)[0]
        for end in ("first", "last")
    )
    name = pa.repeat(outcome.plan.kernel.name, len(orders))
    columns = [
        name,
        first,
        last,
        orders["key"].copy(),
        blocks.sizes(orders),
        outcome.tally.checksums,
    ]
    table = pa.table(columns, schema=sweep_facts.BLOCKS)
    if outcome.sample is None:
        return table
    # The sample counts as one more block. Its lanes share first operands, so each is summed with
    # its position instead.
    first, out_bits = outcome.sample.operand_bits[0], outcome.sample.out_bits
    key = zlib.crc32(outcome.sample.operand_bits.tobytes())
    total = checksum(np.arange(len(first), dtype=np.uint32), out_bits)
    row = outcome.plan.kernel.name, first.min(), first.max(), key, len(first), total
    return pa.concat_tables([table, pa.table([[value] for value in row], schema=table.schema)])


def statistics(outcome: Outcome) -> pa.Table:
    """A row for the whole kernel, whose binade is NULL, then one for each binade."""
    kernel, tally = outcome.plan.kernel, outcome.tally
    used = np.flatnonzero(tally.counts.any(axis=1))
    counts = np.vstack([tally.counts.sum(axis=0), tally.counts[used]])
    # A whole kernel's total can pass 2^63.
    totals = np.array(
        [sum(tally.counts[:, TOTAL_ULP].tolist()), *counts[1:, TOTAL_ULP].tolist()], float
    )
    lanes = counts[:, : len(CLASSES)].sum(axis=1)
    diverged, incomparable = (
        counts[:, sweep_protocol.DIVERGED],
        counts[:, sweep_protocol.INCOMPARABLE],
    )
    comparable = lanes - incomparable

    kept = tally.kept
    overall = certified.named(kept, np.zeros(len(kept), np.intp))
    worst, largest, odd = (
        np.concatenate([whole[:1], each[used]])
        for whole, each in zip(overall, certified.named(kept, certified.binades(kept)), strict=True)
    )
    no_distance = (worst < 0) | (not kernel.is_float)
    whole_kernel = np.arange(len(counts)) == 0
    binade = np.concatenate([[0], used])
    columns = {
        "kernel": pa.repeat(kernel.name, len(counts)),
        "sign": pa.array(["+", "-"]).take(pa.array(binade >> 8, mask=whole_kernel)),
        "binade": pa.array((binade & 255) - 127, mask=whole_kernel),
        "lanes": lanes,
        "exact": comparable - diverged,
        "diverged": diverged,
        "incomparable": incomparable,
        "max_ulp": pa.array(kept["ulp"][worst], mask=no_distance),
        "mean_ulp": pa.array(totals / np.maximum(comparable, 1), mask=no_distance),
        "max_error": pa.array(kept["error"][largest], mask=no_distance),
        "worst_inputs": _inputs(kept, worst, kernel.arity),
        "worst_output": pa.array(kept["out"][worst], mask=worst < 0),
        "worst_reference": pa.array(kept["ref"][worst], mask=worst < 0),
        "max_error_inputs": _inputs(kept, np.where(no_distance, -1, largest), kernel.arity),
        "incomparable_inputs": _inputs(kept, odd, kernel.arity),
        "coverage": pa.repeat(outcome.plan.coverage, len(counts)),
        "judged_on": pa.repeat(outcome.judged_on, len(counts)),
        "classes": _lists(counts[:, : len(CLASSES)], np.zeros(len(counts), bool)),
        "histogram": _lists(
            counts[:, HISTOGRAM:TOTAL_ULP], np.full(len(counts), not kernel.is_float)
        ),
    }
    return pa.table(columns, schema=sweep_facts.STATS)


def _inputs(kept: Records, chosen: Indices, arity: int) -> pa.Array:
    return _lists(kept["operands"][chosen, :arity], chosen < 0)


def _lists(rows: NDArray[np.integer], absent: NDArray[np.bool_]) -> pa.Array:
    offsets = np.concatenate([[0], np.cumsum(~absent) * rows.shape[1]]).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, rows[~absent].ravel(), mask=pa.array(absent))
