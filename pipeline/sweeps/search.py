"""The adaptive part of a search: rounds of boxes, each chosen from what the earlier ones found.

A search has three stages:

1. The sample and the random pass have the same inputs on every device.
2. The `own` rounds follow only what this search found. So they have the same inputs whenever the
   device gives the same outputs, and a search that has found a worse input does not look changed.
3. The `final` rounds also follow the worst lanes that the warehouse holds.

A round is swept like any other plan. After an interruption, the finished rounds come from their
checkpoints, and so they lead to the same boxes again.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ..backends.sweep_protocol import NO_LANE, Records, Role
from ..catalogue import Kernel
from ..catalogue.inputs import blocks
from ..catalogue.inputs.blocks import BLOCK_LANES, Blocks
from ..exceptions import SystemFailure
from ..parallel.progress import Progress, progress
from ..warehouse import Facts, Warehouse
from ..warehouse.sweep_facts import FINAL_STAGE, OWN_STAGE, STATS
from ..wording import plural
from . import certified, results, shards
from .checkpoint import Checkpoint
from .plan import Plan
from .results import KernelResult
from .runners import Runner
from .steering import Lane, Steering, worst_operands
from .stored_lanes import MOST_LANES, StoredLanes, worst_stored
from .tally import SweepTally

log = logging.getLogger(__name__)

_OWN_ROUNDS = 16
_FINAL_ROUNDS = 3
_USUAL_BOXES = 64
_LEAST_BOXES = 8
_LEAST_BOX_LANES = 1 << 10
#: The first round looks at this many regions. Every second round keeps half, down to the least.
_MOST_REGIONS = 64
_LEAST_REGIONS = 4
#: A cluster's task compiles the kernel again, which is not worth doing for fewer lanes than this.
_LEAST_SHARD_LANES = 1 << 23


@dataclass(frozen=True)
class Searches:
    results: shards.Results
    #: The statistics by which one sweep of a device is compared with the next.
    fixed_stats: pa.Table
    #: The runs whose lanes some search started from.
    started_from: tuple[str, ...]


class _Untrusted(Exception):
    """The device's judge failed an audit in a round, so nothing that it counted can be kept."""


def carry_on(
    runner: Runner,
    swept: Mapping[Kernel, KernelResult],
    checkpoints: Mapping[Kernel, Checkpoint],
    warehouse: Warehouse | None,
) -> Searches:
    """Add its rounds to each search that has had its first stage. Other sweeps stay as they are."""
    runs = Facts.of(warehouse).runs() if warehouse else []
    found: shards.Results = dict(swept)
    fixed_stats, started_from = [STATS.empty_table()], set[str]()
    with progress(sum(result.plan.adaptive_lanes for result in swept.values())) as show:
        for kernel, first in swept.items():
            if not first.plan.adaptive_lanes:
                fixed_stats.append(results.statistics(first))
                continue
            stored = worst_stored(first.plan.domain, runs)
            if stored.operands:
                lanes, of = plural(len(stored.operands), "lane"), plural(len(stored.run_ids), "run")
                log.info("the search of %s starts from %s of %s", kernel.name, lanes, of)
            try:
                found[kernel], stats = _search(runner, first, checkpoints[kernel], stored, show)
            except SystemFailure as failure:
                found[kernel] = failure
            else:
                fixed_stats.append(stats)
                started_from.update(stored.run_ids)
    return Searches(found, pa.concat_tables(fixed_stats), tuple(sorted(started_from)))


def _search(
    runner: Runner, first: KernelResult, checkpoint: Checkpoint, stored: StoredLanes, show: Progress
) -> tuple[KernelResult, pa.Table]:
    try:
        return _Search(runner, first, checkpoint, show).run(stored.operands)
    except _Untrusted:
        again = shards.sweep_one(runner, first.plan, checkpoint, show, runner.workers, on_host=True)
        assert first.sample is not None
        again = again.with_sample(first.sample.operand_bits, first.sample.out_bits)
        return _Search(runner, again, checkpoint, show).run(stored.operands)


