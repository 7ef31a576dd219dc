"""What an op's reference is made from: a float64 estimate, and a precise result to fall back on."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...floats import F32, Doubles, FloatFormat, Mask

#: What flushing one subnormal to zero can cost, in the units of `Estimate.bound`.
FLUSH_ERROR = F32.smallest_normal / F32.epsilon

#: Takes an mpmath context, one batch's operands, a row, some columns of the output, and the op's
#: settings as keywords. Returns those elements, each through `round_to_odd`.
Precise = Callable[..., Sequence[float] | Doubles]


@dataclass(frozen=True)
class Context:
    """What an error bound depends on, besides the operands."""

    dtype: FloatFormat
    is_quantised: bool = False
    #: Whether the operands are small whole numbers, chosen so that float32 sums them exactly.
    is_exact: bool = False


@dataclass(frozen=True)
class Estimate:
    """An op's result in float64, with its error bounds. docs/reference/ml.md states each bound."""

    value: Doubles
    #: How far `value` may be from the exact result.
    uncertainty: Doubles | float
    #: The worst error of careful float32 arithmetic, in units of 2^-23.
    bound: Doubles | float
    #: The root mean square of that error on random operands. If None, `bound` is used.
    typical: Doubles | float | None = None
    #: Where the op has no agreed value, so that a NaN is as right as the reference.
    may_be_nan: Mask | bool = False
    #: Where float32 arithmetic overflows in an intermediate, or turns an infinity into a NaN.
    may_overflow: Mask | bool = False
    #: The lines of a softmax that are all -inf.
    is_masked: Mask | bool = False


def any_along(mask: Mask, axis: int) -> Mask:
    return np.asarray(mask.any(axis, keepdims=True))


def by_element(for_line: Callable[..., Callable[[Any], Any]]) -> Precise:
    """Make the precise result of an op that has one operand.

    `for_line(mp, line, **settings)` computes the line's sums once, and returns the function that
    takes an element of that line to its output.
    """

    def precise(
        mp: Any, operands: Sequence[Doubles], row: int, columns: Sequence[int], **settings: Any
    ) -> Doubles:
        line = operands[0][row]
        function = for_line(mp, line, **settings)
        inputs, which = np.unique(line[columns], return_inverse=True)
        results = (function(mp.mpf(x)) for x in inputs.tolist())
        return np.array([round_to_odd(float(y), y - float(y)) for y in results])[which]

    return precise


def round_to_odd(nearest: float, rest: Any) -> float:
    """Return a float64 that rounds to any narrower format just as `nearest + rest` does."""
    if rest == 0 or np.float64(nearest).view(np.uint64) & 1:
        return nearest
    return math.nextafter(nearest, math.inf if rest > 0 else -math.inf)
