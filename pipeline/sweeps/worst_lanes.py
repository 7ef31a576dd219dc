"""Having the oracle certify the lanes that a device picked, and finding the lanes that nearly tie.

The device ranks a block's lanes by errors that may be a few units from the oracle's. So the blocks
that could hold a worse lane than the certified one are screened again, with a watch on that error.
"""

from dataclasses import dataclass

import numpy as np

from ..backends.sweep_protocol import (
    HOPELESS_MARGIN,
    MOST_ORDINARY_LIMIT,
    NO_LANE,
    PERIODIC,
    Records,
    Role,
)
from ..catalogue.inputs import blocks
from ..floats import F32, INCOMPARABLE, Doubles, Mask
from ..floats.rounding import RESIDUAL_UNITS
from . import certified
from .audit import AuditFailed
from .plan import Indices, Plan
from .tally import SweepTally

_MOST_BLOCKS_SCREENED_AGAIN = 16
#: If more lanes than this nearly tie, they are all as good as the one that the device picked.
MOST_NEAR_TIES = 1 << 18
#: From here up, a float64 error loses the residual, on the device as on the host.
_HUGE_ERROR = 2.0**55
#: How far a pick's size may exceed its error, if its margin was large.
_MOST_EXCESS = 2 * HOPELESS_MARGIN / RESIDUAL_UNITS


@dataclass(frozen=True)
class NearTies:
    """The blocks to screen again, and for each the least that a lane needs to be of interest."""

    blocks: Indices
    worst_ulp: Indices
    worst_error: Doubles
    largest_error: Doubles

    def set_watches(self, specs: Records, rows: Indices, chosen: Indices) -> None:
        """Make these rows of a launch's specs watch for the lanes of the chosen blocks."""
        watch = specs["watch"]
        watch["rank"][rows, Role.WORST] = self.worst_ulp[chosen]
        watch["size"][rows, Role.WORST] = self.worst_error[chosen]
        watch["rank"][rows, Role.LARGEST] = 0
        watch["size"][rows, Role.LARGEST] = self.largest_error[chosen]
        least = np.minimum(self.worst_error, self.largest_error)[chosen]
        specs["ordinary_limit"][rows] = np.minimum(least * RESIDUAL_UNITS, MOST_ORDINARY_LIMIT)
        specs["is_watching"] = 1


def certify(plan: Plan, tally: SweepTally, margin: int, is_estimated: Mask) -> NearTies:
    """Give the oracle every pick that could be the worst of its binade, and keep them in the tally.

    `is_estimated` marks the blocks in which the device's errors are not exact.
    """
    picks, binades = tally.picks, plan.binades
    # In a narrow format, a float64 error is finer than the units in which the device counts.
    margin = max(margin, int(plan.kernel.dtype != F32))
    # A block that has no comparable lane gets an ulp and errors of -1.
    has_lane = picks["offset"][:, : Role.INCOMPARABLE + 1].T != NO_LANE
    worst_ulp = np.where(has_lane[Role.WORST], picks["rank"][:, Role.WORST], -1.0)
    worst_error, largest_error = np.where(has_lane[:2], picks["size"][:, :2].T, -1.0)
    is_farthest = worst_ulp == certified.group_maxima(binades, worst_ulp)
    incomparable = np.flatnonzero(has_lane[Role.INCOMPARABLE])
    chosen = {
        Role.WORST: _near_top(binades, np.where(is_farthest, worst_error, -1.0), margin),
        Role.LARGEST: _near_top(binades, largest_error, margin),
        Role.INCOMPARABLE: incomparable,
    }
    tally.keep(_confirmed(plan, picks, chosen, margin))

    # From here on, only the estimated blocks count. Each gets its binade's certified maxima.
    among = np.flatnonzero(is_estimated & has_lane[Role.WORST])
    claimed = np.array([worst_ulp, worst_error, largest_error]).take(among, axis=1)
    worst, largest, _ = certified.reported(tally.kept, certified.binades(tally.kept))
    ulps, errors = (np.append(tally.kept[name], -1.0) for name in ("ulp", "error"))
    maxima = np.array([ulps[worst], errors[worst], errors[largest]])
    best = maxima.take(binades[among], axis=1)
    wanted = _may_reach(claimed, best, margin)
    if wanted.sum() > _MOST_BLOCKS_SCREENED_AGAIN:
        # Take only the blocks that tie for the whole kernel, or that may beat their binade's best.
        worst_binade = np.lexsort(maxima[1::-1])[-1]
        overall = np.append(maxima[:2, worst_binade], maxima[2].max())[:, None]
        ties = _may_reach(claimed, overall, margin)
        wanted = _may_reach(claimed, best, -margin) | ties & (
            ties.cumsum() <= _MOST_BLOCKS_SCREENED_AGAIN
        )
    ulp, errors = best[0, wanted], best[1:, wanted]
    return NearTies(
        among[wanted], ulp.astype(np.intp), *np.maximum(errors - _tolerance(errors, margin), 0)
    )


