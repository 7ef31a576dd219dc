"""Finding the worst violation and the worst badly wrong lane among those that a device counted.

The device ranks these lanes by an upper bound on their size, and picks one of each in every block.
The host judges the best picks. A block whose pick could still beat them is screened again, with a
watch that sends the host each lane that could. That search has a budget, which changes no count.
"""

import logging

import numpy as np

from ..backends.contract import Judge
from ..backends.sweep_protocol import NO_LANE, VERDICT_COUNTS, Records, Role
from ..backends.verdict_protocol import DISTANCE_BIAS
from ..catalogue.inputs.blocks import BLOCK_LANES
from ..floats import Bits
from . import verdicts
from .audit import AuditFailed
from .plan import Indices, Plan
from .tally import SweepTally

log = logging.getLogger(__name__)

#: The budget for each role.
MOST_BLOCKS_SCREENED_AGAIN = 64
MOST_LANES_JUDGED = 1 << 16
_COUNT_OF = {Role.VIOLATION: "violations", Role.BADLY_WRONG: "badly_wrong"}


def find(plan: Plan, tally: SweepTally, judge: Judge, margin: int) -> None:
    """Put the best witnesses in the tally. Raises AuditFailed if the host disputes the device."""
    picks = [_best_picks(plan, tally, role) for role in _COUNT_OF]
    # The lane with the largest error in a binade is the likeliest to show a wrong limit.
    worst_lanes = np.stack([tally.kept["operands"][:, 0], tally.kept["out"]], axis=1)
    of_worst, *of_picks = tally.judge_pending(plan, worst_lanes, *picks)
    counted = dict(zip(VERDICT_COUNTS, tally.verdict_counts, strict=True))
    if any(of_worst.counts[name] > count for name, count in counted.items()):
        raise AuditFailed("the host does not confirm the verdicts of the device's worst lanes")
    tally.keep_witnesses(of_worst)
    for (role, count), found in zip(_COUNT_OF.items(), of_picks, strict=True):
        if found.counts[count] != found.counts["lanes"]:
            raise AuditFailed("the host does not confirm the verdicts of the device's picks")
        if found.counts[count]:
            tally.keep_witnesses(found)
            _screen_again(plan, tally, judge, margin, role)


def _best_picks(plan: Plan, tally: SweepTally, role: Role) -> Bits:
    blocks = _ranked_blocks(tally.picks[:, role])[:MOST_BLOCKS_SCREENED_AGAIN]
    picks = tally.picks[blocks, role]
    return np.stack([plan.specs["base"][blocks] + picks["offset"], picks["out"]], axis=1)


def _ranked_blocks(picks: Records) -> Indices:
    """The blocks that have a pick, best first. Blocks are in the order of their inputs."""
    blocks = np.flatnonzero(picks["offset"] != NO_LANE)
    return blocks[np.lexsort([-picks["size"][blocks], ~picks["rank"][blocks]])]


def _best(tally: SweepTally, role: Role) -> tuple[int, float, int]:
    """The rank and size that the device would give the best witness, and its input."""
    (best,) = tally.witnesses[tally.witnesses["role"] == role]
    if best["size"] == np.inf:
        return 1, 0.0, int(best["input"])
    return 0, float(best["size"]) + DISTANCE_BIAS * (role == Role.VIOLATION), int(best["input"])


def _rivals(plan: Plan, tally: SweepTally, role: Role, blocks: Indices) -> Indices:
    """Those of the blocks that may hold a better lane than the best witness."""
    (rank, size, operand), picks = _best(tally, role), tally.picks[blocks, role]
    is_earlier = plan.specs["base"][blocks] + picks["offset"] < operand
    by_size = (picks["size"] > size) | ((picks["size"] == size) & is_earlier)
    return blocks.compress(np.where(picks["rank"] == rank, by_size, picks["rank"] > rank))


def _screen_again(plan: Plan, tally: SweepTally, judge: Judge, margin: int, role: Role) -> None:
    left = _ranked_blocks(tally.picks[:, role])
    blocks_left, lanes_left, batch = MOST_BLOCKS_SCREENED_AGAIN, MOST_LANES_JUDGED, 1
    while len(left := _rivals(plan, tally, role, left)) and blocks_left and lanes_left > 0:
        chosen, left = np.split(left, [min(batch, blocks_left)])
        lanes = _watched(plan, tally, judge, margin, role, chosen)
        tally.keep_witnesses(*verdicts.judged(plan, lanes[np.argsort(lanes[:, 0])][:lanes_left]))
        blocks_left, lanes_left, batch = (
            blocks_left - len(chosen),
            lanes_left - len(lanes),
            4 * batch,
        )
    if len(left) or lanes_left < 0:
        log.info(
            "%s has too many nearly equal %s lanes to be sure that the one shown is the worst",
            plan.kernel.name,
            "failing" if role == Role.VIOLATION else "badly wrong",
        )


def _watched(
    plan: Plan, tally: SweepTally, judge: Judge, margin: int, role: Role, blocks: Indices
) -> Bits:
    """The lanes of these blocks that may beat the best witness, and those that are doubtful."""
    (rank, size, operand), (_, specs, rows) = _best(tally, role), plan.launch(blocks)
    # A lane that only ties the witness can win only if it comes before it.
    is_later = specs["base"][rows] > operand
    specs["watch"]["rank"][rows, role] = rank
    specs["watch"]["size"][rows, role] = np.where(is_later, np.nextafter(size, np.inf), size)
    specs["is_watching"], specs["margin"] = 1, margin
    deferred = judge.launch(specs)().deferred if len(specs) <= judge.most_blocks else None
    if deferred is None:  # A single block always fits.
        halves = np.array_split(blocks, 2)
        return np.concatenate([_watched(plan, tally, judge, margin, role, it) for it in halves])
    row, offset = np.divmod(deferred[:, 0], BLOCK_LANES)
    return np.stack([specs["base"][row] + offset, deferred[:, 1]], axis=1)
