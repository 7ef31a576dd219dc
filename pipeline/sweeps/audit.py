"""Testing a device's judge against the oracle: first its float64, and then its worst lanes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .. import oracle
from ..backends.sweep_protocol import NO_LANE
from ..catalogue import Kernel
from ..catalogue.inputs import blocks, special_lanes
from ..exceptions import SystemFailure
from ..floats import F32, INCOMPARABLE, Bits, Doubles, Mask
from ..floats.mode import default_mode
from ..floats.rounding import RESIDUAL_UNITS, round_to_float32
from . import certified
from .plan import Indices, Plan
from .tally import SweepTally

_RANDOM_LANES = 4096
_MOST_BLOCKS_SCREENED_AGAIN = 16

# In float64 steps. The margin is a multiple of the largest error that the audit sees, and at least
# that multiple of the 4 steps that OpenCL allows most functions.
_SAFETY_FACTOR = 4
_LEAST_MARGIN = _SAFETY_FACTOR * 4
_LARGEST_ALLOWED_ERROR = 128


class AuditFailed(SystemFailure):
    """The device's judge disagrees with the oracle, so the host must judge instead."""


@dataclass(frozen=True)
class AuditSample:
    """The lanes on which a judge is audited, with their references."""

    kernel: Kernel
    operands: Bits
    right: oracle.Reference

    @classmethod
    def of(cls, plan: Plan) -> Self:
        operands = np.hstack([special_lanes(plan.kernel), _random_lanes(plan)])
        return cls(plan.kernel, operands, oracle.reference(plan.kernel, operands))

    def margin(self, values: Doubles, sides: Doubles) -> int:
        """Check what `Judge.evaluate` gave for `operands`, and raise AuditFailed if it is wrong.

        Returns how near to a boundary, in residual units, the judge's results cannot be trusted.
        """
        right = self.right
        if not self.kernel.is_float:
            self._fail_on(right.defined & (values != right.bits))
            return 0

        with default_mode():
            bits, residual = round_to_float32(values)
        magnitude = (right.bits & F32.magnitude_mask).astype(np.int64)
        steps = (bits & F32.magnitude_mask) - magnitude
        error = np.abs(steps * RESIDUAL_UNITS + residual - right.residual) * right.defined
        wrong_sign = (bits ^ right.bits) >= F32.sign
        self._fail_on(right.defined & (wrong_sign | (F32.is_nan(bits) != F32.is_nan(right.bits))))
        self._fail_on(error > (_LARGEST_ALLOWED_ERROR if self.kernel.real else 0))
        if not self.kernel.real:
            return 0

        margin = max(_LEAST_MARGIN, _SAFETY_FACTOR * int(error.max()))
        is_power_of_two = (
            (magnitude & F32.fraction_mask == 0)
            & (magnitude > F32.smallest_normal_bits)
            & (magnitude < F32.infinity)
        )
        claims_a_side = is_power_of_two & (np.abs(residual) <= margin) & ~np.isnan(sides)
        self._fail_on(claims_a_side & (sides != np.sign(right.residual)))
        return margin

    def _fail_on(self, wrong: Mask) -> None:
        if wrong.any():
            example = ", ".join(f"{bits:#010x}" for bits in self.operands[:, wrong.argmax()])
            raise AuditFailed(
                f"the device's float64 failed its audit on {wrong.sum():,} of {len(wrong):,} "
                f"lanes, such as {example}"
            )


def _random_lanes(plan: Plan) -> Bits:
    """Lanes of the sweep itself, from the blocks on which the judge will be needed."""
    needed = plan.specs[plan.specs["trivial"] == 0]
    pool = needed if len(needed) else plan.specs
    random = np.random.default_rng(plan.seed)
    chosen = random.choice(pool, _RANDOM_LANES if len(pool) else 0)
    offsets = random.integers(chosen["first"], chosen["last"], dtype=np.uint32, endpoint=True)
    return blocks.operands(chosen, offsets, plan.kernel.arity)


def certify_worst_lanes(plan: Plan, tally: SweepTally, margin: int) -> Indices:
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
    again = np.union1d(worst, largest)
    if is_estimated[again].sum() > _MOST_BLOCKS_SCREENED_AGAIN:
        # Take only the blocks that could hold the worst lane of the whole kernel.
        again = np.union1d(*_candidate_blocks(tally, np.zeros_like(plan.binades), margin))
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


def _tolerance(errors: Doubles, margin: int) -> Doubles:
    """How far the device's error may be from the oracle's. `is_watched` in lane.cl must match."""
    return 4 * margin / RESIDUAL_UNITS + errors * 2.0**-48
