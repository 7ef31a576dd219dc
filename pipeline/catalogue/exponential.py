"""Exponentials, logarithms, and the hyperbolic and error functions."""

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from math import inf, nan

import numpy as np

from ..floats import Doubles
from .expression import Expression
from .kernel import Code, Kernel, Kind, RealFunction, at_one, limits, side_of_operand

APPROXIMATE = Kind.APPROXIMATE
# Where exp(2a) overflows, and where exp(a) becomes subnormal, overflows and rounds to zero.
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
    return np.where(power == 1, _reached_at_infinity(a), side_of_operand(power, a, -1))


def _expm1_side(power: Doubles, a: Doubles) -> Doubles:
    saturated = (power == 1) & (a < 0)
    return np.where(saturated, _reached_at_infinity(a), side_of_operand(power, a, np.sign(a)))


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


def _lgamma(a: Doubles) -> Doubles:
    """SciPy gives -inf for -inf, where C prescribes inf."""
    return _from_scipy("gammaln")(np.where(np.isinf(a), np.abs(a), a))


KERNELS = (
    Kernel("exp", 1, APPROXIMATE, "e^a", np.exp,
           Code("exp(a)", opencl_native="native_exp(a)", cuda_native="__expf(a)",
                cuda_narrow="hexp(a)"),
           RealFunction(lambda mp, a: mp.exp(a), _EXP_LIMITS, side=_crosses_one_at_zero),
           domain=((-104, 89),), thresholds=_EXP_EDGES),
    Kernel("exp2", 1, APPROXIMATE, "2^a", np.exp2,
           Code("exp2(a)", opencl_native="native_exp2(a)", cuda_narrow="hexp2(a)"),
           RealFunction(lambda mp, a: mp.power(2, a), _EXP_LIMITS, side=_crosses_one_at_zero,
                        equals_boundary=lambda boundary, a: a.denominator == 1),  # 2^-150 is a tie.
           domain=((-151, 129),), thresholds=(126.0, 127.0, 128.0, 149.0, 150.0)),
    Kernel("exp10", 1, APPROXIMATE, "10^a", lambda a: np.power(10.0, a),
           Code("exp10(a)", wgsl=None, opencl_native="native_exp10(a)", cuda_native="__exp10f(a)",
                cuda_narrow="hexp10(a)"),
           RealFunction(lambda mp, a: mp.power(10, a), _EXP_LIMITS, side=_crosses_one_at_zero,
                        equals_boundary=lambda boundary, a: a.denominator == 1 and a > 0),
           domain=((-46, 39),), thresholds=(10.0, 37.92978, 38.53184, 45.1545)),
    Kernel("expm1", 1, APPROXIMATE, "e^a - 1", np.expm1,
           Code("expm1(a)", wgsl=None),
           RealFunction(lambda mp, a: mp.expm1(a), limits(-1.0, "odd", inf), side=_expm1_side),
           domain=((-18, 18),), thresholds=(17.32868, *_EXP_EDGES)),
    Kernel("ln", 1, APPROXIMATE, "natural logarithm", np.log,
           Code("log(a)", opencl_native="native_log(a)", cuda_native="__logf(a)",
                cuda_narrow="hlog(a)"),
           RealFunction(lambda mp, a: mp.ln(a), _LOG_LIMITS, prescribed_at=at_one),
           aliases=("log",), domain=_POSITIVE, thresholds=(0.70710678, 1.41421356, 2.71828183)),
    Kernel("log2", 1, APPROXIMATE, "logarithm to base 2", np.log2,
           Code("log2(a)", opencl_native="native_log2(a)", cuda_native="__log2f(a)",
                cuda_narrow="hlog2(a)"),
           RealFunction(lambda mp, a: mp.log(a, 2), _LOG_LIMITS,
                        equals_boundary=_is_logarithm(2), prescribed_at=at_one),
           domain=_POSITIVE, thresholds=(0.70710678, 1.41421356)),
    Kernel("log10", 1, APPROXIMATE, "logarithm to base 10", np.log10,
           Code("log10(a)", wgsl=None, opencl_native="native_log10(a)",
                     cuda_native="__log10f(a)", cuda_narrow="hlog10(a)"),
           RealFunction(lambda mp, a: mp.log(a, 10), _LOG_LIMITS,
                        equals_boundary=_is_logarithm(10), prescribed_at=at_one),
           domain=_POSITIVE, thresholds=(0.1, 10.0, 100.0, 1e4, 1e8, 1e10)),
    Kernel("log1p", 1, APPROXIMATE, "ln(1 + a)", np.log1p, Code("log1p(a)", wgsl=None),
           RealFunction(lambda mp, a: mp.log1p(a), limits(nan, "odd", inf),
                        side=lambda power, a: side_of_operand(power, a, -np.sign(a))),
           domain=((-1, 3),)),
    Kernel("sinh", 1, APPROXIMATE, "hyperbolic sine", np.sinh, Code("sinh(a)"),
           RealFunction(lambda mp, a: mp.sinh(a), limits(-inf, "odd", inf),
                        side=partial(side_of_operand, side=1)),
           thresholds=(89.41599, *_EXP_EDGES)),
    Kernel("cosh", 1, APPROXIMATE, "hyperbolic cosine", np.cosh,
           Code("cosh(a)"),
           RealFunction(lambda mp, a: mp.cosh(a), limits(inf, 1.0, inf),
                        side=lambda power, a: _crosses_one_at_zero(power, np.abs(a))),
           thresholds=(89.41599, *_EXP_EDGES)),
    Kernel("tanh", 1, APPROXIMATE, "hyperbolic tangent", np.tanh,
           Code("tanh(a)", cuda_native="__tanhf(a)", cuda_narrow="htanh(a)",
                cuda_narrow_native="htanh_approx(a)"),
           RealFunction(lambda mp, a: mp.tanh(a), limits(-1.0, "odd", 1.0), side=_tanh_side),
           thresholds=(9.010913, *_EXP_EDGES)),
    Kernel("asinh", 1, APPROXIMATE, "inverse hyperbolic sine", np.arcsinh, Code("asinh(a)"),
           RealFunction(lambda mp, a: mp.asinh(a), limits(-inf, "odd", inf),
                        side=partial(side_of_operand, side=-1)),
           aliases=("arcsinh",), thresholds=_SQUARE_OVERFLOWS),
    Kernel("acosh", 1, APPROXIMATE, "inverse hyperbolic cosine", np.arccosh, Code("acosh(a)"),
           RealFunction(lambda mp, a: mp.acosh(a), limits(nan, nan, inf), prescribed_at=at_one),
           aliases=("arccosh",), domain=((1, 8),), thresholds=_SQUARE_OVERFLOWS),
    Kernel("atanh", 1, APPROXIMATE, "inverse hyperbolic tangent", np.arctanh, Code("atanh(a)"),
           RealFunction(lambda mp, a: mp.atanh(a), limits(nan, "odd", nan),
                        side=partial(side_of_operand, side=1)),
           aliases=("arctanh",), domain=((-1, 1),)),
    Kernel("erf", 1, APPROXIMATE, "error function", _from_scipy("erf"),
           Code("erf(a)", wgsl=None),
           RealFunction(lambda mp, a: mp.erf(a), limits(-1.0, "odd", 1.0), side=_saturates_at_one),
           domain=((-4, 4),), thresholds=(3.919206,)),
    Kernel("erfc", 1, APPROXIMATE, "1 - erf(a)", _from_scipy("erfc"),
           Code("erfc(a)", wgsl=None),
           RealFunction(lambda mp, a: mp.erfc(a), limits(2.0, 1.0, 0.0), side=_erfc_side),
           domain=((-4, 10.25),), thresholds=(3.832507, 9.194549, 10.054195)),
    Kernel("lgamma", 1, APPROXIMATE, "ln|gamma(a)|", _lgamma, Code("lgamma(a)", wgsl=None),
           expression=Expression.of_function("lgamma"), aliases=("gammaln",), is_default=False,
           domain=((-12, 12),), thresholds=(2.4570248, 2.7476826, 2.0**23, 4.0850034e36)),
    Kernel("tgamma", 1, APPROXIMATE, "gamma function", _from_scipy("gamma"),
           Code("tgamma(a)", wgsl=None),
           expression=Expression.of_function("tgamma"), is_default=False,
           domain=((-43, 36),), thresholds=(2.0**-128, 35.0401, 42.0, 2.0**23)),
)  # fmt: skip
