"""Proven bounds on a kernel's formula over an interval of operands, in Arb's ball arithmetic.

`enclose` bounds the formula's values, and `taylor` bounds its Taylor coefficients. Call both inside
`precision`. This module loads FLINT, so import it only when something must be proven.
"""

import ast
import operator
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from flint import arb, arb_series, ctx

from ..expressions import Language, parse
from ..floats import F32

_INFINITY = arb.pos_inf()
_settings = threading.RLock()  # FLINT has one precision for all threads.


class Unbounded(ArithmeticError):
    """No bound was found. The interval may hold a pole, a jump or the edge of a domain."""


class Undefined(ArithmeticError):
    """The result is a NaN for every operand in the interval."""


class Interval(NamedTuple):
    """Both ends are exact numbers. Unlike a ball, it can end at exactly 1, as tanh does."""

    low: arb
    high: arb

    @classmethod
    def of(cls, *balls: arb) -> Self:
        """The smallest interval that holds all the balls."""
        if not all(ball.is_finite() for ball in balls):
            raise Unbounded
        return cls(min(ball.lower() for ball in balls), max(ball.upper() for ball in balls))

    @property
    def ball(self) -> arb:
        return self.low.union(self.high)

    def __neg__(self) -> "Interval":
        return Interval(self.high.neg(exact=True), self.low.neg(exact=True))

    def __abs__(self) -> "Interval":
        if self.low >= 0:
            return self
        return -self if self.high <= 0 else Interval(arb(0), max(self.high, (-self).high))


def bits_for(exponent: int) -> int:
    """The precision for float32 operands near 2^exponent.

    cos(x) is 1 - x^2 / 2, and exp10(x) needs all the whole bits of x ln 10.
    """
    return 128 + max(-2 * (exponent - F32.precision), exponent)


@contextmanager
def precision(bits: int, terms: int = 1) -> Iterator[None]:
    """Compute with this many bits, and with series of up to this many terms."""
    with _settings:
        before = ctx.prec, ctx.cap
        ctx.prec, ctx.cap = bits, terms
        try:
            yield
        finally:
            ctx.prec, ctx.cap = before


def enclose(formula: str, operands: Interval) -> Interval:
    """An interval that holds the formula's value for every x. Raises Unbounded or Undefined."""
    found: Interval = _ON_INTERVALS.evaluate(parse(formula), {"x": operands})
    return found


def taylor(formula: str, centre: arb, step: arb, terms: int) -> list[arb]:
    """The first coefficients of the formula at x = centre + step u, as a series in u.

    If `centre` is a wide ball, then each coefficient holds that of every point in it, so the last
    one bounds the remainder of the series before it. Raises Unbounded.
    """
    return coefficients_of(
        lambda x: _ON_SERIES.evaluate(parse(formula), {"x": x}), centre, step, terms
    )


def coefficients_of(
    function: Callable[[arb_series], arb_series], centre: arb, step: arb, terms: int
) -> list[arb]:
    """`taylor`, for any function of a series."""
    try:
        series = function(arb_series([centre, step], terms))
    except (ValueError, ZeroDivisionError):  # FLINT refuses to divide by a series that may be 0.
        raise Unbounded from None
    coefficients: list[arb] = series.coeffs()[:terms]
    if series.prec < terms or not all(each.is_finite() for each in coefficients):
        raise Unbounded
    return coefficients + [arb(0)] * (terms - len(coefficients))


@dataclass(frozen=True)
class Function:
    at: Callable[[arb], arb]
    series: Callable[[arb_series], arb_series]
    #: Outside its domain the function is a NaN.
    domain: tuple[Any, Any] = (-_INFINITY, _INFINITY)
    values: tuple[Any, Any] = (-_INFINITY, _INFINITY)
    is_monotonic: bool = True
    #: Whether it depends only on |x|. It is then monotonic in |x|.
    is_even: bool = False

    def over(self, x: Interval) -> Interval:
        first, last = self.domain
        if x.high < first or x.low > last:
            raise Undefined
        if x.low < first or x.high > last:
            raise Unbounded
        x = abs(x) if self.is_even else x
        found = Interval.of(*map(self.at, x if self.is_monotonic else [x.ball]))
        least, most = map(arb, self.values)
        return Interval(max(found.low, least), min(found.high, most))


def _value_of(series: arb_series) -> arb:
    return series[0]


def _by_derivative(
    at: Callable[[arb], arb], derivative: Callable[[arb_series], arb_series]
) -> Callable[[arb_series], arb_series]:
    """The series of a function that FLINT has none for."""
    return lambda x: (derivative(x) * x.derivative()).integral() + at(_value_of(x))


def _sign(x: arb_series) -> int:
    if not (_value_of(x) > 0 or _value_of(x) < 0):
        raise Unbounded
    return 1 if _value_of(x) > 0 else -1


def _floor(x: arb_series) -> arb_series:
    whole = _value_of(x).floor()
    if not whole.is_exact():
        raise Unbounded
    return arb_series([whole])


