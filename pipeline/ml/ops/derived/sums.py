"""The steps of a reference that combine many elements: sums, maxima, products and softmax.

The worst error of a sum holds for any order of summing. The typical errors are those of the ops
`matmul` and `softmax`, which docs/reference/ml.md gives.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ....exceptions import InputError
from ....floats import F32, Doubles
from ..op import FLUSH_ERROR
from .bounded import (
    MASKED,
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
from .elementwise import LEAST_EXPONENT, MOST_EXPONENT_ERROR, absolute_error

Axis = int | tuple[int, ...] | None
#: A product of two arrays that sums over some axes, such as `np.matmul`.
Product = Callable[[Any, Any], Any]

#: Stands for the distance to a masked score. `exp` gives 0 there, even in float64.
_FARTHEST_SCORE = 800


def _reduced(x: Bounded, value: Doubles, errors: Errors, add_up: Callable[[Any], Any]) -> Bounded:
    """Finish a reduction. `add_up` sums an array of the operand's shape over the same elements."""
    flags = x.errors.flags
    if flags is not None:
        bits = (UNDEFINED, MASKED, MAY_BE_NAN)
        flags = either((add_up(x.spread(flags) & bit > 0) > 0) * np.uint8(bit) for bit in bits)
    result = Bounded(value, x.context, errors._replace(flags=flags))
    if x.is_finite and result.is_finite:
        return result
    return settled(result, add_up(np.isnan(x.value)) > 0, add_up(np.isinf(x.value)) > 0)


def _summed(x: Bounded, add_up: Callable[[Any], Any], count: Any) -> Bounded:
    value, size = add_up(x.value), add_up(np.abs(x.value))
    worst, typical, variance = (e if e is None else add_up(x.spread(e)) for e in x.errors[:3])
    worst = total([worst, (count + 4) * size + count * FLUSH_ERROR])
    if x.context.is_random:
        root = np.sqrt(count)
        own = size * (1 + root / 32) + np.abs(value) * (2 + root / 2 + count / 512)
        typical = total([typical, own])
    if variance is not None:  # The terms may share one rounded factor, whose error does not cancel.
        variance = variance + np.square(add_up(np.copysign(np.sqrt(x.errors.variance), x.value)))
    return _reduced(x, value, Errors(worst, typical, variance), add_up)


def _count(x: Bounded, axis: Axis) -> int:
    return int(x.size if axis is None else np.prod(np.take(x.shape, axis)))


@rule("sum")
def _sum(x: Bounded, axis: Axis = None, *, keepdims: bool = False) -> Bounded:
    return _summed(x, functools.partial(np.sum, axis=axis, keepdims=keepdims), _count(x, axis))


@rule("cumsum")
def _cumsum(x: Bounded, axis: int | None = None) -> Bounded:
    add_up = functools.partial(np.cumsum, axis=axis)
    return _summed(x, add_up, add_up(x.spread(1.0)))


@rule("mean")
def _mean(x: Bounded, axis: Axis = None, *, keepdims: bool = False) -> Any:
    return _sum(x, axis, keepdims=keepdims) / _count(x, axis)


