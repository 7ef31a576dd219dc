"""Settling one lane of a definition, with as much precision as it needs."""

import functools
import math
import struct
from collections.abc import Callable, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any, TypeVar

from flint import arb

from ...catalogue.expression import Expression
from ...floats import FloatFormat
from .. import enclosures
from ..enclosures import Unbounded
from . import reals
from .functions import evaluate
from .intervals import HUGE, TINY
from .reals import Indeterminate, Real, Value

Answer = TypeVar("Answer")

#: x^4 / 24 beside 1 needs 600 bits for the smallest float32.
_PRECISIONS = (128, 640, 4096)
#: exp(x) is far outside every format's range if |x| is above this.
_HUGE_LOGARITHM = 200


def settled(expression: Expression, dtype: FloatFormat, operands: Sequence[float]) -> float | None:
    """A float64 that is on the true side of every boundary, or None if none can be proven."""
    return _settled(expression, dtype, struct.pack(f"{len(operands)}d", *operands))


@functools.lru_cache(maxsize=1 << 14)  # A sweep asks about its worst lanes several times.
def _settled(expression: Expression, dtype: FloatFormat, packed: bytes) -> float | None:
    operands = [value for (value,) in struct.iter_unpack("d", packed)]
    return _escalated(expression, operands, functools.partial(_rounded, dtype))


def compare(expression: Expression, operands: Sequence[float], bound: Fraction) -> int:
    """The sign of (exact result - bound). It is 0 if they agree to the highest precision."""

    def side(value: Value, is_last: bool) -> int:
        apart = reals.subtract(value, reals.number(bound))
        return reals.sign(apart) if apart and apart == apart else 0

    return _escalated(expression, operands, side) or 0


def precise(expression: Expression, operands: Sequence[float], context: Any) -> Any:
    """The result as a number of an mpmath context, or as a float if it is not a real number."""

    def accurate(value: Value, is_last: bool) -> Any:
        if isinstance(value, float):
            return value
        if (rational := value.rational) is not None:
            return context.mpf(int(rational.p)) / int(rational.q)
        try:
            ball = value.values.ball
        except Unbounded:
            ball = arb.nan()
        if ball.rel_accuracy_bits() >= context.prec:
            return context.mpf(tuple(map(int, ball.mid().man_exp())))
        if is_last and (size := far_out_of_range(value)):
            return size * (math.inf if abs(size) > 1 else 0.0)
        raise Unbounded

    found = _escalated(expression, operands, accurate)
    return math.nan if found is None else found


def far_out_of_range(value: Real) -> float | None:
    """A float64 that stands for a number that is huge or tiny in every format, if it is one."""
    size = abs(value.factor.values)
    if not size.low > 0:
        return None
    scale = value.scale.values if value.scale else (arb(0), arb(0))
    if size.low.log() + scale[0] > _HUGE_LOGARITHM:
        return reals.sign(value) * 2 * HUGE
    if size.high.log() + scale[1] < -_HUGE_LOGARITHM:
        return reals.sign(value) * TINY / 2
    return None


def _escalated(
    expression: Expression, operands: Sequence[float], ask: Callable[[Value, bool], Answer]
) -> Answer | None:
    """`ask` gets the result, and whether this is the last try. It raises Unbounded for another."""
    with suppress(Indeterminate):
        for bits in _PRECISIONS:
            with enclosures.precision(bits), suppress(Unbounded):
                value = evaluate(expression, [reals.number(operand) for operand in operands])
                return ask(value, bits == _PRECISIONS[-1])
    return None


def _rounded(dtype: FloatFormat, value: Value, is_last: bool) -> float:
    if isinstance(value, float):
        return value
    if size := far_out_of_range(value):
        return size
    low, high = value.values
    if not high - low < abs(value.values).low * 2.0**-56:
        raise Unbounded
    estimate = float(low)
    exponent = max(math.frexp(estimate)[1], dtype.min_exponent + 1) - dtype.precision - 1
    halves = round(math.ldexp(estimate, -exponent))
    boundary, is_midpoint = math.ldexp(halves, exponent), halves % 2 == 1
    is_power = abs(math.frexp(boundary)[0]) == 0.5
    if not (is_midpoint or is_power) or abs(estimate - boundary) > abs(boundary) * 2.0**-50:
        return estimate
    apart = reals.subtract(value, reals.number(boundary))
    try:
        return math.nextafter(boundary, reals.sign(apart) * math.inf) if apart else boundary
    except Unbounded:
        # At a power of two the reference is the same on both sides, and only the unit of an error
        # is in doubt. The power itself has the smaller unit, so no error comes out too small.
        if is_last and not is_midpoint:
            return boundary
        raise