def _tanh(x: arb_series) -> arb_series:
    sign = -1 if _value_of(x) < 0 else 1
    return sign * (2 / (1 + (-2 * sign * x).exp()) - 1)


def _cbrt(x: arb) -> arb:
    return -(-x).root(3) if x < 0 else x.root(3)


def _exponential(base: int) -> Function:
    return Function(
        lambda x: (x * arb(base).log()).exp(), lambda x: (x * arb(base).log()).exp(), values=_FROM_0
    )


def _logarithm(base: int) -> Function:
    return Function(lambda x: x.log_base(base), lambda x: x.log() / arb(base).log(), _FROM_0)


_FROM_0, _UNIT = (0, _INFINITY), (-1, 1)

FUNCTIONS = {
    "abs": Function(abs, lambda x: x * _sign(x), is_even=True),
    "floor": Function(arb.floor, _floor),
    "sqrt": Function(arb.sqrt, arb_series.sqrt, _FROM_0),
    "rsq": Function(arb.rsqrt, arb_series.rsqrt, _FROM_0),
    "cbrt": Function(_cbrt, lambda x: _sign(x) * ((x * _sign(x)).log() / 3).exp()),
    "exp": Function(arb.exp, arb_series.exp, values=_FROM_0),
    "exp2": _exponential(2),
    "exp10": _exponential(10),
    "expm1": Function(arb.expm1, lambda x: x.exp() - 1, values=(-1, _INFINITY)),
    "ln": Function(arb.log, arb_series.log, _FROM_0),
    "log2": _logarithm(2),
    "log10": _logarithm(10),
    "log1p": Function(arb.log1p, lambda x: (1 + x).log(), (-1, _INFINITY)),
    "sinh": Function(arb.sinh, lambda x: (x.exp() - (-x).exp()) / 2),
    "cosh": Function(arb.cosh, lambda x: (x.exp() + (-x).exp()) / 2, is_even=True),
    "tanh": Function(arb.tanh, _tanh, values=_UNIT),
    "asinh": Function(arb.asinh, _by_derivative(arb.asinh, lambda x: (x * x + 1).rsqrt())),
    "acosh": Function(
        arb.acosh,
        _by_derivative(arb.acosh, lambda x: (x - 1).rsqrt() * (x + 1).rsqrt()),
        (1, _INFINITY),
    ),
    "atanh": Function(arb.atanh, lambda x: ((1 + x).log() - (1 - x).log()) / 2, _UNIT),
    "erf": Function(arb.erf, arb_series.erf, values=_UNIT),
    "erfc": Function(arb.erfc, arb_series.erfc, values=(0, 2)),
    "sin": Function(arb.sin, arb_series.sin, values=_UNIT, is_monotonic=False),
    "cos": Function(arb.cos, arb_series.cos, values=_UNIT, is_monotonic=False),
    "tan": Function(arb.tan, arb_series.tan, is_monotonic=False),
    "sinpi": Function(arb.sin_pi, arb_series.sin_pi, values=_UNIT, is_monotonic=False),
    "cospi": Function(arb.cos_pi, arb_series.cos_pi, values=_UNIT, is_monotonic=False),
    "tanpi": Function(arb.tan_pi, lambda x: (x * arb.pi()).tan(), is_monotonic=False),
    "asin": Function(arb.asin, arb_series.asin, _UNIT),
    "acos": Function(arb.acos, arb_series.acos, _UNIT),
    "atan": Function(arb.atan, arb_series.atan),
    "lgamma": Function(arb.lgamma, arb_series.lgamma, _FROM_0, is_monotonic=False),
}


def at_corners(operation: Callable[[arb, arb], arb]) -> Callable[[Interval, Interval], Interval]:
    return lambda left, right: Interval.of(*(operation(a, b) for a in left for b in right))


def quotient(left: Interval, right: Interval) -> Interval:
    if right.low <= 0 <= right.high:
        raise Unbounded
    return at_corners(operator.truediv)(left, right)


def ratio(left: arb_series, right: arb_series) -> arb_series:
    _sign(right)  # FLINT would cancel a factor that is zero in both.
    return left / right


_SUMMARY = f"whole numbers, x, + - * / and {', '.join(FUNCTIONS)}"
_ARITHMETIC: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
}
_ON_INTERVALS = Language(
    _SUMMARY,
    {
        **{sign: at_corners(operation) for sign, operation in _ARITHMETIC.items()},
        ast.Div: quotient,
        ast.USub: operator.neg,
    },
    {name: function.over for name, function in FUNCTIONS.items()},
    literals={int: lambda whole: Interval.of(arb(whole))},
    arity=1,
)
_ON_SERIES = Language(
    _SUMMARY,
    {**_ARITHMETIC, ast.Div: ratio, ast.USub: operator.neg},
    {name: function.series for name, function in FUNCTIONS.items()},
    literals={int: lambda whole: arb_series([whole])},
    arity=1,
)
