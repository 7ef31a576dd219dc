"""Checking the worst lanes that the device found against the oracle."""

import numpy as np

from ..backends.sweep_protocol import NO_LANE
from ..catalogue.inputs import blocks
from ..floats import INCOMPARABLE, Doubles
from ..floats.rounding import RESIDUAL_UNITS
from . import certified
from .audit import AuditFailed
from .plan import Indices, Plan
from .tally import SweepTally

_MOST_BLOCKS_SCREENED_AGAIN = 16


def certify(plan: Plan, tally: SweepTally, margin: int) -> Indices:
    """Give the oracle every lane that could be the worst of its binade, and keep them in the tally.

    Returns the blocks to screen again for near ties. The device ranks a block's lanes by its own
    float64, which may differ from the oracle in the last place.
    """
    picks = tally.worst_lanes
    worst, largest = _candidate_blocks(tally, plan.binades, margin)
    incomparable = np.flatnonzero(picks["incomparable_offset"] != NO_LANE)
    by_role = {"worst": worst, "largest": largest, "incomparable": incomparable}
    offsets, outs = (
        np.concatenate([picks[f"{role}_{part}"][where] for role, where in by_role.items()])
        for part in ("offset", "out")
    )
    # A block's worst lane nearly always has its largest error too, so judge each lane only once.
    owners = np.concatenate(list(by_role.values()))
    _, distinct, inverse = np.unique(owners << 32 | offsets, return_index=True, return_inverse=True)
    specs = plan.specs[owners[distinct]]
    operand_bits = blocks.operands(specs, offsets[distinct], plan.kernel.arity)
    lanes = certified.certify(plan.kernel, operand_bits, outs[distinct])
    tally.keep(lanes)

    cuts = [len(worst), len(worst) + len(largest)]
    as_worst, as_largest, as_incomparable = np.split(lanes[inverse], cuts)
    claimed = picks["largest_error"][largest]
    if not (
        (as_worst["ulp"] == picks["worst_ulp"][worst]).all()
        and (np.abs(as_largest["error"] - claimed) <= _tolerance(claimed, margin)).all()
        and (as_incomparable["ulp"] == INCOMPARABLE).all()
    ):
        raise AuditFailed("the oracle does not confirm the worst lanes that the device found")

    # With no margin the device's errors are exact, as they are in trivial blocks.
    is_estimated = (plan.specs["trivial"] == 0) & (margin > 0)
    again = _union(worst, largest)
    if is_estimated[again].sum() > _MOST_BLOCKS_SCREENED_AGAIN:
        # Take only the blocks that could hold the worst lane of the whole kernel.
        again = _union(*_candidate_blocks(tally, np.zeros_like(plan.binades), margin))
    return np.extract(is_estimated[again], again)[:_MOST_BLOCKS_SCREENED_AGAIN]


def _candidate_blocks(tally: SweepTally, groups: Indices, margin: int) -> tuple[Indices, Indices]:
    """The blocks that may hold their group's worst lane, and those that may hold its top error."""
    picks = tally.worst_lanes
    comparable = np.flatnonzero(picks["worst_error"] >= 0)
    farthest = certified.largest_in_groups(groups, comparable, picks["worst_ulp"])

    def near_top(among: Indices, errors: Doubles) -> Indices:
        top = certified.group_maxima(groups[among], errors[among])
        return among[errors[among] >= top - _tolerance(top, margin)]

    return near_top(farthest, picks["worst_error"]), near_top(comparable, picks["largest_error"])


def _union(some: Indices, others: Indices) -> Indices:
    return np.flatnonzero(np.bincount(np.concatenate([some, others])))


def _tolerance(errors: Doubles, margin: int) -> Doubles:
    """How far the device's error may be from the oracle's. `is_watched` in lane.cl must match."""
    return 4 * margin / RESIDUAL_UNITS + errors * 2.0**-48
