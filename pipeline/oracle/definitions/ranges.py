"""Proving what a unary definition is on a whole range of operands: a line, or a polynomial.

A range is an aligned block of float32 bit patterns. Every narrower float is a float32 too.
"""

import functools
import math
from contextlib import suppress
from dataclasses import dataclass, replace
from math import inf

import numpy as np
from flint import arb

from ...catalogue.expression import Expression
from ...floats import F32, Doubles
from .. import enclosures
from ..enclosures import Interval, Unbounded
from . import reals
from .functions import evaluate
from .intervals import HUGE, TINY, Bounds
from .lanes import far_out_of_range
from .reals import Indeterminate, Real, Value

TERMS = 14
_MOST_ATTEMPTS_KEPT = 1 << 16
#: The largest block is eight binades.
_MOST_LANES = 8 << F32.fraction_width
#: A line's own values have at most 36 bits. So one that is not on a boundary is over 2^-36 from it.
_SLOPE_BITS, _CONSTANT_BITS, _NEAR = 12, 26, 2.0**-40
#: A polynomial's error, and the roundings of Horner's rule, relative to the smallest result.
_SERIES_ERROR, _ERROR = 2.0**-54, 2.0**-46


@dataclass(frozen=True)
class Line:
    """constant + slope * x, where one of the two is 0, and how the results differ from that."""

    #: It may be a zero, an infinity or a NaN, or stand for a number that is far out of range.
    constant: float
    slope: float = 0.0
    #: The sign of every result less the line. It is 0 if they are equal.
    side: int = 0
    #: A bound on the size of that difference, relative to the line.
    distance: float = 0.0

    def at(self, x: Doubles) -> Doubles:
        """The line's exact values."""
        return self.slope * x if self.slope else np.full(len(x), self.constant)

    def nudged(self, x: Doubles) -> Doubles:
        """The values, moved one float64 step toward the results."""
        return np.nextafter(self.at(x), self.side * inf) if self.side else self.at(x)


def over(expression: Expression, operands: Interval) -> Value:
    """The result for any operand in a range. Raises Unbounded."""
    try:
        return evaluate(expression, [reals.any_between(*map(float, operands))])
    except Indeterminate:
        raise Unbounded from None


def taylor(value: Real, centre: arb, step: arb, terms: int) -> list[arb]:
    """As `enclosures.taylor`, for a result of `over`."""
    return enclosures.coefficients_of(value.unscaled.factor.series, centre, step, terms)


def line_near(value: Value, operands: Interval) -> Line | None:
    """The line that a result of `over` is very near, and stays on one side of, if there is one."""
    if isinstance(value, float):
        return Line(value)
    if size := far_out_of_range(value):
        return Line(size)
    # An operand with many bits, so that a constant is not taken for a slope, nor the reverse.
    probe = (operands.low + (operands.high - operands.low) * (5**0.5 - 1) / 2).mid()
    (at_probe,) = taylor(value, probe, arb(0), 1)
    for slope, bits in ((0, _CONSTANT_BITS), (1, _SLOPE_BITS)):
        ratio = float(at_probe / probe if slope else at_probe)
        if not TINY < abs(ratio) < HUGE:
            continue
        fraction, exponent = math.frexp(ratio)
        short = math.ldexp(round(math.ldexp(fraction, bits)), exponent - bits)
        if abs(ratio - short) <= _NEAR * abs(short):
            return _beside(value, operands, Line(0.0, short) if slope else Line(short))
    return None