class _Search:
    def __init__(
        self, runner: Runner, first: KernelResult, checkpoint: Checkpoint, show: Progress
    ) -> None:
        self._runner, self._checkpoint, self._show = runner, checkpoint, show
        self._first, self._plan, self._parts = first, first.plan, [first]
        usual = first.plan.adaptive_lanes // ((_OWN_ROUNDS + _FINAL_ROUNDS) * _USUAL_BOXES)
        self._box_lanes = min(max(usual, _LEAST_BOX_LANES), BLOCK_LANES)
        self._steering = Steering(first.plan.domain, first.plan.seed, self._box_lanes)
        assert first.sample is not None
        sampled = certified.certified_lanes(first.sample[first.sample.right.defined])
        self._found = np.concatenate([sampled, _peaks(first)])

    def run(self, stored: Sequence[Lane]) -> tuple[KernelResult, pa.Table]:
        """The whole search, and the statistics that do not depend on the stored lanes."""
        steering, budget = self._steering, self._plan.adaptive_lanes
        final = -(-budget // 6)
        for number, lanes in enumerate(self._shares(budget - final, _OWN_ROUNDS)):
            regions = max(_MOST_REGIONS >> number // 2, _LEAST_REGIONS)
            self._sweep(OWN_STAGE, steering.blocks(lanes, around=self._worst(regions)))
        fixed_stats = _with_maxima(results.statistics(self._first), self._found)

        last = min(MOST_LANES, final // 2)
        for number, lanes in enumerate(self._shares(final - last, _FINAL_ROUNDS)):
            given = stored if number == 0 else ()
            around = given or self._worst(_LEAST_REGIONS)
            self._sweep(FINAL_STAGE, steering.blocks(lanes, around=around, exactly=given))
        # The next search will run these lanes as stored ones. With a block for each in both runs,
        # `diff` can tell if the device has changed on them.
        worst = worst_operands(self._plan.kernel, self._found, MOST_LANES)
        self._sweep(FINAL_STAGE, steering.blocks(last, around=worst, exactly=worst))

        plan = Plan.joined([part.plan for part in self._parts])
        tally = SweepTally.joined([part.tally for part in self._parts])
        return replace(self._first, plan=plan, tally=tally), fixed_stats

    def _shares(self, lanes: int, most_rounds: int) -> Iterator[int]:
        rounds = min(max(lanes // (_LEAST_BOXES * self._box_lanes), 1), most_rounds)
        return (lanes // rounds + (number < lanes % rounds) for number in range(rounds))

    def _worst(self, regions: int) -> list[Lane]:
        return worst_operands(self._plan.kernel, self._found, regions, by_share=True)

    def _sweep(self, stage: str, chosen: Blocks) -> None:
        if not len(chosen):
            return
        plan, judged_on = self._plan.next_round(stage, chosen), self._first.judged_on
        workers = min(self._runner.workers, -(-plan.lanes // _LEAST_SHARD_LANES))
        result = shards.sweep_one(
            self._runner,
            plan,
            self._checkpoint.of_round(plan),
            self._show,
            workers,
            on_host=judged_on == "host",
        )
        if result.judged_on != judged_on:
            raise _Untrusted
        self._parts.append(result)
        self._found = np.concatenate([self._found, _peaks(result)])


def _peaks(result: KernelResult) -> Records:
    """Each block's largest error, as the oracle gives it, and the lanes that are reported."""
    plan, tally = result.plan, result.tally
    picks = tally.picks[:, Role.LARGEST if plan.kernel.is_float else Role.WORST]
    parts = [tally.kept, tally.host_peaks[tally.host_peaks["error"] >= 0]]
    if (has_lane := picks["offset"] != NO_LANE).any():
        picks = picks[has_lane]
        operand_bits = blocks.operands(plan.specs[has_lane], picks["offset"], plan.kernel.arity)
        parts.append(certified.certify(plan.kernel, operand_bits, picks["out"].copy()))
    return np.concatenate(parts)


def _with_maxima(stats: pa.Table, found: Records) -> pa.Table:
    """Raise the whole kernel's maxima, which are in the first row, to those of these lanes."""
    comparable = found[found["ulp"] >= 0]
    for name, field in (("max_ulp", "ulp"), ("max_error", "error")):
        whole, *binades = stats[name].to_pylist()
        whole = None if whole is None else comparable[field].max(initial=whole).item()
        column = pa.array([whole, *binades], stats[name].type)
        stats = stats.set_column(stats.schema.get_field_index(name), name, column)
    return stats
