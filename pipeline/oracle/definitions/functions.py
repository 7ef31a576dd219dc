"""The primitive functions of `reals`, and the value of a whole definition.

Wherever a function comes near a rational number, as exp does near 0 and tanh far from it, it gives
that number as the exact part. Wherever it grows exponentially, it gives a scale.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial, reduce
from typing import Any

import numpy as np
from flint import arb, fmpq, fmpz

from ...catalogue.defined import BUILT_IN
from ...catalogue.expression import OPERANDS, Expression
from ..enclosures import (
    FUNCTIONS,
    Function,
    Interval,
    Unbounded,
    Undefined,
    coefficients_of,
    precision,
)
from .lowering import lowered
from .reals import (
    MOST_EXACT_BITS,
    ONE,
    Real,
    Rest,
    Value,
    add,
    divide,
    inexact,
    is_less,
    multiply,
    negate,
    number,
    sign,
    subtract,
)

_HALF, _TWO = number(0.5), number(2.0)
_MOST_FACTORIAL = 200
#: Each of these is a + O(a^2). Over a range of tiny operands, a is kept as the exact part.
_LIKE_THEIR_OPERAND = ("sin", "sinh", "tanh", "asin", "asinh", "atan", "atanh", "expm1", "log1p")
_TINY, _TINY_TERMS = 2.0**-12, 12


def evaluate(expression: Expression, operands: Sequence[Value]) -> Value:
    """Call this inside `enclosures.precision`. Raises Unbounded or Indeterminate."""
    steps = lowered(expression).steps
    found: dict[int, Value] = {}

    def value(position: int) -> Value:
        if position not in found:
            name, arguments, rational = steps[position]
            if name in OPERANDS:
                found[position] = operands[OPERANDS.index(name)]
            elif name == "number":
                found[position] = number(rational)
            elif name == "if":
                found[position] = value(arguments[1 if holds(arguments[0]) else 2])
            else:
                found[position] = _apply(name, [value(argument) for argument in arguments])
        return found[position]

    def holds(position: int) -> bool:
        name, arguments, _ = steps[position]
        if name in _CONNECTIVES:
            return _CONNECTIVES[name](holds(argument) for argument in arguments)
        return _TESTS[name](*[value(argument) for argument in arguments])

    return value(len(steps) - 1)


def _apply(name: str, arguments: list[Value]) -> Value:
    if name in _OF_ANY_VALUES:
        return _OF_ANY_VALUES[name](*arguments)
    (a,) = arguments
    if isinstance(a, Real):
        return _OF_REALS.get(name, partial(_plain, name))(a)
    kernel = BUILT_IN[name]
    with np.errstate(all="ignore"):
        result = kernel.real.special(a) if kernel.real else float(kernel.evaluate(np.float64(a)))
    if abs(result) == math.pi / 2:
        return multiply(_pi(), number(math.copysign(0.5, result)))
    return number(result)


def _pi() -> Real:
    return inexact(Rest(Interval.of(arb.pi()), None))


def _plain(function: str | Function, a: Real) -> Value:
    is_like_operand = isinstance(function, str) and function in _LIKE_THEIR_OPERAND
    if is_like_operand and a.operand and not a.scale and abs(a.values).high < _TINY:
        return add(a, multiply(multiply(a, a), _plain(_after_operand(function), a)))
    try:
        chosen = FUNCTIONS[function] if isinstance(function, str) else function
        rest = a.unscaled.factor.through(chosen)
    except Undefined:
        return math.nan
    low, high = rest.values
    return number(low.fmpq()) if low == high and (low == 0 or abs(low) == 1) else inexact(rest)


@cache
def _after_operand(name: str) -> Function:
    """(f(a) - a) / a^2 for a tiny a, as a polynomial. Its last coefficient bounds the remainder."""
    with precision(512, _TINY_TERMS + 1):
        about = partial(coefficients_of, FUNCTIONS[name].series, step=arb(1), terms=_TINY_TERMS + 1)
        coefficients = [*about(arb(0))[2:-1], about(arb(0, _TINY))[-1]]

    def polynomial(a: Any) -> Any:
        return reduce(lambda total, term: total * a + term, reversed(coefficients))

    return Function(polynomial, polynomial, is_monotonic=False)


def _is_small(a: Real) -> bool:
    return bool(abs(a.values).high < 1)


def _is_large(a: Real) -> bool:
    return bool(abs(a.values).low >= 1)


def _real(a: Value) -> Real:
    """A value that is known not to be a zero, an infinity or a NaN."""
    assert isinstance(a, Real)
    return a


def _absolute(a: Real) -> Value:
    low, high = a.factor.values
    if low < 0 < high:
        raise Unbounded
    return a if high > 0 else negate(a)


def _exp(a: Value) -> Value:
    if isinstance(a, float):
        return _apply("exp", [a])
    return add(ONE, _plain("expm1", a)) if _is_small(a) else ONE.scaled_by(a.unscaled)


def _ln(a: Value) -> Value:
    if isinstance(a, float):
        return _apply("ln", [a])
    if sign(a) < 0:
        return math.nan
    factor = a.scaled_by(None)
    excess = subtract(factor, ONE)
    if isinstance(excess, Real):
        is_near_one = abs(excess.values).high < 0.5
        excess = _plain("log1p", excess) if is_near_one else _plain("ln", factor)
    return add(a.scale or 0.0, excess)


def _logarithm(base: int, a: Real) -> Value:
    if (rational := a.rational) is not None and rational > 0:
        size = rational.p if rational >= 1 else rational.q
        power = round(math.log(int(size), base)) * (1 if rational >= 1 else -1)
        if fmpq(base) ** power == rational:
            return number(float(power))
    return divide(_ln(a), _ln(number(float(base))))


def _power(a: Value, b: Value) -> Value:
    if isinstance(a, float) or isinstance(b, float):
        return _special_power(a, b)
    power = b.rational
    if sign(a) < 0:
        if power is None and b.values.low.ceil() <= b.values.high:  # It may be a whole number.
            raise Unbounded
        if power is None or power.q != 1:
            return math.nan
        size = _power(negate(a), b)
        return negate(size) if power.p % 2 else size
    if (base := a.rational) is not None and power is not None:
        bits = base.height_bits()
        if power.q <= bits and abs(power.p) * bits <= MOST_EXACT_BITS * power.q:
            root = fmpq(base.p.root(int(power.q)), base.q.root(int(power.q)))
            if root ** int(power.q) == base:
                return number(root ** int(power.p))
    return _exp(multiply(b, _ln(a)))


def _special_power(a: Value, b: Value) -> Value:
    """C's rules need only the signs, whether |a| is above 1, and whether b is odd."""
    if isinstance(b, float) and b == 0:
        return ONE
    if isinstance(a, Real):
        size = _absolute(a)
        a = sign(a) * (
            0.5 if is_less(size, ONE, False) else 2.0 if is_less(ONE, size, False) else 1.0
        )
    if isinstance(b, Real):
        power = b.rational
        if power is None and sign(a) < 0 and b.values.low.ceil() <= b.values.high:
            raise Unbounded
        b = sign(b) * (1.0 if power is not None and power.q == 1 and power.p % 2 else 2.0)
    real = BUILT_IN["powf"].real
    assert real
    return number(real.special(a, b))


