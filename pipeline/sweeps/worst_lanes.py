"""From the device's nominations to certified worst lanes."""

import numpy as np
from numpy.typing import NDArray

from ..backends.sweep_protocol import NOBODY, Judge
from ..catalogue.inputs import blocks
from ..floats import INCOMPARABLE
from ..floats.rounding import RESIDUAL_UNITS
from . import certified
from .audit import Distrust
from .plan import Indices, Plan
from .tally import Tally, deferred_lanes

# Blocks that may be screened a second time, to put near ties within a block before the oracle.
_SECOND_LOOKS = 16


def certify_leads(judge: Judge, plan: Plan, tally: Tally, margin: int) -> None:
    """Give the oracle every lead that could be its binade's, and check the device against it."""
    leads = tally.leads
    worst, largest = _contenders(tally, plan.binades, margin)
    odd = np.flatnonzero(leads["odd_offset"] != NOBODY)
    chosen = {"worst": worst, "largest": largest, "odd": odd}
    offsets, outs = (
        np.concatenate([leads[f"{lead}_{part}"][where] for lead, where in chosen.items()])
        for part in ("offset", "out")
    )
    # Nearly always a block's worst lane has its largest error too, and need be judged only once.
    owners = np.concatenate(list(chosen.values()))
    _, distinct, spread = np.unique(owners << 32 | offsets, return_index=True, return_inverse=True)
    operand_bits = blocks.operands(
        plan.orders[owners[distinct]], offsets[distinct], plan.kernel.arity
    )
    lanes = certified.certify(plan.kernel, operand_bits, outs[distinct])
    tally.keep(lanes)

    as_worst, as_largest, as_odd = np.split(lanes[spread], [len(worst), len(worst) + len(largest)])
    claimed = leads["largest_error"][largest]
    if not (
        (as_worst["ulp"] == leads["worst_ulp"][worst]).all()
        and (np.abs(as_largest["error"] - claimed) <= _slack(claimed, margin)).all()
        and (as_odd["ulp"] == INCOMPARABLE).all()
    ):
        raise Distrust("the oracle does not confirm the worst lanes that the device found")
    if margin:
        _look_again(judge, plan, tally, margin, _either(worst, largest))


def _look_again(judge: Judge, plan: Plan, tally: Tally, margin: int, wanted: Indices) -> None:
    """The device ranks a block's lanes by its own float64, which may differ in the last place."""
    estimated = plan.orders["trivial"] == 0
    if estimated[wanted].sum() > _SECOND_LOOKS:  # Then only those that could lead the whole kernel.
        wanted = _either(*_contenders(tally, np.zeros_like(plan.binades), margin))
    wanted = wanted[estimated[wanted]][:_SECOND_LOOKS]
    pending = [wanted] if len(wanted) else []
    while pending:
        wanted = pending.pop()
        _, orders, slots = plan.launch(wanted)
        orders["watch"][slots, 0] = tally.leads["worst_error"][wanted]
        orders["watch"][slots, 1] = tally.leads["largest_error"][wanted]
        fits = len(orders) <= judge.most_orders
        deferred = judge.launch(orders, margin)().deferred if fits else None
        if deferred is not None:
            tally.keep(deferred_lanes(plan, orders, deferred))
        elif len(wanted) > 1:
            pending += np.array_split(wanted, 2)


def _contenders(tally: Tally, groups: Indices, margin: int) -> tuple[Indices, Indices]:
    """The blocks that may hold their group's worst lane, and its largest error."""
    leads = tally.leads
    comparable = np.flatnonzero(leads["worst_error"] >= 0)
    farthest = certified.leading(groups, comparable, leads["worst_ulp"])

    def near_top(among: Indices, errors: NDArray[np.float64]) -> Indices:
        top = certified.group_maxima(groups[among], errors[among])
        return among[errors[among] >= top - _slack(top, margin)]

    return near_top(farthest, leads["worst_error"]), near_top(comparable, leads["largest_error"])


def _either(some: Indices, others: Indices) -> Indices:
    return np.flatnonzero(np.bincount(np.concatenate([some, others])))


def _slack(errors: NDArray[np.float64], margin: int) -> NDArray[np.float64]:
    """How far the device's error may be from the oracle's. `is_watched` has the same."""
    return 4 * margin / RESIDUAL_UNITS + errors * 2.0**-48
