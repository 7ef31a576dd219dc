"""Testing the references that a device's judge uses against the oracle, on a sample of lanes.

A table is proven, so for a unary kernel this is a second guard: against a wrong declaration, a
damaged table or a faulty compiler. For a search it measures the error of the device's float64.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .. import oracle
from ..backends import sweep_spans
from ..backends.sweep_protocol import TABLE_VALUE, USUAL_MARGIN, has_table
from ..catalogue import Kernel
from ..catalogue.inputs import blocks, special_lanes
from ..exceptions import SystemFailure
from ..floats import F32, Bits, Doubles, Mask
from ..floats.mode import default_mode
from ..floats.rounding import RESIDUAL_UNITS, Residuals, round_to
from ..oracle.estimate import ERROR_BOUND_STEPS
from .plan import Plan
from .tables import Table

_RANDOM_LANES = 4096
_MOST_PIECES = 8192

# In residual units, which are float64 steps. A search's margin is a multiple of the largest error
# that the audit sees, and at least that multiple of the 4 steps that OpenCL allows most functions.
_SAFETY_FACTOR = 4
_LEAST_MARGIN = _SAFETY_FACTOR * 4
#: How far a float64 routine may be off, whether it is the device's or the oracle's.
_LARGEST_FLOAT64_ERROR = 128


class AuditFailed(SystemFailure):
    """The device's judge disagrees with the oracle, so the host must judge instead."""


@dataclass(frozen=True)
class AuditSample:
    """The lanes on which a judge is audited, with their references."""

    kernel: Kernel
    operands: Bits
    right: oracle.Reference

    @classmethod
    def of(cls, plan: Plan, table: Table | None) -> Self:
        """The special values, random lanes of the sweep, and a lane in each piece of its table."""
        random = np.random.default_rng(plan.seed)
        parts = [special_lanes(plan.kernel), _random_lanes(plan, random)]
        if table:
            lasts = table.pieces["last"].astype(np.int64)
            lanes = random.integers(np.append(0, lasts[:-1] + 1), lasts + 1).astype(np.uint32)
            parts.append(random.permutation(lanes)[None, :_MOST_PIECES])
        operands = np.hstack(parts)
        return cls(plan.kernel, operands, oracle.reference(plan.kernel, operands))

    def margin(self, evaluated: Bits) -> int:
        """Check what `Judge.evaluate` gave for `operands`, and raise AuditFailed if it is wrong.

        Returns how far the judge's errors may usually be from the oracle's, in residual units.
        """
        if not has_table(self.kernel):
            return self._margin_of_float64(*evaluated.view(np.float64).T)
        found, right = evaluated.view(TABLE_VALUE)[:, 0], self.right
        is_sure = right.defined & (found["flags"] & 1 != 0)
        self._fail_on(is_sure & (found["ref"] != right.bits))
        oracle_error = ERROR_BOUND_STEPS if self.kernel.expression else _LARGEST_FLOAT64_ERROR
        allowed = found["margin"] + oracle_error * (found["margin"] > 0)
        self._fail_on(is_sure & (np.abs(found["residual"] - right.residual) > allowed))
        claims_a_side = is_sure & (found["flags"] & 2 != 0) & self._is_power_of_two
        self._fail_on(claims_a_side & ((found["residual"] > 0) != (right.residual > 0)))
        # `worst_lanes` allows four times the margin, which must cover a definition's estimates.
        return USUAL_MARGIN + bool(self.kernel.expression) * ERROR_BOUND_STEPS // 4

    def _margin_of_float64(self, values: Doubles, sides: Doubles) -> int:
        right, dtype = self.right, self.kernel.dtype
        if self.kernel.expression:
            return self._margin_of_spans(values)
        if not self.kernel.is_float:
            self._fail_on(right.defined & (values != right.bits))
            return 0

        with default_mode():
            bits, residual = round_to(dtype, np.ascontiguousarray(values))
        error = self._units_apart(bits, residual)
        wrong_sign = (bits ^ right.bits) >= dtype.sign
        wrong_nan = dtype.is_nan(bits) != dtype.is_nan(right.bits)
        self._fail_on(right.defined & (wrong_sign | wrong_nan))
        self._fail_on(error > (_LARGEST_FLOAT64_ERROR if self.kernel.real else 0))
        if not self.kernel.real:
            return 0

        margin = max(_LEAST_MARGIN, _SAFETY_FACTOR * int(error.max()))
        claims_a_side = self._is_power_of_two & (np.abs(residual) <= margin) & ~np.isnan(sides)
        self._fail_on(claims_a_side & (sides != np.sign(right.residual)))
        return margin

    def _margin_of_spans(self, values: Doubles) -> int:
        """The device bounds a definition's error itself, so this only checks that bound."""
        right, dtype = self.right, self.kernel.dtype
        margin = max(ERROR_BOUND_STEPS >> F32.fraction_width - dtype.fraction_width, 1) + 1
        with default_mode():
            bits, residual = round_to(dtype, np.ascontiguousarray(values))
        is_wrong = ((bits ^ right.bits) >= dtype.sign) | (
            dtype.is_nan(bits) != dtype.is_nan(right.bits)
        )
        # Below a power of two the gap halves, so a lane that is next to one may seem twice as far.
        is_wrong |= ~right.defined | (self._units_apart(bits, residual) > 4 * margin)
        self._fail_on(is_wrong & (values != sweep_spans.unsettled(dtype)))
        return margin

    def _units_apart(self, bits: Bits, residual: Residuals) -> NDArray[np.int64]:
        right, mask = self.right, self.kernel.dtype.magnitude_mask
        steps = (bits & mask).astype(np.int64) - (right.bits & mask)
        apart: NDArray[np.int64] = np.abs(steps * RESIDUAL_UNITS + residual - right.residual)
        return apart * right.defined

    @property
    def _is_power_of_two(self) -> Mask:
        """Where the reference is a power of two at which the gap changes."""
        dtype = self.kernel.dtype
        size = self.right.bits & dtype.magnitude_mask
        is_inside = (size > dtype.smallest_normal_bits) & (size <= dtype.largest_bits)
        is_power: Mask = is_inside & (size & dtype.fraction_mask == 0)
        return is_power

    def _fail_on(self, wrong: Mask) -> None:
        if wrong.any():
            example = ", ".join(f"{bits:#010x}" for bits in self.operands[:, wrong.argmax()])
            source = "its table" if has_table(self.kernel) else "the device's float64"
            raise AuditFailed(
                f"{source} failed its audit on {wrong.sum():,} of {len(wrong):,} lanes, "
                f"such as {example}"
            )


def _random_lanes(plan: Plan, random: np.random.Generator) -> Bits:
    chosen = plan.specs[
        random.integers(len(plan.specs) or 1, size=_RANDOM_LANES * bool(plan.lanes))
    ]
    offsets = random.integers(chosen["first"], chosen["last"], dtype=np.uint32, endpoint=True)
    return blocks.operands(chosen, offsets, plan.kernel.arity)
