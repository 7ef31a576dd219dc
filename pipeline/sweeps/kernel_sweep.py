"""Sweeping one kernel on one device: pacing the launches, and falling back to the host."""

from __future__ import annotations

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from ..backends.contract import Judge, Sweeper
from ..backends.sweep_protocol import Records, ScreenResult
from ..catalogue.inputs import blocks
from ..exceptions import SystemFailure
from ..floats import Bits, Mask
from . import witnesses, worst_inputs, worst_lanes
from .audit import AuditFailed, AuditSample
from .checkpoint import Checkpoint
from .plan import WHOLE, Indices, Launch, Plan, Shard
from .results import KernelResult
from .tables import Table
from .tally import SweepTally

if TYPE_CHECKING:
    from ..analysis.check.segments.limits import SegmentLimits
    from .search_verdicts import ProfileCheck, RerunResult

log = logging.getLogger(__name__)

# A desktop's watchdog ends a launch after about two seconds.
_LAUNCH_S = 0.05
_FIRST_LAUNCH_BLOCKS = 16

#: Called with the number of lanes just finished.
Advance = Callable[[int], None]


class KernelSweeper:
    """One compiled kernel and its plan. `sweep`, `certify` and `rerun` are a sweep's steps."""

    def __init__(
        self, sweeper: Sweeper, plan: Plan, table: Table | None, limits: SegmentLimits | None = None
    ) -> None:
        """A unary kernel needs a table if the device can judge, and limits under a profile."""
        self._sweeper, self._plan, self._table, self._limits = sweeper, plan, table, limits
        self._judge: Judge | SystemFailure | None = None
        #: For each block, whether the device's errors in it are estimates.
        self._is_estimated = np.full(len(plan.specs), plan.kernel.is_estimated)
        #: For each block, whether its table proves so little that the host judges it whole.
        self._is_unproven = np.zeros(len(plan.specs), bool)
        if table:
            self._is_unproven = table.has_large_holes(plan.specs["base"])
            self._is_estimated = table.has_estimates(plan.specs["base"])
        # Only estimates leave lanes to the host. Their sets go first, so that the device is busy
        # with the other sets while the host judges the last of those lanes.
        is_exact = ~self._is_estimated[plan.block_sets].any(axis=1)
        self._order = plan.in_order_of_sets(np.argsort(is_exact, kind="stable"))
        #: The caller may compute this in advance, while the driver compiles.
        self.audit_sample: AuditSample | None = None

    def for_plan(self, plan: Plan) -> KernelSweeper:
        """The same program and judge, for the blocks of this plan, such as a round of a search."""
        if plan is self._plan:
            return self
        other = KernelSweeper(self._sweeper, plan, self._table, self._limits)
        other._judge = self._judge
        return other

    def judge(self) -> Judge | None:
        """The device's judge, if it has one. The first call loads it."""
        if self._judge is None:
            try:
                table = self._table.for_width(self._sweeper.judge_width) if self._table else None
                limits = self._limits.as_words() if self._limits else None
                self._judge = self._sweeper.judge(table, limits)
            except SystemFailure as reason:
                self._judge = reason
                self._warn_of_host(reason)
        return None if isinstance(self._judge, SystemFailure) else self._judge

    def sweep(
        self,
        advance: Advance,
        *,
        checkpoint: Checkpoint,
        shard: Shard = WHOLE,
        on_host: bool = False,
        save_at_end: bool = False,
    ) -> KernelResult:
        """Sweep a shard. Shards that the device judged need `certify` once they are merged."""
        plan, tally = self._plan, checkpoint.load(self._plan)
        ours = plan.blocks_of(shard)
        if resumed := plan.lanes_in(tally.done):
            log.info("resuming %s: %s of its lanes are done", plan.kernel.name, f"{resumed:,}")
            advance(resumed)

        def finished(positions: Indices) -> None:
            advance(plan.lanes_in(positions))
            checkpoint.save_if_due(tally)

        judged_on = "host"
        if not on_host and (judge := self.judge()):
            try:
                margin = self._audit(judge)
                wanted = ours & ~tally.done
                self._screen(judge, tally, wanted & ~self._is_unproven, margin, finished)
                if lanes := plan.lanes_in(wanted & self._is_unproven):
                    log.warning(
                        "the host judges %s lanes of %s, which is slow: no table could be proven "
                        "for them",
                        f"{lanes:,}",
                        plan.kernel.name,
                    )
                    self._judge_on_host(tally, wanted & self._is_unproven, finished)
                if shard == WHOLE:
                    self._certify(judge, tally, margin)
                judged_on = "device"
            except AuditFailed as reason:
                self._warn_of_host(reason)
        if judged_on == "host":
            if tally.has_device_counts:  # They are not trusted, so start again.
                advance(-plan.lanes_in(tally.done))
                tally = SweepTally.empty(plan)
            self._judge_on_host(tally, ours & ~tally.done, finished)
        tally.prune()
        tally.judge_pending(plan)
        if save_at_end:
            checkpoint.save(tally)
        return KernelResult(plan, tally, judged_on)

    def certify(self, advance: Advance, *, tally: SweepTally) -> KernelResult | None:
        """Certify the worst lanes of merged shards. None means that the host must judge instead."""
        advance(0)
        if not (judge := self.judge()):
            return None
        try:
            self._certify(judge, tally, self._audit(judge))
        except AuditFailed as reason:
            self._warn_of_host(reason)
            return None
        tally.prune()
        return KernelResult(self._plan, tally, "device")

    def rerun(self, advance: Advance, *, check: ProfileCheck, shard: Shard) -> RerunResult:
        """Run again the blocks of a search that its statistics do not prove, and judge them."""
        return check.judge_blocks(self._outputs(check.unproven_blocks(shard)), advance)

    def list_worst(self, advance: Advance, *, result: KernelResult, count: int) -> Records:
        advance(0)
        return worst_inputs.find(result, count, self._outputs)

    def _judge_on_host(
        self, tally: SweepTally, wanted: Mask, finished: Callable[[Indices], None]
    ) -> None:
        for block, operand_bits, out_bits in self._outputs(wanted):
            tally.add_outputs(self._plan, block, operand_bits, out_bits, self._limits)
            finished(np.array([block]))

    def _audit(self, judge: Judge) -> int:
        sample = self.audit_sample or AuditSample.of(self._plan, self._table)
        return sample.margin(judge.evaluate(sample.operands)())

    def _screen(
        self,
        judge: Judge,
        tally: SweepTally,
        wanted: Mask,
        margin: int,
        finished: Callable[[Indices], None],
    ) -> None:
        plan, set_size = self._plan, self._plan.block_sets.shape[1]
        to_do, retries = self._order[wanted[self._order]], list[Indices]()
        in_flight: deque[tuple[Launch, Callable[[], ScreenResult]]] = deque()
        began, seen = time.perf_counter(), 0

        def start_launches(size: int, depth: int) -> None:
            nonlocal to_do
            while len(in_flight) < depth and (len(to_do) or retries):
                count = max(min(size, judge.most_blocks) // set_size, 1) * set_size
                chosen, to_do = (retries.pop(), to_do) if retries else np.split(to_do, [count])
                launch = plan.launch(chosen)
                if len(launch.specs) <= judge.most_blocks:
                    launch.specs["margin"] = margin
                    in_flight.append((launch, judge.launch(launch.specs)))
                else:  # A resumed sweep's blocks may be spread over many half-finished sets.
                    retries.extend(np.array_split(chosen, 2))

        start_launches(_FIRST_LAUNCH_BLOCKS, 1)  # One small launch shows how fast the device is.
        while in_flight:
            launch, wait = in_flight.popleft()
            found = wait()
            seen += len(launch.specs)
            if found.deferred is None:  # Too many lanes were undecided, so run it again in halves.
                retries.extend(np.array_split(launch.wanted, 2))
                start_launches(len(launch.wanted) // 2, 1)
                continue
            # The device gets more work before the host turns to these results.
            size = int(seen * _LAUNCH_S / (time.perf_counter() - began))
            start_launches(size, judge.most_in_flight)
            tally.add_screened(plan, launch, found)
            finished(launch.wanted)

    def _certify(self, judge: Judge, tally: SweepTally, margin: int) -> None:
        """Check the device's worst lanes, then screen again for the lanes that nearly tie them."""
        plan = self._plan
        ties = worst_lanes.certify(plan, tally, margin, self._is_estimated)
        pending = [np.arange(len(ties.blocks))] if len(ties.blocks) else []
        while pending:
            chosen = pending.pop()
            _, specs, rows = plan.launch(ties.blocks[chosen])
            specs["margin"] = margin
            ties.set_watches(specs, rows, chosen)
            deferred = judge.launch(specs)().deferred if len(specs) <= judge.most_blocks else None
            if deferred is not None and len(deferred) <= worst_lanes.MOST_NEAR_TIES:
                tally.keep_deferred(plan, specs, deferred)
            elif len(chosen) > 1:
                pending += np.array_split(chosen, 2)
        if plan.profile:
            tally.prune()
            witnesses.find(plan, tally, judge, margin)

    def _outputs(self, wanted: Mask) -> Iterator[tuple[int, Bits, Bits]]:
        """Run each wanted block in its own set, and yield its position, operands and outputs."""
        plan, wanted = self._plan, wanted.copy()
        for block_set in plan.block_sets[wanted[plan.block_sets].any(axis=1)]:
            if not wanted[block_set].any():
                continue
            rows = self._sweeper.outputs(plan.specs[block_set])
            for block, outputs in zip(block_set, rows, strict=True):
                if wanted[block]:
                    wanted[block] = False  # The last set may be padded with repeated blocks.
                    spec = plan.specs[block : block + 1]
                    offsets = np.arange(spec["first"][0], spec["last"][0] + 1, dtype=np.uint32)
                    yield block, blocks.operands(spec, offsets, plan.kernel.arity), outputs[offsets]

    def _warn_of_host(self, reason: SystemFailure) -> None:
        log.warning("%s is judged on the host, which is slow: %s", self._plan.kernel.name, reason)
