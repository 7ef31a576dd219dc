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
from ..catalogue.inputs.blocks import BINADES
from ..floats import INCOMPARABLE, Doubles, Mask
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
    picks = tally.picks
    worst, largest = picks[:, Role.WORST], picks[:, Role.LARGEST]
    comparable = np.flatnonzero(worst["offset"] != NO_LANE)
    farthest = certified.largest_in_groups(plan.binades, comparable, worst["rank"])
    incomparable = np.flatnonzero(picks["offset"][:, Role.INCOMPARABLE] != NO_LANE)
    chosen = {
        Role.WORST: _near_top(plan.binades, farthest, worst["size"], margin),
        Role.LARGEST: _near_top(plan.binades, comparable, largest["size"], margin),
        Role.INCOMPARABLE: incomparable[np.unique(plan.binades[incomparable], return_index=True)[1]]
        if plan.kernel.arity == 1
        else incomparable,
    }
    tally.keep(_confirmed(plan, picks, chosen, margin))
    tally.prune()

    def to_screen_again(groups: Indices, slack: int) -> NearTies:
        """The blocks with a pick that is at least its group's best, less `slack` tolerances."""
        kept = tally.kept
        best = certified.reported(kept, groups[certified.binades(kept)])
        as_worst, as_largest = (kept[each[groups[plan.binades[comparable]]]] for each in best[:2])
        errors = as_worst["error"], as_largest["error"]
        may_be_worst, may_be_largest = (
            (pick["size"][comparable] >= error - slack * _tolerance(error, margin))
            & (error < _HUGE_ERROR)
            for pick, error in zip((worst, largest), errors, strict=True)
        )
        may_be_worst &= worst["rank"][comparable] == as_worst["ulp"]
        again = (may_be_worst | may_be_largest) & is_estimated[comparable]
        least = (np.maximum(error - _tolerance(error, margin), 0)[again] for error in errors)
        return NearTies(comparable[again], as_worst["ulp"][again], *least)

    by_binade = np.arange(BINADES)
    ties = to_screen_again(by_binade, 1)
    if len(ties.blocks) <= _MOST_BLOCKS_SCREENED_AGAIN:
        return ties
    # Take only the blocks that tie for the whole kernel, or that may beat their binade's best.
    overall = to_screen_again(np.zeros_like(by_binade), 1).blocks[:_MOST_BLOCKS_SCREENED_AGAIN]
    wanted = np.isin(ties.blocks, np.union1d(overall, to_screen_again(by_binade, -1).blocks))
    return NearTies(*(values[wanted] for values in vars(ties).values()))


def _near_top(binades: Indices, among: Indices, errors: Doubles, margin: int) -> Indices:
    """The blocks whose error is near their binade's largest. Of equal ones, take the first."""
    top = certified.group_maxima(binades[among], errors[among])
    near = among[errors[among] >= top - _tolerance(top, margin)]
    is_repeat = (binades[near][1:] == binades[near][:-1]) & (errors[near][1:] == errors[near][:-1])
    return np.compress(np.append(True, ~is_repeat)[: len(near)], near)


def _confirmed(plan: Plan, picks: Records, chosen: dict[Role, Indices], margin: int) -> Records:
    """The oracle's judgement of the chosen blocks' picks. Raises AuditFailed if it differs."""
    owners = np.concatenate(list(chosen.values()))
    roles = np.repeat(list(chosen), [len(where) for where in chosen.values()])
    claims = picks[owners, roles]
    # A block's worst lane nearly always has its largest error too, so judge each lane only once.
    keys = owners << 32 | claims["offset"]
    _, distinct, inverse = np.unique(keys, return_index=True, return_inverse=True)
    specs, offsets = plan.specs[owners[distinct]], claims["offset"][distinct]
    operand_bits = blocks.operands(specs, offsets, plan.kernel.arity)
    lanes = certified.certify(plan.kernel, operand_bits, claims["out"][distinct])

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
