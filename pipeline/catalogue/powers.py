"""Powers and roots: the real functions that have many exact results, and exact ties."""

import math
from fractions import Fraction
from math import inf, nan
from typing import Any

import numpy as np

from ..floats import Doubles
from .kernel import Code, Kernel, Kind, RealFunction, at_one, limits

APPROXIMATE = Kind.APPROXIMATE


def _pow(a: Doubles, b: Doubles) -> Doubles:
    # The sign is set here, because NumPy turns a single exponent of 0.5 into a square root, which
    # differs from pow at -0 and -inf.
    magnitude = np.power(np.abs(a), b)
    signed = np.where(np.signbit(a) & (np.abs(np.fmod(b, 2)) == 1), -magnitude, magnitude)
    no_real_root = (a < 0) & np.isfinite(a) & (b != np.rint(b))
    return np.where(no_real_root, nan, signed)


def _pow_precise(mp: Any, a: float, b: float) -> Any:
    if a < 0 and not b.is_integer():
        return nan
    return mp.exp(b * mp.ln(abs(a))) * (-1 if a < 0 and b % 2 else 1)


def _pow_special(a: float, b: float) -> float:
    if b == 0 or a == 1 or (a == -1 and math.isinf(b)):
        return 1.0
    if math.isnan(a) or math.isnan(b):
        return nan
    magnitude = inf if (abs(a) > 1) == (b > 0) else 0.0
    return math.copysign(magnitude, a) if b % 2 == 1 else magnitude


def _pow_equals_boundary(boundary: Fraction, a: Fraction, b: Fraction) -> bool:
    # With b = p/q, the q-th root of |a| must be rational. Unless it is 1, that needs q <= 128,
    # and its p-th power is a boundary only for |p| <= 150.
    if b.denominator > 128 or abs(b.numerator) > 150:
        return abs(a) == 1
    return boundary**b.denominator == abs(a) ** b.numerator


def _pow_side(power: Doubles, a: Doubles, b: Doubles) -> Doubles:
    return np.where(power == 1, np.nan_to_num(np.sign(np.abs(a) - 1) * np.sign(b)), nan)


def _hypot(a: Doubles, b: Doubles) -> Doubles:
    return np.where(np.isinf(a) | np.isinf(b), inf, np.sqrt(a * a + b * b))


def _hypot_side(power: Doubles, a: Doubles, b: Doubles) -> Doubles:
    legs = np.abs([a, b])
    return np.where(legs.max(axis=0) == power, np.sign(legs.min(axis=0)), nan)


KERNELS = (
    Kernel("rsq", 1, APPROXIMATE, "1 / sqrt(a); -0 gives -inf", lambda a: 1 / np.sqrt(a),
           Code("rsqrt(a)", wgsl="inverseSqrt(a)", opencl_native="native_rsqrt(a)",
                cuda_narrow="hrsqrt(a)"),
           RealFunction(lambda mp, a: 1 / mp.sqrt(a),
                        lambda a: math.copysign(inf, a) if a == 0 else 0.0 if a == inf else nan,
                        equals_boundary=lambda boundary, a: boundary**2 * a == 1),
           aliases=("rsqrt", "inversesqrt"), domain=((0, 16),)),
    Kernel("cbrt", 1, APPROXIMATE, "cube root", np.cbrt, Code("cbrt(a)", wgsl=None),
           RealFunction(lambda mp, a: mp.sign(a) * mp.cbrt(abs(a)), limits(-inf, "odd", inf),
                        equals_boundary=lambda boundary, a: boundary**3 == abs(a)),
           thresholds=(27.0, 125.0)),
    Kernel("hypot", 2, APPROXIMATE, "sqrt(a^2 + b^2)", _hypot,
           Code("hypot(a, b)", wgsl=None, numpy=np.hypot,
                float64="isinf(a) || isinf(b) ? (doubleN)INFINITY : sqrt(a * a + b * b)",
                float64_side="fmax(fabs(a), fabs(b)) == power ? fabs(sign(a * b)) : UNKNOWN"),
           RealFunction(lambda mp, a, b: mp.hypot(a, b),
                        lambda a, b: inf if inf in (abs(a), abs(b)) else abs(a) + abs(b),
                        equals_boundary=lambda boundary, a, b: boundary**2 == a**2 + b**2,
                        side=_hypot_side),
           thresholds=(2.0**-75, 2.0**64)),
    Kernel("powf", 2, APPROXIMATE, "a^b", _pow,
           Code("pow(a, b)", opencl_native="// Defined for a >= 0 only.\nnative_powr(a, b)",
                cuda_native="__powf(a, b)", numpy=np.power,
                float64_side="power == 1.0 ? sign(fabs(a) - 1.0) * sign(b) : UNKNOWN"),
           RealFunction(_pow_precise, _pow_special, equals_boundary=_pow_equals_boundary,
                        side=_pow_side, prescribed_at=at_one),
           aliases=("pow", "power"), domain=((0, 8), (-32, 32)), thresholds=(128.0, 150.0, 4097.0)),
)  # fmt: skip
