"""Circular functions and their inverses."""

import math
from functools import partial
from math import inf, nan, pi

import numpy as np

from ..floats import Doubles
from .kernel import Kernel, Kind, RealFunction, beside_operand, limits

APPROXIMATE = Kind.APPROXIMATE
_TURNS = ((-2 * pi, 2 * pi),)
_UNIT = ((-1.0, 1.0),)
# Where argument reductions commonly change method, and the float nearest a multiple of pi/2.
_REDUCTIONS = (pi / 4, 2.0**12, 105615.0, 2.0**23, float.fromhex("0x1.f37c8ap+95"))
_HALF_TURNS = (0.25, 0.75, 2.0**21 + 0.25, 2.0**22 + 0.5, 2.0**23, 2.0**24)


def _half_turns(a: Doubles) -> Doubles:
    """|a| reduced, exactly, to [-1, 1]."""
    reduced: Doubles = np.abs(a) - 2 * np.rint(np.abs(a) / 2)
    return reduced


def _sinpi(a: Doubles) -> Doubles:
    reduced = _half_turns(a)
    folded = np.copysign(np.minimum(np.abs(reduced), 1 - np.abs(reduced)), reduced)
    # Adding 0 makes each zero positive, so that at a whole number the result has a's sign.
    result: Doubles = (np.sin(pi * folded) + 0.0) * np.copysign(1.0, a)
    return result


def _cospi(a: Doubles) -> Doubles:
    result: Doubles = np.sin(pi * (0.5 - np.abs(_half_turns(a))))
    return result


def _below_one_unless(exact: np.typing.NDArray[np.bool_], power: Doubles) -> Doubles:
    """The side for a function bounded by 1, which it reaches only where `exact`."""
    return np.where(power == 1, exact - 1.0, nan)


def _atan2_special(y: float, x: float) -> float:
    if math.isnan(x) or math.isnan(y):
        return nan
    leftward = math.copysign(1, x) < 0
    if math.isinf(x) and math.isinf(y):
        return math.copysign(3 * pi / 4 if leftward else pi / 4, y)
    if y == 0 or math.isinf(x):
        return math.copysign(pi if leftward else 0.0, y)
    return math.copysign(pi / 2, y)


KERNELS = (
    Kernel(
        "sin", 1, APPROXIMATE, "sine", np.sin,
        RealFunction(
            lambda mp, a: mp.sin(a),
            limits(nan, "odd", nan),
            side=lambda power, a: np.where(power == 1, -1.0, beside_operand(power, a, -1)),
        ),
        domain=_TURNS, landmarks=_REDUCTIONS,
    ),
    Kernel(
        "cos", 1, APPROXIMATE, "cosine", np.cos,
        RealFunction(
            lambda mp, a: mp.cos(a),
            limits(nan, 1.0, nan),
            side=lambda power, a: _below_one_unless(a == 0, power),
        ),
        domain=_TURNS, landmarks=_REDUCTIONS,
    ),
    Kernel(
        "tan", 1, APPROXIMATE, "tangent", np.tan,
        RealFunction(
            lambda mp, a: mp.tan(a),
            limits(nan, "odd", nan),
            side=partial(beside_operand, side=1),
        ),
        domain=_TURNS, landmarks=_REDUCTIONS,
    ),
    Kernel(
        "asin", 1, APPROXIMATE, "inverse sine", np.arcsin,
        RealFunction(
            lambda mp, a: mp.asin(a),
            limits(nan, "odd", nan),
            side=partial(beside_operand, side=1),
        ),
        aliases=("arcsin",), domain=_UNIT,
    ),
    Kernel(
        "acos", 1, APPROXIMATE, "inverse cosine", np.arccos,
        RealFunction(lambda mp, a: mp.acos(a), limits(nan, pi / 2, nan)),
        aliases=("arccos",), domain=_UNIT,
    ),
    Kernel(
        "atan", 1, APPROXIMATE, "inverse tangent", np.arctan,
        RealFunction(
            lambda mp, a: mp.atan(a),
            limits(-pi / 2, "odd", pi / 2),
            side=partial(beside_operand, side=-1),
        ),
        aliases=("arctan",),
    ),
    Kernel(
        "atan2", 2, APPROXIMATE, "the angle of the point (b, a)", np.arctan2,
        RealFunction(lambda mp, a, b: mp.atan2(a, b), _atan2_special),
        aliases=("arctan2",),
    ),
    Kernel(
        "sinpi", 1, APPROXIMATE, "sin(pi a)", _sinpi,
        RealFunction(
            lambda mp, a: math.copysign(0.0, a) if a.is_integer() else mp.sinpi(a),
            limits(nan, "odd", nan),
            side=lambda power, a: _below_one_unless(np.abs(_half_turns(a)) == 0.5, power),
        ),
        domain=((-2, 2),), landmarks=_HALF_TURNS,
    ),
    Kernel(
        "cospi", 1, APPROXIMATE, "cos(pi a)", _cospi,
        RealFunction(
            lambda mp, a: mp.cospi(a),
            limits(nan, 1.0, nan),
            side=lambda power, a: _below_one_unless(a == np.rint(a), power),
        ),
        domain=((-2, 2),), landmarks=_HALF_TURNS,
    ),
    Kernel(
        "tanpi", 1, APPROXIMATE, "tan(pi a)", lambda a: _sinpi(a) / _cospi(a),
        RealFunction(
            lambda mp, a: (
                math.copysign(0.0, a) * float(mp.cospi(a)) if a.is_integer()
                else float(mp.sinpi(a)) * inf if (2 * a).is_integer()
                else mp.sinpi(a) / mp.cospi(a)
            ),
            limits(nan, "odd", nan),
            side=lambda power, a: np.where(4 * a == np.rint(4 * a), 0.0, nan),
        ),
        domain=((-2, 2),), landmarks=_HALF_TURNS,
    ),
)  # fmt: skip
