"""Circular functions and their inverses."""

import math
from functools import partial
from math import inf, nan, pi
from typing import Any

import numpy as np

from ..floats import Doubles, Mask
from .kernel import (
    Code,
    Kernel,
    Kind,
    RealFunction,
    at_one,
    limits,
    repeats_in_binades,
    side_of_operand,
)

APPROXIMATE = Kind.APPROXIMATE
_UNIT = ((-1.0, 1.0),)
# Where argument reductions commonly change method, and the float nearest a multiple of pi/2.
_REDUCTIONS = (pi / 4, 2.0**12, 105615.0, 2.0**23, float.fromhex("0x1.f37c8ap+95"))
_HALF_TURNS = (0.25, 0.75, 2.0**21 + 0.25, 2.0**22 + 0.5, 2.0**23, 2.0**24)
_ODD = limits(nan, "odd", nan)
_EVEN = limits(nan, 1.0, nan)

_of_radians = partial(Kernel, domain=((-2 * pi, 2 * pi),), thresholds=_REDUCTIONS)
# From 2^8 up, a slice holds a whole number of periods. From 2^24 up, every operand is even.
_of_half_turns = partial(
    Kernel, domain=((-2, 2),), thresholds=_HALF_TURNS, repeats=repeats_in_binades(8, 24)
)
_half_turns_code = partial(Code, wgsl=None, numpy_in_float64=True)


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


def _tanpi_precise(mp: Any, a: float) -> Any:
    if a.is_integer():
        return math.copysign(0.0, a) * float(mp.cospi(a))
    return float(mp.sinpi(a)) * inf if (2 * a).is_integer() else mp.sinpi(a) / mp.cospi(a)


def _below_one_unless(exact: Mask, power: Doubles) -> Doubles:
    """`RealFunction.side` for a function whose magnitude is 1 where `exact`, and else below 1."""
    return np.where(power == 1, exact - 1.0, nan)


def _sin_side(power: Doubles, a: Doubles) -> Doubles:
    return np.where(power == 1, -1.0, side_of_operand(power, a, -1))


def _atan2_side(power: Doubles, y: Doubles, x: Doubles) -> Doubles:
    return np.where(np.abs(y) == power * x, -1.0, nan)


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
    _of_radians("sin", 1, APPROXIMATE, "sine", np.sin,
        Code("sin(a)", opencl_native="native_sin(a)", cuda_native="__sinf(a)",
             cuda_narrow="hsin(a)"),
        RealFunction(lambda mp, a: mp.sin(a), _ODD, side=_sin_side)),
    _of_radians("cos", 1, APPROXIMATE, "cosine", np.cos,
        Code("cos(a)", opencl_native="native_cos(a)", cuda_native="__cosf(a)",
             cuda_narrow="hcos(a)"),
        RealFunction(lambda mp, a: mp.cos(a), _EVEN,
                     side=lambda power, a: _below_one_unless(a == 0, power))),
    _of_radians("tan", 1, APPROXIMATE, "tangent", np.tan,
        Code("tan(a)", opencl_native="native_tan(a)", cuda_native="__tanf(a)"),
        RealFunction(lambda mp, a: mp.tan(a), _ODD, side=partial(side_of_operand, side=1))),
    Kernel("asin", 1, APPROXIMATE, "inverse sine", np.arcsin, Code("asin(a)"),
           RealFunction(lambda mp, a: mp.asin(a), _ODD, side=partial(side_of_operand, side=1)),
           aliases=("arcsin",), domain=_UNIT),
    Kernel("acos", 1, APPROXIMATE, "inverse cosine", np.arccos, Code("acos(a)"),
           RealFunction(lambda mp, a: mp.acos(a), limits(nan, pi / 2, nan), prescribed_at=at_one),
           aliases=("arccos",), domain=_UNIT),
    Kernel("atan", 1, APPROXIMATE, "inverse tangent", np.arctan, Code("atan(a)"),
           RealFunction(lambda mp, a: mp.atan(a), limits(-pi / 2, "odd", pi / 2),
                        side=partial(side_of_operand, side=-1)),
           aliases=("arctan",)),
    Kernel("atan2", 2, APPROXIMATE, "the angle of the point (b, a)", np.arctan2,
           Code("atan2(a, b)"),
           RealFunction(lambda mp, a, b: mp.atan2(a, b), _atan2_special, side=_atan2_side),
           aliases=("arctan2",)),
    _of_half_turns("sinpi", 1, APPROXIMATE, "sin(pi a)", _sinpi,
        _half_turns_code("sinpi(a)"),
        RealFunction(lambda mp, a: math.copysign(0.0, a) if a.is_integer() else mp.sinpi(a), _ODD,
                     side=lambda power, a: _below_one_unless(np.abs(_half_turns(a)) == 0.5, power),
                     prescribed_at=lambda a: np.fmod(a, 1) == 0)),
    _of_half_turns("cospi", 1, APPROXIMATE, "cos(pi a)", _cospi,
        _half_turns_code("cospi(a)"),
        RealFunction(lambda mp, a: mp.cospi(a), _EVEN,
                     side=lambda power, a: _below_one_unless(a == np.rint(a), power),
                     prescribed_at=lambda a: np.fmod(np.abs(a), 1) == 0.5)),
    _of_half_turns("tanpi", 1, APPROXIMATE, "tan(pi a)", lambda a: _sinpi(a) / _cospi(a),
        _half_turns_code("tanpi(a)", cuda=None),
        RealFunction(_tanpi_precise, _ODD,
                     side=lambda power, a: np.where(4 * a == np.rint(4 * a), 0.0, nan),
                     prescribed_at=lambda a: np.fmod(a, 0.5) == 0)),
)  # fmt: skip
