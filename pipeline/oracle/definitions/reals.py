"""Real numbers in Arb's ball arithmetic, kept in a form that survives cancellation and overflow.

A `Real` is exp(scale) * (exact + rest). The exact part is a polynomial in the operand, with
rational coefficients, and the rest is known only to lie in an interval. So erf(-1e30) is -1 plus a
tiny positive rest, and adding 1 leaves that rest. And exp(1e30) is only a scale, which a division
or a logarithm can take away again.

The operand is one number, or is any number in a range. Zeros, infinities and NaNs are plain floats.
Every function here raises `Unbounded` if it needs more precision or a narrower range.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
from flint import arb, arb_series, fmpq, fmpq_poly

from ...floats import F32
from .. import enclosures
from ..enclosures import Interval, Unbounded

#: An exact part that would grow past these limits becomes part of the rest.
MOST_EXACT_BITS, _MOST_DEGREE = 1 << 14, 8

_NOTHING = fmpq_poly([])
#: A rest that is smaller than this is taken as an unknown constant when its series is wanted.
_NEGLIGIBLE = arb((1, -4096))
_product = enclosures.at_corners(operator.mul)


class Indeterminate(ArithmeticError):
    """The result is a form such as 0 / 0 or inf - inf, to which mathematics gives no value."""


class Rest:
    """A function of the operand: bounds on its values, and a way to get its Taylor series."""

    __slots__ = ("_last", "_of_series", "_parts", "values")

    def __init__(
        self, values: Interval, of_series: Callable[..., arb_series] | None, *parts: "Rest"
    ) -> None:
        """`of_series` takes the series of the `parts` or, if there are none, the operand's."""
        self.values, self._of_series, self._parts = values, of_series, parts
        self._last: tuple[arb_series, arb_series] | None = None

    def series(self, x: arb_series) -> arb_series:
        if self._last is None or self._last[0] is not x:
            if self._of_series is None or abs(self.values).high < _NEGLIGIBLE:
                found = arb_series([self.values.ball])
            else:
                found = self._of_series(*[part.series(x) for part in self._parts] or [x])
            self._last = x, found
        return self._last[1]

    def __add__(self, other: "Rest") -> "Rest":
        return Rest(_sum(self.values, other.values), operator.add, self, other)

    def __mul__(self, other: "Rest") -> "Rest":
        values = (abs(self.values),) * 2 if other is self else (self.values, other.values)
        return Rest(_product(*values), operator.mul, self, other)

    def __truediv__(self, other: "Rest") -> "Rest":
        return Rest(enclosures.quotient(self.values, other.values), enclosures.ratio, self, other)

    def __neg__(self) -> "Rest":
        return Rest(-self.values, operator.neg, self)

    def through(self, function: enclosures.Function) -> "Rest":
        """Raises `Undefined` if every value is outside the function's domain."""

        def of_series(x: arb_series) -> arb_series:
            series = function.series(x)
            # A series may be made of others, which can lose the first term of a tiny operand.
            return arb_series([function.at(x[0]), *series.coeffs()[1:]], series.prec)

        return Rest(function.over(self.values), of_series, self)


@dataclass(frozen=True, eq=False)
class Real:
    exact: fmpq_poly
    rest: Rest | None = None
    #: It has no scale of its own.
    scale: "Real | None" = None
    #: The range of the operand, if the exact part depends on that.
    operand: Interval | None = None

    @cached_property
    def exact_part(self) -> Rest:
        coefficients = [arb(each) for each in self.exact.coeffs()] or [arb(0)]
        values = Interval.of(coefficients[-1])
        if len(coefficients) == 1:
            return Rest(values, None)
        assert self.operand
        for coefficient in reversed(coefficients[:-1]):
            values = _sum(_product(values, self.operand), Interval.of(coefficient))

        def of_series(x: arb_series) -> arb_series:
            total = arb_series([coefficients[-1]])
            for coefficient in reversed(coefficients[:-1]):
                total = total * x + coefficient
            return total

        return Rest(values, of_series)

    @cached_property
    def factor(self) -> Rest:
        """The exact part and the rest together, without the scale."""
        if self.rest is None:
            return self.exact_part
        return self.rest if self.exact.is_zero() else self.exact_part + self.rest

    @cached_property
    def unscaled(self) -> "Real":
        """The same number, with no scale."""
        if self.scale is None:
            return self
        return inexact(self.scale.factor.through(enclosures.FUNCTIONS["exp"]) * self.factor)

    @property
    def values(self) -> Interval:
        return self.unscaled.factor.values

    @property
    def rational(self) -> fmpq | None:
        """Its value, if that is known exactly and is the same for every operand."""
        is_known = self.rest is None and self.scale is None and self.exact.degree() == 0
        return self.exact[0] if is_known else None

    @property
    def is_whole(self) -> bool:
        """Whether it is known to be a whole number. An operand in a range is a float32."""
        if self.rest or self.scale:
            return False
        least = abs(self.operand).low if self.operand else 0
        gap = fmpq(*float(F32.gap(np.array(float(least)))).as_integer_ratio())
        return all((term * gap**power).q == 1 for power, term in enumerate(self.exact.coeffs()))

    def scaled_by(self, scale: "Value | None") -> "Real":
        return Real(self.exact, self.rest, scale if isinstance(scale, Real) else None, self.operand)


Value = Real | float