def _sqrt(a: Real) -> Value:
    rational = a.rational
    if rational is not None and rational > 0 and not (rational.p * rational.q).is_square():
        return _plain("sqrt", a)
    return _power(a, _HALF)


def _cbrt(a: Real) -> Value:
    return multiply(number(float(sign(a))), _power(_absolute(a), number(fmpq(1, 3))))


def _floor(a: Real) -> Value:
    if (rational := a.rational) is not None:
        return number(fmpq(rational.floor()))
    if a.is_whole:
        return a
    if not abs(a.values).high < arb((1, MOST_EXACT_BITS)):
        raise Unbounded
    highest = a.values.high.floor().unique_fmpz()
    if highest is None:
        raise Unbounded
    for whole in (highest, highest - 1):
        if not is_less(a, number(fmpq(whole)), or_equal=False):
            return number(fmpq(whole))
    raise Unbounded


def _sinh(a: Real) -> Value:
    if not _is_large(a):
        return _plain("sinh", a)
    return multiply(_HALF, subtract(_exp(a), _exp(negate(a))))


def _cosh(a: Real) -> Value:
    if _is_small(a):
        return _one_plus_square(2.0, "sinh", a)
    return multiply(_HALF, add(_exp(a), _exp(negate(a))))


def _cos(name: str, a: Real) -> Value:
    is_near_one = abs(a.values).high < 0.125
    return _one_plus_square(-2.0, name.replace("cos", "sin"), a) if is_near_one else _plain(name, a)


