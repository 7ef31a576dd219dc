"""Sweeping one kernel: pacing the launches, and falling back to the host when need be."""

import logging
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..backends.screening import Judge, Screened, Sweeper
from ..inputs import blocks
from .audit import Distrust, Exam, audit
from .checkpoint import Checkpoint
from .leads import certify_leads
from .plan import Indices, Launch, Plan
from .tally import Tally

log = logging.getLogger(__name__)

# A desktop's watchdog ends a launch after about two seconds.
_LAUNCH_S = 0.05
_FIRST_LAUNCH_BLOCKS = 4

#: Called with the number of lanes just finished.
Advance = Callable[[int], None]


@dataclass(frozen=True)
class Outcome:
    plan: Plan
    tally: Tally
    #: `device` or `host`.
    judged_on: str


def sweep_kernel(
    sweeper: Sweeper,
    judge: Judge | None,
    plan: Plan,
    exam: Exam,
    checkpoint: Checkpoint,
    advance: Advance,
) -> Outcome:
    tally = checkpoint.load(plan)
    sizes = blocks.sizes(plan.orders)
    if resumed := int(sizes[tally.done].sum()):
        log.info("resuming %s: %s of its lanes are done", plan.kernel.name, f"{resumed:,}")
        advance(resumed)

    def finished(wanted: Indices) -> None:
        advance(int(sizes[wanted].sum()))
        checkpoint.save_if_due(tally)

    if judge:
        try:
            margin = audit(judge, plan.kernel, exam)
            _screen(judge, plan, tally, margin, finished)
            certify_leads(judge, plan, tally, margin)
            tally.thin()
            return Outcome(plan, tally, "device")
        except Distrust as reason:
            log.warning("%s is judged on the host, which is slow: %s", plan.kernel.name, reason)
    if tally.rests_on_device:
        advance(-int(sizes[tally.done].sum()))  # Nothing that a device counted can be kept.
        tally = Tally.empty(plan)
    for block, operand_bits, out_bits in plan.outputs(sweeper, ~tally.done):
        tally.add_outputs(plan, block, operand_bits, out_bits)
        finished(np.array([block]))
    tally.thin()
    return Outcome(plan, tally, "host")


def _to_do(plan: Plan, tally: Tally) -> Indices:
    """The blocks that are not done, team by team."""
    in_order = plan.teams.ravel()[: len(plan.orders)]
    return in_order[~tally.done[in_order]]


def _screen(
    judge: Judge, plan: Plan, tally: Tally, margin: int, finished: Callable[[Indices], None]
) -> None:
    team = plan.teams.shape[1]
    to_do, retries = _to_do(plan, tally), list[Indices]()
    waiting: deque[tuple[Launch, Callable[[], Screened]]] = deque()
    size, depth = _FIRST_LAUNCH_BLOCKS, 1  # One small launch shows how fast the device is.
    while len(to_do) or retries or waiting:
        while len(waiting) < depth and (len(to_do) or retries):
            count = max(min(size, judge.most_orders) // team, 1) * team
            wanted, to_do = (retries.pop(), to_do) if retries else np.split(to_do, [count])
            launch = plan.launch(wanted)
            if len(launch.orders) <= judge.most_orders:
                waiting.append((launch, judge.launch(launch.orders, margin)))
            else:  # A resumed sweep's blocks may be spread over teams that are part done.
                retries += np.array_split(wanted, 2)
        launch, wait = waiting.popleft()
        found = wait()
        if found.deferred is None:  # More undecided lanes than fit: run it again, in halves.
            retries += np.array_split(launch.wanted, 2)
            size = len(launch.wanted) // 2
            continue
        size = int(len(launch.orders) * _LAUNCH_S / max(found.device_seconds, 1e-9))
        depth = judge.most_waiting
        tally.add_screened(plan, launch, found)
        finished(launch.wanted)
