"""Testing the device's float64 against the oracle before it is allowed to judge."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .. import oracle
from ..backends.sweep_protocol import Judge
from ..catalogue import Kernel
from ..catalogue.inputs import blocks, special_lanes
from ..exceptions import SystemFailure
from ..floats import F32, Bits
from ..floats.mode import default_mode
from ..floats.rounding import RESIDUAL_UNITS, round_to_float32
from .plan import Plan

_SAMPLE_LANES = 4096

# The margin is this many times the largest error seen, in float64 steps, and never less than this
# many times the 4 steps that OpenCL allows most functions.
_SAFETY = 4
_LEAST_MARGIN = _SAFETY * 4
_LARGEST_ERROR = 128


class Distrust(SystemFailure):
    """The device's judge has been caught out, so the host must do its work."""


@dataclass(frozen=True)
class Exam:
    """The lanes on which a judge is audited, and the oracle's answers. It needs no device."""

    operands: Bits
    right: oracle.Reference

    @classmethod
    def of(cls, plan: Plan) -> Self:
        operands = np.hstack([special_lanes(plan.kernel), _sample(plan)])
        return cls(operands, oracle.reference(plan.kernel, operands))


def audit(judge: Judge, kernel: Kernel, exam: Exam) -> int:
    """The margin within which the judge is not to be believed, in residual units."""
    operands, right = exam.operands, exam.right
    values, sides = judge.answers(operands)
    if not kernel.is_float:
        _require(right.defined & (values != right.bits), operands)
        return 0

    with default_mode():
        bits, residual = round_to_float32(values)
    magnitude = (right.bits & F32.magnitude_mask).astype(np.int64)
    apart = ((bits & F32.magnitude_mask) - magnitude) * RESIDUAL_UNITS + residual - right.residual
    apart = np.abs(apart) * right.defined
    wrong_sign = (bits ^ right.bits) >= F32.sign
    wrong_nan = ((bits & F32.magnitude_mask) > F32.infinity) != (magnitude > F32.infinity)
    _require(right.defined & (wrong_sign | wrong_nan), operands)
    _require(apart > (_LARGEST_ERROR if kernel.real else 0), operands)
    if not kernel.real:
        return 0

    margin = max(_LEAST_MARGIN, _SAFETY * int(apart.max()))
    is_power = (
        (magnitude & F32.fraction_mask == 0)
        & (magnitude > F32.smallest_normal_bits)
        & (magnitude < F32.infinity)
    )
    claimed = is_power & (np.abs(residual) <= margin) & ~np.isnan(sides)
    _require(claimed & (sides != np.sign(right.residual)), operands)
    return margin


def _sample(plan: Plan) -> Bits:
    """Random lanes of the sweep itself, from the blocks on which the judge will be needed."""
    needed = plan.orders[plan.orders["trivial"] == 0]
    pool = needed if len(needed) else plan.orders
    random = np.random.default_rng(plan.seed)
    chosen = random.choice(pool, _SAMPLE_LANES if len(pool) else 0)
    offsets = random.integers(chosen["first"], chosen["last"], dtype=np.uint32, endpoint=True)
    return blocks.operands(chosen, offsets, plan.kernel.arity)


def _require(wrong: np.typing.NDArray[np.bool_], operands: Bits) -> None:
    if wrong.any():
        example = ", ".join(f"{bits:#010x}" for bits in operands[:, wrong.argmax()])
        raise Distrust(
            f"the device's float64 failed its audit on {wrong.sum():,} of {len(wrong):,} lanes, "
            f"such as {example}"
        )