def _one_plus_square(factor: float, name: str, a: Real) -> Value:
    """1 + factor * f(a / 2)^2."""
    half_angle = _plain(name, _real(multiply(_HALF, a)))
    return add(ONE, multiply(number(factor), multiply(half_angle, half_angle)))


def _sinpi(a: Real) -> Value:
    return math.copysign(0.0, sign(a)) if a.is_whole else _plain("sinpi", a)


def _saturating(name: str, shortfall: Callable[[Real], Value], a: Real) -> Value:
    """An odd function that approaches 1, from how far short of 1 it is."""
    if not _is_large(a):
        return _plain(name, a)
    size = subtract(ONE, _real(shortfall(_real(_absolute(a)))).unscaled)
    return size if sign(a) > 0 else negate(size)


_tanh = partial(_saturating, "tanh", lambda a: divide(_TWO, add(ONE, _exp(multiply(_TWO, a)))))
_erf = partial(_saturating, "erf", partial(_plain, "erfc"))


def _erfc(a: Real) -> Value:
    return _plain("erfc", a) if a.values.low >= 0.5 else subtract(ONE, _erf(a))


def _lgamma(a: Real) -> Value:
    """For a positive operand. The function falls up to about 1.46, and then rises."""
    low, high = a.values
    is_monotonic = bool(high < 1.46 or low > 1.47)
    return _plain(replace(FUNCTIONS["lgamma"], is_monotonic=is_monotonic), a)


def _tgamma(a: Real) -> Value:
    rational = a.rational
    if rational is not None and rational.q == 1 and rational <= _MOST_FACTORIAL:
        return number(fmpq(fmpz.fac_ui(int(rational.p) - 1)))
    return _exp(_lgamma(a))


_OF_ANY_VALUES: dict[str, Callable[..., Value]] = {
    "pi": _pi, "inf": lambda: math.inf, "nan": lambda: math.nan,
    "neg": negate, "add": add, "mul": multiply, "divf": divide, "powf": _power,
}  # fmt: skip
#: The other primitives need no care, so they go straight to `enclosures`.
_OF_REALS: dict[str, Callable[[Real], Value]] = {
    "absf": _absolute,
    "floor": _floor,
    "sqrt": _sqrt,
    "cbrt": _cbrt,
    "exp": _exp,
    "expm1": lambda a: subtract(_exp(a), ONE),
    "ln": _ln,
    "log1p": lambda a: _ln(add(ONE, a)),
    "log2": partial(_logarithm, 2),
    "log10": partial(_logarithm, 10),
    "sinh": _sinh,
    "cosh": _cosh,
    "tanh": _tanh,
    "erf": _erf,
    "erfc": _erfc,
    "cos": partial(_cos, "cos"),
    "cospi": partial(_cos, "cospi"),
    "sinpi": _sinpi,
    "lgamma": _lgamma,
    "tgamma": _tgamma,
}
_CONNECTIVES: dict[str, Callable[..., bool]] = {
    "and": all, "or": any, "not": lambda tests: not any(tests),
}  # fmt: skip
_TESTS: dict[str, Callable[..., bool]] = {
    "lt": partial(is_less, or_equal=False),
    "le": partial(is_less, or_equal=True),
    "eq": lambda a, b: is_less(a, b, or_equal=True) and is_less(b, a, or_equal=True),
    "isnan": lambda a: isinstance(a, float) and math.isnan(a),
    "isinf": lambda a: isinstance(a, float) and math.isinf(a),
    "signbit": lambda a: a == a and sign(a) < 0,
}