def _may_reach(claimed: Doubles, best: Doubles, margin: int) -> Mask:
    """Which blocks come within the tolerance of the best or, with a negative margin, pass it.

    The rows of both arrays are the worst lane's ulp, its error, and the largest error.
    """
    slack = np.sign(margin) * _tolerance(best[1:], abs(margin))
    as_worst, as_largest = (claimed[1:] >= best[1:] - slack) & (best[1:] < _HUGE_ERROR)
    reaches: Mask = as_worst & (claimed[0] == best[0]) | as_largest
    return reaches


def _near_top(binades: Indices, errors: Doubles, margin: int) -> Indices:
    """The blocks whose error is near their binade's largest. Of equal ones, take the first."""
    top = certified.group_maxima(binades, errors)
    near = np.flatnonzero(errors >= np.maximum(top - _tolerance(top, margin), 0))
    is_new = np.ones(len(near), bool)
    is_new[1:] = (np.diff(binades[near]) != 0) | (np.diff(errors[near]) != 0)
    return near[is_new]


def _confirmed(plan: Plan, picks: Records, chosen: dict[Role, Indices], margin: int) -> Records:
    """The oracle's judgement of the chosen blocks' picks. Raises AuditFailed if it differs."""
    owners = np.concatenate(list(chosen.values()))
    roles = np.repeat(list(chosen), [len(where) for where in chosen.values()])
    claims = picks.take(owners * len(Role) + roles)
    # A block's worst lane nearly always has its largest error too, so judge each lane only once.
    keys = owners << 32 | claims["offset"]
    _, distinct, inverse = np.unique(keys, return_index=True, return_inverse=True)
    specs, offsets = plan.specs.take(owners[distinct]), claims["offset"][distinct]
    operand_bits = blocks.operands(specs, offsets, plan.kernel.arity)
    lanes = certified.certify(plan.kernel, operand_bits, claims["out"][distinct])
    if len(lanes) != len(distinct):
        raise AuditFailed("the oracle has no reference for a lane that the device judged")

    ulp, excess = lanes["ulp"][inverse], claims["size"] - lanes["error"][inverse]
    tolerance = _tolerance(claims["size"], margin)
    # Near a zero or a pole of a periodic function, a pick's size is only an upper bound.
    is_periodic = bool(PERIODIC.fullmatch(plan.kernel.formula or ""))
    is_close = (-tolerance <= excess) & (excess <= tolerance + is_periodic * _MOST_EXCESS)
    agrees = is_close & ((roles != Role.WORST) | (ulp == claims["rank"]))
    if not np.where(roles == Role.INCOMPARABLE, ulp == INCOMPARABLE, agrees).all():
        raise AuditFailed("the oracle does not confirm the worst lanes that the device found")
    return lanes


def _tolerance(errors: Doubles, margin: int) -> Doubles:
    """How far the device's error may be from the oracle's."""
    return 4 * margin / RESIDUAL_UNITS + errors * 2.0**-48
