"""The error of each elementwise step of a reference.

A step's own error is about what OpenCL and CUDA's fast functions allow. An operand's error is
multiplied by the step's slope, which is called its gain here.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ....floats import F32, Doubles
from ..op import FLUSH_ERROR
from .bounded import (
    MAY_BE_NAN,
    UNDEFINED,
    Bounded,
    Errors,
    either,
    lifted,
    require_room,
    rule,
    settled,
    total,
)

#: An operand, and a function that gives its gain. That is called only if the operand has an error.
Source = tuple[Bounded, Callable[[], Any]]

#: If an exponent may be off by more than this, float32 gives no meaningful power.
MOST_EXPONENT_ERROR = 16
#: Below this, `exp` is 0 in float32.
LEAST_EXPONENT = -104


def step(value: Doubles, own_error: Any, *sources: Source) -> Bounded:
    """The result of one step. `own_error` is None if the step is exact."""
    operands = [operand for operand, _ in sources]
    context = operands[0].context
    own = own_error if own_error is None else own_error + FLUSH_ERROR
    inexact = [(x.errors, gain()) for x, gain in sources if x.errors.worst is not None]
    errors = Errors(
        total([own, *(gain * each.worst for each, gain in inexact)]),
        total([own, *(gain * e.typical for e, gain in inexact)]) if context.is_random else None,
        total(gain * gain * e.variance for e, gain in inexact if e.variance is not None),
        either(operand.errors.flags for operand in operands),
    )
    result = Bounded(value, context, errors)
    if result.is_finite and all(operand.is_finite for operand in operands):
        return result
    had_nan = either(np.isnan(operand.value) for operand in operands)
    return settled(result, had_nan, either(np.isinf(operand.value) for operand in operands))


def absolute_error(x: Bounded) -> Any:
    return 0.0 if x.errors.worst is None else x.errors.worst * F32.epsilon


def _pair(left: Any, right: Any) -> list[Bounded]:
    a, b = lifted(left, right)
    require_room(np.broadcast_shapes(a.shape, b.shape))
    return [a, b]


def _one() -> float:
    return 1.0


def _skippable(result: Bounded, a: Bounded, b: Bounded, neutral: float) -> Bounded:
    """A kernel may skip a term that is masked or multiplied by zero, and so not see its NaN."""
    if result.is_finite:
        return result
    is_skipped = np.isnan(result.value) & ((a.value == neutral) | (b.value == neutral))
    return result.flagged(is_skipped, UNDEFINED)


@rule("add")
def add(left: Any, right: Any) -> Bounded:
    a, b = _pair(left, right)
    value = a.value + b.value
    # A kernel may multiply x (1 + w) out, and then rounds terms as large as the constant.
    constants = [np.abs(each.value) for each in (a, b) if not each.ndim]
    own = total([np.abs(value), *constants])
    return _skippable(step(value, own, (a, _one), (b, _one)), a, b, -np.inf)


@rule("subtract")
def _subtract(left: Any, right: Any) -> Bounded:
    return add(left, _negative(lifted(left, right)[1]))


@rule("negative")
def _negative(x: Bounded) -> Bounded:
    return Bounded(-x.value, x.context, x.errors)


@rule("absolute", "fabs")
def _absolute(x: Bounded) -> Bounded:
    return Bounded(np.abs(x.value), x.context, x.errors)


@rule("multiply")
def multiply(left: Any, right: Any) -> Bounded:
    a, b = _pair(left, right)
    value = a.value * b.value
    # The product of the two errors counts too, since it is all that is left near zero.
    sources = (a, lambda: np.abs(b.value) + absolute_error(b)), (b, lambda: np.abs(a.value))
    return _skippable(step(value, np.abs(value), *sources), a, b, 0)


@rule("square")
def _square(x: Bounded) -> Bounded:
    return multiply(x, x)


@rule("divide")
def _divide(left: Any, right: Any) -> Bounded:
    a, b = _pair(left, right)
    value, divisor = a.value / b.value, np.abs(b.value)
    size = np.abs(value)
    # Such a large divisor overflows in float32, or its reciprocal is flushed. The quotient is 0.
    own = size * np.where(divisor < 1 / F32.smallest_normal, 3, 1 / F32.epsilon)
    result = step(value, own, (a, lambda: 1 / divisor), (b, lambda: size / divisor))
    return result if b.is_finite else result.flagged(np.isinf(divisor), MAY_BE_NAN)


@rule("reciprocal")
def _reciprocal(x: Bounded) -> Bounded:
    return _divide(1, x)


@rule("sqrt")
def _sqrt(x: Bounded) -> Bounded:
    value = np.sqrt(x.value)

    def gain() -> Any:
        """The slope is infinite at zero, but the root of the error is a bound everywhere."""
        error = absolute_error(x)
        return 1 / np.maximum(value + np.sqrt(np.maximum(x.value - error, 0)), np.sqrt(error))

    return step(value, 3 * value, (x, lambda: np.nan_to_num(gain(), posinf=0)))


@rule("power", "float_power")
def _power(left: Any, right: Any) -> Bounded:
    a, b = _pair(left, right)
    if not isinstance(right, Bounded) and not b.ndim:
        if abs(b.value) == 0.5:
            return _sqrt(a) if b.value > 0 else _reciprocal(_sqrt(a))
        if b.value in range(1, 9):
            return functools.reduce(multiply, [a] * int(b.value))
    value, base = a.value**b.value, np.abs(a.value)
    size, logarithm = np.abs(value), np.abs(np.log(np.where(base > 0, base, 1)))
    sources = (
        (a, lambda: np.abs(b.value) * (base + absolute_error(a)) ** (b.value - 1)),
        (b, lambda: size * logarithm),
    )
    return step(value, size * (4 + 4 * np.abs(b.value) * (1 + logarithm)), *sources)


@rule("exp")
def exp(x: Bounded) -> Bounded:
    value, error = np.exp(x.value), np.minimum(absolute_error(x), MOST_EXPONENT_ERROR)
    # A fast `exp` rounds x / ln 2, which costs as much as an error in the last place of x.
    result = step(value, value * (4 + np.abs(x.value)), (x, lambda: value * np.exp(error)))
    may_count = x.value + absolute_error(x) > LEAST_EXPONENT
    return result.flagged((error == MOST_EXPONENT_ERROR) & may_count, UNDEFINED)


@rule("exp2")
def _exp2(x: Bounded) -> Bounded:
    return exp(multiply(x, np.log(2)))


@rule("expit")
def sigmoid(x: Bounded) -> Bounded:
    """1 / (1 + exp(-x)), in a form that does not overflow."""
    small = np.exp(-np.abs(x.value))
    value, rest = (np.where(side, small, 1) / (1 + small) for side in (x.value < 0, x.value >= 0))
    own = value * (8 + 2 * np.abs(x.value) * rest)
    growth = np.minimum(absolute_error(x), MOST_EXPONENT_ERROR)
    return step(value, own, (x, lambda: np.minimum(value * rest * np.exp(growth), 0.25)))


@rule("logaddexp")
def _logaddexp(left: Any, right: Any) -> Bounded:
    a, b = _pair(left, right)
    value = np.logaddexp(a.value, b.value)
    gains = (lambda: np.exp(a.value - value)), (lambda: np.exp(b.value - value))
    distance = np.abs(a.value - b.value)
    own = np.log1p(np.exp(-distance)) * (8 + 2 * distance) + np.abs(value)
    return step(value, own, (a, gains[0]), (b, gains[1]))


def _special(name: str) -> Callable[[Doubles], Any]:
    def function(x: Doubles) -> Any:
        import scipy.special  # This takes a while, and few ops need it.

        return getattr(scipy.special, name)(x)

    return function


def _bell(x: Doubles) -> Any:
    return 2 / np.sqrt(np.pi) * np.exp(-x * x)


#: For each function: how to compute it, its slope, and its own error given x and the result's size.
#: The fast logarithms and sines, and `tanh` by way of `exp`, have an absolute error.
_SMOOTH: dict[str, tuple[Callable[..., Any], Callable[..., Any], Callable[..., Any]]] = {
    "log": (np.log, np.reciprocal, lambda x, y: 4 + 3 * y),
    "log2": (np.log2, lambda x: 1 / (np.log(2) * x), lambda x, y: 4 + 3 * y),
    "log10": (np.log10, lambda x: 1 / (np.log(10) * x), lambda x, y: 4 + 3 * y),
    "log1p": (np.log1p, lambda x: 1 / (1 + x), lambda x, y: 4 * y),
    "expm1": (np.expm1, np.exp, lambda x, y: y * (4 + np.maximum(x, 0))),
    "tanh": (np.tanh, lambda x: np.cosh(x) ** -2, lambda x, y: 2 + 4 * y),
    "sin": (np.sin, np.ones_like, lambda x, y: 4 + np.abs(x)),
    "cos": (np.cos, np.ones_like, lambda x, y: 4 + np.abs(x)),
    "arctan": (np.arctan, lambda x: 1 / (1 + x * x), lambda x, y: 5 * y),
    "erf": (_special("erf"), _bell, lambda x, y: 2 + 4 * y),
    "erfc": (_special("erfc"), _bell, lambda x, y: y * (8 + x * x)),
}


def _smooth(name: str, x: Bounded) -> Bounded:
    function, slope, own_error = _SMOOTH[name]
    value = function(x.value)
    return step(value, own_error(x.value, np.abs(value)), (x, lambda: np.abs(slope(x.value))))


def erf(x: Bounded) -> Bounded:
    return _smooth("erf", x)


def _staircase(function: np.ufunc, x: Bounded) -> Bounded:
    """The result is exact, unless the operand's error may carry it over a step."""
    value, error = function(x.value), absolute_error(x)
    jump = np.maximum(function(x.value + error) - value, value - function(x.value - error))
    return step(value, jump / F32.epsilon if np.any(jump) else None, (x, lambda: 0.0))


