"""The steps of a reference that only move or choose elements, and so move their errors too."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ....exceptions import InputError
from ....floats import F32
from .bounded import (
    MAY_BE_NAN,
    UNDEFINED,
    Bounded,
    Errors,
    constant,
    either,
    lifted,
    require_room,
    rule,
    total,
)

_MOVES = (
    "broadcast_to", "diagonal", "expand_dims", "flip", "moveaxis", "ravel", "repeat", "reshape",
    "roll", "squeeze", "swapaxes", "take", "take_along_axis", "tile", "transpose", "tril", "triu",
)  # fmt: skip


def _moved(function: Callable[..., Any], x: Bounded, *arguments: Any, **options: Any) -> Bounded:
    if not isinstance(x, Bounded):  # Then an index was computed from a float operand.
        raise InputError("a reference cannot use a float operand as an index: use np.where")
    value, *errors = (
        each if each is None else function(x.spread(each), *arguments, **options)
        for each in (x.value, *x.errors)
    )
    require_room(np.shape(value))  # type: ignore[arg-type]
    result = Bounded(value, x.context, Errors(*errors))
    result.is_view = np.may_share_memory(result.value, x.value)
    return result


@rule("copy")
def _copy(x: Bounded) -> Bounded:
    return _moved(np.array, x)


@rule("pad")
def _pad(x: Bounded, pad_width: Any, mode: str = "constant", constant_values: float = 0) -> Bounded:
    if mode in ("edge", "reflect", "symmetric", "wrap"):
        return _moved(np.pad, x, pad_width, mode)
    if mode != "constant":
        raise InputError(f"ulpmap has no error bound for padding with mode={mode!r}")
    is_inside = np.pad(np.ones(x.shape, bool), pad_width)
    return _where(is_inside, _moved(np.pad, x, pad_width), constant_values)


@rule("split", "array_split")
def _split(x: Bounded, indices_or_sections: Any, axis: int = 0) -> list[Bounded]:
    parts = np.array_split(np.arange(x.shape[axis]), indices_or_sections)
    return [_moved(np.take, x, part, axis) for part in parts]


def _joined(function: Callable[..., Any], arrays: Sequence[Any], axis: int = 0) -> Bounded:
    parts = lifted(*arrays)

    def join(errors: Sequence[Any]) -> Any:
        if all(each is None for each in errors):
            return None
        return function([x.spread(each) for x, each in zip(parts, errors, strict=True)], axis)

    errors = map(join, zip(*(part.errors for part in parts), strict=True))
    return Bounded(join([part.value for part in parts]), parts[0].context, Errors(*errors))


def _filled(value: float | None, x: Bounded, fill_value: float = 0, shape: Any = None) -> Bounded:
    filled = np.full(x.shape if shape is None else shape, fill_value if value is None else value)
    return constant(filled, x.context)


@rule("setitem")
def _set(x: Bounded, index: Any, values: Any) -> None:
    if x.is_view:
        raise InputError("a reference cannot assign to a slice of a slice: index the array once")
    source = lifted(x, values)[1]
    arrays: list[Any] = []
    for ours, theirs in zip((x.value, *x.errors), (source.value, *source.errors), strict=True):
        # Other results may share these arrays, so they are copied and never changed.
        if ours is not None or theirs is not None:
            kind = np.result_type(*(each for each in (ours, theirs) if each is not None))
            ours = x.spread(ours).astype(kind)
            ours[index] = 0 if theirs is None else theirs
        arrays.append(ours)
    x.value, x.errors = arrays[0], Errors(*arrays[1:])
    vars(x).pop("is_finite", None)


@rule("where")
def _where(condition: Any, chosen: Any, otherwise: Any) -> Bounded:
    is_plain = not isinstance(condition, Bounded)
    test, a, b = (
        [None, *lifted(chosen, otherwise)] if is_plain else lifted(condition, chosen, otherwise)
    )
    assert a is not None
    assert b is not None
    mask = np.asarray(condition if test is None else test.value, bool)
    require_room(np.broadcast_shapes(mask.shape, a.shape, b.shape))

    def choose(left: Any, right: Any) -> Any:
        if left is None and right is None:
            return None
        return np.where(mask, *(np.uint8(0) if each is None else each for each in (left, right)))

    worst, typical, variance, flags = map(choose, a.errors, b.errors)
    if test is not None:
        flags = either([flags, test.errors.flags])
        if test.errors.worst is not None:  # Where the test is open, either branch may be taken.
            is_open, gap = test.errors.worst > 0, np.abs(a.value - b.value) / F32.epsilon
            reach = np.where(is_open, total([gap, a.errors.worst, b.errors.worst]), 0)
            worst = total([worst, reach])
            typical = total([typical, reach]) if a.context.is_random else None
    result = Bounded(choose(a.value, b.value), a.context, Errors(worst, typical, variance, flags))
    if a.is_finite and b.is_finite:
        return result
    # A kernel that masks by adding or multiplying keeps an operand's NaN or infinity.
    a_is_lost, b_is_lost = (
        (np.isnan(x.value) | np.isposinf(x.value)) & (x.spread(x.errors.flags) & UNDEFINED == 0)
        for x in (a, b)
    )
    is_lost = np.where(mask, b_is_lost, a_is_lost) & ~np.isnan(result.value)
    return result.flagged(is_lost, MAY_BE_NAN)


def _register() -> None:
    for name in _MOVES:
        rule(name)(functools.partial(_moved, getattr(np, name)))
    rule("getitem")(functools.partial(_moved, operator.getitem))
    for function in (np.concatenate, np.stack):
        rule(function.__name__)(functools.partial(_joined, function))
    for name, value in (("zeros", 0), ("empty", 0), ("ones", 1), ("full", None)):
        rule(f"{name}_like")(functools.partial(_filled, value))
    for name in ("shape", "ndim", "size"):
        rule(name)(operator.attrgetter(name))


_register()
