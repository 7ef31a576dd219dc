"""Testing the device's float64 against the oracle before the device is allowed to judge."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .. import oracle
from ..catalogue import Kernel
from ..catalogue.inputs import blocks, special_lanes
from ..exceptions import SystemFailure
from ..floats import F32, Bits, Doubles, Mask
from ..floats.mode import default_mode
from ..floats.rounding import RESIDUAL_UNITS, round_to_float32
from .plan import Plan

_RANDOM_LANES = 4096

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