@rule("round", "around")
def _round(x: Bounded) -> Bounded:
    return _staircase(np.rint, x)


def _extreme(function: np.ufunc, left: Any, right: Any) -> Bounded:
    a, b = _pair(left, right)
    value, doubt = function(a.value, b.value), absolute_error(a) + absolute_error(b)
    may_win = [lambda x=x: 1.0 * (np.abs(x.value - value) <= doubt) for x in (a, b)]
    return step(value, None, (a, may_win[0]), (b, may_win[1]))


@rule("clip")
def _clip(x: Any, min: Any = None, max: Any = None) -> Any:
    x = x if min is None else np.maximum(x, min)
    return x if max is None else np.minimum(x, max)


def _comparison(function: np.ufunc, left: Any, right: Any) -> Bounded:
    """The result is 0 or 1. It has an error of 1 where float32 may decide the other way."""
    a, b = _pair(left, right)
    doubt = absolute_error(a) + absolute_error(b)
    is_open = (np.abs(a.value - b.value) <= doubt) & (doubt > 0)
    own = is_open / F32.epsilon if np.any(is_open) else None
    flags = either([a.errors.flags, b.errors.flags])
    errors = Errors(own, own if a.context.is_random else None, None, flags)
    result = Bounded(function(a.value, b.value), a.context, errors)
    return result.flagged(np.isnan(a.value) | np.isnan(b.value), UNDEFINED)