def number(value: float | Fraction | fmpq) -> Value:
    if isinstance(value, float) and not (value and math.isfinite(value)):
        return value
    rational = value if isinstance(value, fmpq) else fmpq(*value.as_integer_ratio())
    return Real(fmpq_poly([rational])) if rational else 0.0


def any_between(low: float, high: float) -> Real:
    """The operand, where it may be any number in a range."""
    return Real(fmpq_poly([0, 1]), operand=Interval(arb(low), arb(high)))


def inexact(rest: Rest) -> Real:
    return Real(_NOTHING, rest)


ONE = Real(fmpq_poly([1]))


def sign(a: Value) -> int:
    """1 or -1. A zero has a sign too."""
    if isinstance(a, float):
        return int(math.copysign(1, a))
    low, high = a.factor.values
    if low <= 0 <= high:
        raise Unbounded
    return 1 if low > 0 else -1


def negate(a: Value) -> Value:
    return -a if isinstance(a, float) else Real(-a.exact, a.rest and -a.rest, a.scale, a.operand)


def add(a: Value, b: Value) -> Value:
    if isinstance(a, float) and isinstance(b, float):
        return _determinate(a + b, a, b)
    if isinstance(a, float) or isinstance(b, float):
        special, other = (a, b) if isinstance(a, float) else (b, a)
        return special or other
    if a.scale is not b.scale:
        # Keep the larger scale, and multiply the other number by the exponential of the difference.
        apart = subtract(a.scale or 0.0, b.scale or 0.0)
        if isinstance(apart, Real) and apart.values.low + apart.values.high > 0:
            a, b, apart = b, a, negate(apart)
        a = a.scaled_by(apart).unscaled
    rest = a.rest + b.rest if a.rest and b.rest else a.rest or b.rest
    return _made(a.exact + b.exact, rest, b.scale, a, b)


def subtract(a: Value, b: Value) -> Value:
    return 0.0 if a is b and isinstance(a, Real) else add(a, negate(b))


def multiply(a: Value, b: Value) -> Value:
    if isinstance(a, float) or isinstance(b, float):
        if _has_nan(a, b):
            return math.nan
        left, right = _stand_in(a), _stand_in(b)
        return _determinate(left * right, left, right)
    if a.exact.is_zero() or b.exact.is_zero():
        rest: Rest | None = a.factor * b.factor
    else:
        of_a, of_b = a.rest and a.rest * b.factor, b.rest and a.exact_part * b.rest
        rest = of_a + of_b if of_a and of_b else of_a or of_b
    return _made(a.exact * b.exact, rest, add(a.scale or 0.0, b.scale or 0.0), a, b)


def divide(a: Value, b: Value) -> Value:
    if isinstance(b, float):
        return multiply(a, 1 / b if b else math.copysign(math.inf, b))
    if isinstance(a, float):
        return a if math.isnan(a) else a * sign(b)
    sign(b)
    scale = subtract(a.scale or 0.0, b.scale or 0.0)
    quotient, remainder = (
        divmod(a.exact, b.exact) if not b.exact.is_zero() else (_NOTHING, ONE.exact)
    )
    is_mostly_exact = b.rest is None or abs(b.rest.values).high < abs(b.exact_part.values).low
    if not (remainder.is_zero() and is_mostly_exact):
        return _made(_NOTHING, a.factor / b.factor, scale, a, b)
    # (q p + r) / (p + s) is q + (r - q s) / (p + s).
    whole = Real(quotient, operand=a.operand or b.operand).exact_part
    excess = b.rest and not quotient.is_zero() and -(whole * b.rest)
    left = a.rest + excess if a.rest and excess else a.rest or excess or None
    return _made(quotient, left and left / b.factor, scale, a, b)


def is_less(a: Value, b: Value, or_equal: bool) -> bool:
    if _has_nan(a, b):
        return False
    if any(isinstance(each, float) and math.isinf(each) for each in (a, b)):
        left, right = (each if isinstance(each, float) else 0.0 for each in (a, b))
        return left <= right if or_equal else left < right
    apart = subtract(a, b)
    if isinstance(apart, float):
        return or_equal
    low, high = apart.factor.values
    if high < 0 or (or_equal and high == 0):
        return True
    if low > 0 or (not or_equal and low == 0):
        return False
    raise Unbounded


def _made(exact: fmpq_poly, rest: Rest | None, scale: Value | None, a: Real, b: Real) -> Value:
    if exact.is_zero() and rest is None:
        return 0.0
    found = Real(exact, rest, None, a.operand or b.operand)
    bits = max(exact.numer().height_bits(), exact.denom().height_bits())
    if bits > MOST_EXACT_BITS or exact.degree() > _MOST_DEGREE:
        found = inexact(found.factor)
    return found.scaled_by(scale) if isinstance(scale, Real) else found


def _sum(a: Interval, b: Interval) -> Interval:
    """Rounding never takes an end past a term that the other term moves it away from."""
    low, high = (a.low + b.low).lower(), (a.high + b.high).upper()
    for one, other in ((a, b), (b, a)):
        low = max(low, one.low) if other.low >= 0 else low
        high = min(high, one.high) if other.high <= 0 else high
    return Interval(low, high)


def _has_nan(*values: Value) -> bool:
    return any(isinstance(each, float) and math.isnan(each) for each in values)


def _stand_in(a: Value) -> float:
    return a if isinstance(a, float) else float(sign(a))


def _determinate(result: float, a: float, b: float) -> float:
    if math.isnan(result) and not _has_nan(a, b):
        raise Indeterminate
    return result
