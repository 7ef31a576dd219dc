"""Sweeping one kernel: pacing the launches, and falling back to the host when need be."""

import logging
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..backends.sweep_protocol import Judge, Screened, Sweeper
from ..catalogue import Kernel
from ..catalogue.inputs import blocks
from ..exceptions import SystemFailure
from ..floats import Mask
from ..oracle import Sample
from .audit import Distrust, Exam, audit
from .checkpoint import Checkpoint
from .plan import WHOLE, Indices, Launch, Plan, Share
from .tally import Tally
from .worst_lanes import certify_leads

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
    #: A search's lanes that are in no block. The tally counts them too.
    sample: Sample | None = None


def sweep_kernel(
    sweeper: Sweeper,
    judge: Judge | None,
    plan: Plan,
    exam: Exam,
    checkpoint: Checkpoint,
    advance: Advance,
    share: Share = WHOLE,
) -> Outcome:
    """If the device has judged only a share, the merged shares have still to be concluded."""
    tally, ours = checkpoint.load(plan), plan.blocks_of(share)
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
            _screen(judge, plan, tally, ours, margin, finished)
            if share == WHOLE:
                certify_leads(judge, plan, tally, margin)
            tally.thin()
            return Outcome(plan, tally, "device")
        except Distrust as reason:
            warn_of_host(plan.kernel, reason)
    if tally.rests_on_device:
        advance(-int(sizes[tally.done].sum()))  # Nothing that a device counted can be kept.
        tally = Tally.empty(plan)
    for block, operand_bits, out_bits in plan.outputs(sweeper, ours & ~tally.done):
        tally.add_outputs(plan, block, operand_bits, out_bits)
        finished(np.array([block]))
    tally.thin()
    return Outcome(plan, tally, "host")


def conclude(judge: Judge, plan: Plan, exam: Exam, tally: Tally) -> bool:
    """Certify the worst lanes of merged shares. If that fails, the host must judge them all."""
    try:
        certify_leads(judge, plan, tally, audit(judge, plan.kernel, exam))
    except Distrust as reason:
        warn_of_host(plan.kernel, reason)
        return False
    tally.thin()
    return True


def warn_of_host(kernel: Kernel, reason: SystemFailure) -> None:
    log.warning("%s is judged on the host, which is slow: %s", kernel.name, reason)


def _in_teams(plan: Plan, wanted: Mask) -> Indices:
    """The wanted blocks, team by team."""
    in_order = plan.teams.ravel()[: len(plan.orders)]
    return in_order[wanted[in_order]]


def _screen(
    judge: Judge,
    plan: Plan,
    tally: Tally,
    ours: Mask,
    margin: int,
    finished: Callable[[Indices], None],
) -> None:
    team = plan.teams.shape[1]
    to_do, retries = _in_teams(plan, ours & ~tally.done), list[Indices]()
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