@rule("invert", "logical_not")
def _not(x: Bounded) -> Bounded:
    return Bounded(x.value == 0, x.context, x.errors)


def may_round(x: Bounded) -> Bounded:
    """Allow a kernel to round this intermediate to the key's dtype. The value stays exact."""
    dtype = x.context.dtype
    if dtype is F32:
        return x
    size = np.abs(x.value) + absolute_error(x)
    half_step = np.minimum(size, np.maximum(size, dtype.smallest_normal) * dtype.epsilon / 2)
    lost = (half_step if x.is_finite else np.nan_to_num(half_step, posinf=0)) / F32.epsilon
    worst, typical, variance, flags = x.errors
    if x.context.is_random:
        typical, variance = total([typical, 0.0]), total([variance, lost * lost])
    result = Bounded(x.value, x.context, Errors(total([worst, lost]), typical, variance, flags))
    return result.flagged((size > dtype.largest) & (size < np.inf), UNDEFINED)


def _register() -> None:
    for name in _SMOOTH:
        rule(name)(functools.partial(_smooth, name))
    for function in (np.floor, np.ceil, np.rint, np.trunc, np.sign):
        rule(function.__name__)(functools.partial(_staircase, function))
    rule("maximum", "bitwise_or", "logical_or")(functools.partial(_extreme, np.maximum))
    rule("minimum", "bitwise_and", "logical_and")(functools.partial(_extreme, np.minimum))
    for name in ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal"):
        rule(name)(functools.partial(_comparison, getattr(np, name)))


_register()
