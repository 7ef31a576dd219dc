"""Exponentials, logarithms, and the hyperbolic and error functions."""

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from math import inf, nan

import numpy as np

from ..floats import Doubles
from .kernel import Kernel, Kind, RealFunction, beside_operand, limits

APPROXIMATE = Kind.APPROXIMATE
# exp(2a) overflows; exp(a) turns subnormal, overflows, and rounds to zero.
_EXP_EDGES = (44.36142, 46.0, 87.33655, 88.72284, 103.97208)
_SQUARE_OVERFLOWS = (2.0**64,)
_POSITIVE = ((0.0, 4.0),)
_EXP_LIMITS = limits(0.0, 1.0, inf)
_LOG_LIMITS = limits(nan, -inf, inf)


def _crosses_one_at_zero(power: Doubles, a: Doubles) -> Doubles:
    return np.where(power == 1, np.sign(a), nan)


def _reached_at_infinity(a: Doubles) -> Doubles:
    return np.isinf(a) - 1.0


def _saturates_at_one(power: Doubles, a: Doubles) -> Doubles:
    return np.where(power == 1, _reached_at_infinity(a), nan)


def _tanh_side(power: Doubles, a: Doubles) -> Doubles:
    return np.where(power == 1, _reached_at_infinity(a), beside_operand(power, a, -1))


def _expm1_side(power: Doubles, a: Doubles) -> Doubles:
    saturated = (power == 1) & (a < 0)
    return np.where(saturated, _reached_at_infinity(a), beside_operand(power, a, np.sign(a)))


def _erfc_side(power: Doubles, a: Doubles) -> Doubles:
    return np.where(power == 2, _reached_at_infinity(a), -_crosses_one_at_zero(power, a))


def _is_logarithm(base: int) -> Callable[[Fraction, Fraction], bool]:
    return lambda boundary, a: boundary.denominator == 1 and base**boundary in (a, 1 / a)


def _from_scipy(name: str) -> Callable[[Doubles], Doubles]:
    def evaluate(a: Doubles) -> Doubles:
        from scipy import special

        result: Doubles = getattr(special, name)(a)
        return result

    return evaluate


KERNELS = (
    Kernel(
        "exp", 1, APPROXIMATE, "e^a", np.exp,
        RealFunction(lambda mp, a: mp.exp(a), _EXP_LIMITS, side=_crosses_one_at_zero),
        domain=((-104, 89),), landmarks=_EXP_EDGES,
    ),
    Kernel(
        "exp2", 1, APPROXIMATE, "2^a", np.exp2,
        RealFunction(
            lambda mp, a: mp.power(2, a),
            _EXP_LIMITS,
            lands_on=lambda boundary, a: a.denominator == 1,  # exp2(-150) is a tie.
            side=_crosses_one_at_zero,
        ),
        domain=((-151, 129),), landmarks=(126.0, 127.0, 128.0, 149.0, 150.0),
    ),
    Kernel(
        "exp10", 1, APPROXIMATE, "10^a", lambda a: np.power(10.0, a),
        RealFunction(lambda mp, a: mp.power(10, a), _EXP_LIMITS, side=_crosses_one_at_zero),
        domain=((-46, 39),), landmarks=(10.0, 37.92978, 38.53184, 45.1545),
    ),
    Kernel(
        "expm1", 1, APPROXIMATE, "e^a - 1", np.expm1,
        RealFunction(
            lambda mp, a: mp.expm1(a),
            limits(-1.0, "odd", inf),
            side=_expm1_side,
        ),
        domain=((-18, 18),), landmarks=(17.32868, *_EXP_EDGES),
    ),
    Kernel(
        "ln", 1, APPROXIMATE, "natural logarithm", np.log,
        RealFunction(lambda mp, a: mp.ln(a), _LOG_LIMITS),
        aliases=("log",), domain=_POSITIVE, landmarks=(0.70710678, 1.41421356, 2.71828183),
    ),
    Kernel(
        "log2", 1, APPROXIMATE, "logarithm to base 2", np.log2,
        RealFunction(lambda mp, a: mp.log(a, 2), _LOG_LIMITS, lands_on=_is_logarithm(2)),
        domain=_POSITIVE, landmarks=(0.70710678, 1.41421356),
    ),
    Kernel(
        "log10", 1, APPROXIMATE, "logarithm to base 10", np.log10,
        RealFunction(lambda mp, a: mp.log(a, 10), _LOG_LIMITS, lands_on=_is_logarithm(10)),
        domain=_POSITIVE, landmarks=(0.1, 10.0, 100.0, 1e4, 1e8, 1e10),
    ),
    Kernel(
        "log1p", 1, APPROXIMATE, "ln(1 + a)", np.log1p,
        RealFunction(
            lambda mp, a: mp.log1p(a),
            limits(nan, "odd", inf),
            side=lambda power, a: beside_operand(power, a, -np.sign(a)),
        ),
        domain=((-1, 3),),
    ),
    Kernel(
        "sinh", 1, APPROXIMATE, "hyperbolic sine", np.sinh,
        RealFunction(
            lambda mp, a: mp.sinh(a),
            limits(-inf, "odd", inf),
            side=partial(beside_operand, side=1),
        ),
        landmarks=(89.41599, *_EXP_EDGES),
    ),
    Kernel(
        "cosh", 1, APPROXIMATE, "hyperbolic cosine", np.cosh,
        RealFunction(
            lambda mp, a: mp.cosh(a),
            limits(inf, 1.0, inf),
            side=lambda power, a: _crosses_one_at_zero(power, np.abs(a)),
        ),
        landmarks=(89.41599, *_EXP_EDGES),
    ),
    Kernel(
        "tanh", 1, APPROXIMATE, "hyperbolic tangent", np.tanh,
        RealFunction(lambda mp, a: mp.tanh(a), limits(-1.0, "odd", 1.0), side=_tanh_side),
        landmarks=(9.010913, *_EXP_EDGES),
    ),
    Kernel(
        "asinh", 1, APPROXIMATE, "inverse hyperbolic sine", np.arcsinh,
        RealFunction(
            lambda mp, a: mp.asinh(a),
            limits(-inf, "odd", inf),
            side=partial(beside_operand, side=-1),
        ),
        aliases=("arcsinh",), landmarks=_SQUARE_OVERFLOWS,
    ),
    Kernel(
        "acosh", 1, APPROXIMATE, "inverse hyperbolic cosine", np.arccosh,
        RealFunction(lambda mp, a: mp.acosh(a), limits(nan, nan, inf)),
        aliases=("arccosh",), domain=((1, 8),), landmarks=_SQUARE_OVERFLOWS,
    ),
    Kernel(
        "atanh", 1, APPROXIMATE, "inverse hyperbolic tangent", np.arctanh,
        RealFunction(
            lambda mp, a: mp.atanh(a),
            limits(nan, "odd", nan),
            side=partial(beside_operand, side=1),
        ),
        aliases=("arctanh",), domain=((-1, 1),),
    ),
    Kernel(
        "erf", 1, APPROXIMATE, "error function", _from_scipy("erf"),
        RealFunction(lambda mp, a: mp.erf(a), limits(-1.0, "odd", 1.0), side=_saturates_at_one),
        domain=((-4, 4),), landmarks=(3.919206,),
    ),
    Kernel(
        "erfc", 1, APPROXIMATE, "1 - erf(a)", _from_scipy("erfc"),
        RealFunction(lambda mp, a: mp.erfc(a), limits(2.0, 1.0, 0.0), side=_erfc_side),
        domain=((-4, 10.25),), landmarks=(3.832507, 9.194549, 10.054195),
    ),
)  # fmt: skip