def bounds(expression: Expression, operands: Doubles, least_lanes: int) -> Bounds:
    """Bounds on the results, in ranges that are proven already or have `least_lanes` operands."""
    found = Bounds(np.full(len(operands), -inf), np.full(len(operands), inf))
    bits = F32.cast(operands)
    order = np.argsort(bits, kind="stable")
    order = order[np.isfinite(operands[order]) & (operands[order] != 0)]
    in_order = bits[order].astype(np.int64)
    pending = [(first, _MOST_LANES) for first in np.unique(in_order & -_MOST_LANES).tolist()]
    known = _attempts(expression)
    if len(known) > _MOST_ATTEMPTS_KEPT:
        _attempts.cache_clear()
    while pending:
        first, lanes = pending.pop()
        chosen = order[slice(*np.searchsorted(in_order, [first, first + lanes]))]
        if (first, lanes) not in known and len(chosen) >= least_lanes:
            known[first, lanes] = _proven(expression, first, lanes)
        if not len(chosen) or (first, lanes) not in known:
            continue
        if piece := known[first, lanes]:
            found.low[chosen], found.high[chosen] = piece.bounds(operands[chosen])
        elif lanes > least_lanes:
            pending += (first, lanes // 2), (first + lanes // 2, lanes // 2)
    return found


@dataclass(frozen=True)
class _Piece:
    line: Line
    #: What the results differ from the line by, as a polynomial in (x - centre) / radius.
    coefficients: tuple[float, ...] = ()
    centre: float = 0.0
    radius: float = 1.0

    def bounds(self, x: Doubles) -> tuple[Doubles, Doubles]:
        on_line, side = self.line.at(x), self.line.side
        if not (side or self.coefficients):
            return on_line, on_line
        values = on_line + np.polyval(self.coefficients[::-1], (x - self.centre) / self.radius)
        if not side:
            return values - np.abs(values) * _ERROR, values + np.abs(values) * _ERROR
        # The line is the only boundary that can be near, and the results are on one side of it.
        values = np.where((values - on_line) * side > 0, values, self.line.nudged(x))
        return np.nextafter(values, -inf), np.nextafter(values, inf)


@functools.lru_cache(maxsize=16)
def _attempts(expression: Expression) -> dict[tuple[int, int], _Piece | None]:
    """The outcome for each range that has been tried, by its first operand and its length."""
    return {}


def _proven(expression: Expression, first: int, lanes: int) -> _Piece | None:
    sign, size = first & F32.sign, first & F32.magnitude_mask
    sizes = np.array([max(size, 1), min(size + lanes - 1, F32.largest_bits)], np.uint32)
    low, high = sorted(F32.values(sizes | sign).tolist())
    operands = Interval(arb(low), arb(high))
    precision = max(enclosures.bits_for(math.frexp(end)[1]) for end in (low, high))
    with enclosures.precision(precision, TERMS + 1), suppress(Unbounded):
        value = over(expression, operands)
        line = line_near(value, operands)
        if line and line.distance <= _SERIES_ERROR:
            return _Piece(line)
        if isinstance(value, Real) and lanes <= F32.smallest_normal_bits:
            return _polynomial(value, operands, line)
    return None


def _polynomial(value: Real, operands: Interval, line: Line | None) -> _Piece | None:
    series, remainder = _series(value, operands)
    reach = sum(map(abs, series[1:]), remainder)
    error = sum((term.rad() for term in series), remainder)
    # With the other terms under half the first, Horner's rule is accurate.
    if not (2 * reach < abs(series[0]) and 2 * error < _SERIES_ERROR * abs(series[0])):
        return None
    if not 2.0**-900 < abs(series[0]) < 2.0**900:
        return None
    centre, radius = map(float, _centre_and_radius(operands))
    if line:
        series[0] -= line.constant + line.slope * arb(centre)
        series[1] -= line.slope * arb(radius)
    return _Piece(line or Line(0.0), tuple(map(float, series)), centre, radius)


def _beside(value: Real, operands: Interval, line: Line) -> Line | None:
    operand = reals.any_between(*map(float, operands))
    on_line = reals.number(line.constant) or reals.multiply(reals.number(line.slope), operand)
    apart = reals.subtract(value.unscaled, on_line)
    if isinstance(apart, float):
        return line
    assert isinstance(on_line, Real)
    least, values = abs(on_line.values).low, apart.values
    if values.low <= 0 <= values.high or not abs(values).high < _SERIES_ERROR * least:
        with suppress(Unbounded):
            series, remainder = _series(apart, operands)
            reach = sum(map(abs, series[1:]), remainder)
            by_series = Interval.of(series[0] - reach, series[0] + reach)
            values = Interval(max(values.low, by_series.low), min(values.high, by_series.high))
    distance = abs(values).high / least
    if values.low <= 0 <= values.high or not distance < _NEAR:
        return None
    return replace(line, side=1 if values.low > 0 else -1, distance=float(distance.upper()))


def _series(value: Real, operands: Interval) -> tuple[list[arb], arb]:
    """The series about the middle of the range, and a bound on its remainder."""
    centre, radius = _centre_and_radius(operands)
    remainder = taylor(value, operands.ball, radius, TERMS + 1)[-1].abs_upper()
    return taylor(value, centre, radius, TERMS), remainder


def _centre_and_radius(operands: Interval) -> tuple[arb, arb]:
    return (operands.low + operands.high) / 2, (operands.high - operands.low) / 2