@rule("var")
def _variance(x: Bounded, axis: Axis = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    squares = np.square(x - _mean(x, axis, keepdims=True))
    return np.sum(squares, axis, keepdims=keepdims) / (_count(x, axis) - ddof)


@rule("std")
def _deviation(x: Bounded, axis: Axis = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    return np.sqrt(_variance(x, axis, ddof=ddof, keepdims=keepdims))


@rule("norm")
def _norm(x: Bounded, *, axis: Axis = None, keepdims: bool = False) -> Any:
    return np.sqrt(np.sum(np.square(x), axis, keepdims=keepdims))


@rule("max", "amax")
def _largest(x: Bounded, axis: Axis = None, *, keepdims: bool = False) -> Bounded:
    along: dict[str, Any] = {"axis": axis, "keepdims": keepdims}
    errors = (each if each is None else x.spread(each).max(**along) for each in x.errors[:3])
    return _reduced(x, x.value.max(**along), Errors(*errors), functools.partial(np.sum, **along))


@rule("min", "amin")
def _least(x: Bounded, axis: Axis = None, *, keepdims: bool = False) -> Any:
    return -_largest(-x, axis, keepdims=keepdims)


@rule("matmul")
def _matmul(left: Any, right: Any) -> Bounded:
    a, b = lifted(left, right)
    if min(a.ndim, b.ndim) < 2:
        return _product(np.matmul, a, b)
    require_room((*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1]))
    # Adding a zero causes no rounding, so only the terms that float32 can hold are counted.
    in_rows, in_columns = (
        np.count_nonzero(np.abs(x.value) >= F32.smallest_subnormal / 2, axis, keepdims=True)
        for x, axis in ((a, -1), (b, -2))
    )
    return _product(np.matmul, a, b, np.minimum(in_rows, in_columns))


@rule("dot")
def _dot(left: Any, right: Any) -> Bounded:
    return _product(np.dot, *lifted(left, right))


@rule("einsum")
def _einsum(subscripts: str, *operands: Any, optimize: Any = True) -> Bounded:
    if len(operands) != 2:
        raise InputError(
            f"expected np.einsum to have two operands, so that the order of its steps is known; "
            f"found {len(operands)}"
        )
    return _product(functools.partial(np.einsum, subscripts, optimize=True), *lifted(*operands))


def _product(times: Product, a: Bounded, b: Bounded, count: Any = None) -> Bounded:
    finite_a, finite_b = (
        x.value if x.is_finite else np.where(np.isfinite(x.value), x.value, 0) for x in (a, b)
    )
    size_a, size_b = np.abs(finite_a), np.abs(finite_b)
    value, size = times(finite_a, finite_b), times(size_a, size_b)
    if count is None:
        count = times(np.sign(size_a), np.sign(size_b))

    def carried(of_a: Any, of_b: Any, gain_a: Any, gain_b: Any) -> Any:
        from_a = None if of_a is None else times(a.spread(of_a), gain_b)
        return total([from_a, None if of_b is None else times(gain_a, b.spread(of_b))])

    worst = carried(a.errors.worst, b.errors.worst, size_a, size_b + absolute_error(b))
    errors = Errors(total([worst, (count + 2) * size + count * FLUSH_ERROR]))
    if a.context.is_random:
        typical = carried(a.errors.typical, b.errors.typical, size_a, size_b)
        root = np.sqrt(count)
        own = size * (1 + root / 32) + np.abs(value) * (root / 2 + count / 512)
        errors = errors._replace(typical=total([typical, own]))
        if a.errors.variance is not None or b.errors.variance is not None:
            variance = carried(a.errors.variance, b.errors.variance, size_a**2, size_b**2)
            errors = errors._replace(variance=variance)

    def meet(in_a: Any, in_b: Any) -> Any:
        """For each output, whether one of its terms is in both masks."""
        return times(a.spread(in_a).astype(np.float32), b.spread(in_b).astype(np.float32)) > 0

    result = Bounded(value, a.context, errors)
    for bit in (UNDEFINED, MASKED, MAY_BE_NAN):
        if a.errors.flags is not None:
            result = result.flagged(meet(a.errors.flags & bit, True), bit)
        if b.errors.flags is not None:
            result = result.flagged(meet(True, b.errors.flags & bit), bit)
    if not result.is_finite:
        result = result.flagged(~np.isfinite(value), UNDEFINED)
    return result if a.is_finite and b.is_finite else _with_specials(result, a.value, b.value, meet)


def _with_specials(finite: Bounded, a: Doubles, b: Doubles, meet: Product) -> Bounded:
    """Add the terms that are not finite. A kernel may skip those whose other factor is zero."""

    def has_infinity(sign: int) -> Any:
        by_a = meet(a == np.inf, sign * b > 0) | meet(a == -np.inf, sign * b < 0)
        return by_a | meet(sign * a > 0, b == np.inf) | meet(sign * a < 0, b == -np.inf)

    def counts(x: Doubles) -> Any:
        return ~(np.abs(x) < F32.smallest_normal)

    has_nan = meet(np.isnan(a), counts(b)) | meet(counts(a), np.isnan(b))
    is_touched = meet(~np.isfinite(a), True) | meet(True, ~np.isfinite(b))
    may_skip = meet(~np.isfinite(a), ~counts(b)) | meet(~counts(a), ~np.isfinite(b))
    infinities = np.where(has_infinity(1), np.inf, 0) - np.where(has_infinity(-1), np.inf, 0)
    value = np.where(has_nan, np.nan, finite.value + infinities)
    result = Bounded(value, finite.context, finite.errors)
    is_open = ~has_nan & (np.isnan(infinities) | (may_skip & (infinities != 0)))
    return result.flagged(is_open, UNDEFINED).flagged(is_touched & ~has_nan, MAY_BE_NAN)


def softmax(x: Bounded, axis: int = -1) -> Bounded:
    """exp(x) over its sum along an axis. A line that is all -inf gives zeros, or NaN."""
    add_up = functools.partial(np.sum, axis=axis, keepdims=True)
    count, top = x.shape[axis], x.value.max(axis, keepdims=True)
    is_masked = np.isneginf(top)
    distance = np.minimum(np.where(is_masked, 0, top) - x.value, _FARTHEST_SCORE)
    y = np.exp(-distance)
    y /= add_up(y) + is_masked
    worst, typical, variance, _ = x.errors
    is_meaningless = np.False_
    if worst is not None:
        # An error of d in the scores changes a probability by a factor of at most exp(2 d).
        error = absolute_error(x)
        if (most := np.max(error)) > 2.0**-4:
            may_count = error - distance > LEAST_EXPONENT
            most = np.where(may_count, error, 0).max(axis, keepdims=True)
            is_meaningless = most > MOST_EXPONENT_ERROR
        growth = np.exp(2 * np.minimum(most, MOST_EXPONENT_ERROR))
        worst = (worst + add_up(y * worst)) * growth
    errors = Errors(y * total([worst, 2 * distance + (count + 8)]) + FLUSH_ERROR)
    if x.context.is_random:
        carried = typical if typical is None else typical + add_up(y * typical)
        own = distance + (4 + np.sqrt(count) / 2 + count / 512)
        errors = errors._replace(typical=y * total([carried, own]))
    if variance is not None:
        errors = errors._replace(variance=y * y * (variance + add_up(y * y * variance)))
    if x.errors.flags is not None:
        flags = np.bitwise_or.reduce(x.spread(x.errors.flags), axis, keepdims=True)
        errors = errors._replace(flags=flags)
    result = Bounded(y, x.context, errors)
    if not np.isfinite(top[~is_masked]).all():
        result = settled(result, np.isnan(top), np.isinf(top))
    return result.flagged(is_masked, MASKED).flagged(is_meaningless, UNDEFINED)
