"""Arithmetic, rounding and selection: kernels for which float64 is enough.

A product of two float32s is exact in float64. A quotient or square root of float32s that is not
on a boundary stays at least 2^-51 away from it (relatively), so rounding it to float64 cannot
reach one. Sums can, so they are rounded to odd.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ..floats import F32, Bits, Doubles
from .kernel import Code, Kernel, Kind, repeats_in_binades

EXACT, APPROXIMATE = Kind.EXACT, Kind.APPROXIMATE
# The magnitudes from which the gap between floats is 0.5, 1 and 2.
_WHOLE = (2.0**22, 2.0**23, 2.0**24)


def sum_to_odd(a: Doubles, b: Doubles) -> Doubles:
    """a + b, with the last bit set if inexact. Boundaries are even, so none is hit by accident."""
    total = a + b
    b_taken = total - a
    lost = (a - (total - b_taken)) + (b - b_taken)  # Knuth's two-sum: exactly a + b - total.
    nudge = np.isfinite(total) & (lost != 0) & (total.view(np.uint64) & 1 == 0)
    return np.where(nudge, np.nextafter(total, np.copysign(np.inf, lost)), total)


def _round_away(a: Doubles) -> Doubles:
    whole = np.trunc(a)
    return np.where(np.abs(a - whole) >= 0.5, whole + np.sign(a), whole)


def _min(a: Doubles, b: Doubles) -> Doubles:
    return np.where(b < a, b, a)


def _fmin(a: Doubles, b: Doubles) -> Doubles:
    return np.where(np.isnan(a) | (b < a) | ((b == a) & np.signbit(b)), b, a)


def _relaxed(kernel: Kernel, name: str, code: Code) -> Kernel:
    definition = f"{kernel.definition}, by the device's fast form"
    return replace(
        kernel, name=name, kind=APPROXIMATE, definition=definition, code=code, aliases=(),
        has_narrow_forms=False,
    )  # fmt: skip


def _ldexp(a: Doubles, n: Doubles) -> Doubles:
    """Scaling by 2^400 takes every float32 out of range, and no float32 out of float64's."""
    scaled: Doubles = np.ldexp(a, np.clip(n, -400, 400).astype(np.int32))
    return scaled


def _mantissa_repeats(firsts: Bits) -> NDArray[np.int64]:
    """A normal operand keeps its fraction. Subnormals with the same leading bit shift alike."""
    size = (firsts & F32.magnitude_mask).astype(np.int64)
    leading_bit: NDArray[np.int64] = 1 << np.frexp(size)[1].astype(np.int64) >> 1
    return np.minimum(leading_bit, F32.smallest_normal_bits)


def _fract_repeats(firsts: Bits) -> NDArray[np.int64]:
    """From 2^8 up, the fraction has at most 15 bits. Between -1 and 0, 1 + a loses low bits of a.

    Down to -2^-16 it loses at most 15 of them, and the result stays in one binade.
    """
    is_rounded = (firsts >= F32.cast(-(2.0**-16))) & (firsts < F32.cast(-0.5))
    own_binade = firsts & (F32.sign | F32.infinity)
    return np.where(is_rounded, own_binade, repeats_in_binades(8, 23)(firsts))


# From 2^8 up, a slice holds a whole number of pairs of integers.
_rounding = partial(Kernel, thresholds=_WHOLE, is_staircase=True, repeats=repeats_in_binades(8, 23))

_DIV = Kernel(
    "divf", 2, EXACT, "a / b", np.divide,
    Code("a / b", opencl_native="native_divide(a, b)", cuda_native="__fdividef(a, b)",
         cuda_narrow="__hdiv(a, b)"),
    unrounded=lambda mp, a, b: a / b, aliases=("div", "divide", "true_divide"),
)  # fmt: skip
_RCP = Kernel(
    "rcp", 1, APPROXIMATE, "1 / a", np.reciprocal,
    Code("1.0f / a", wgsl="1.0 / a", opencl_native="native_recip(a)", cuda_narrow="hrcp(a)"),
    unrounded=lambda mp, a: 1 / a, aliases=("recip", "reciprocal"), formula="1 / x",
    thresholds=(2.0**-128, 2.0**126),
)  # fmt: skip
_SQRT = Kernel(
    "sqrt", 1, APPROXIMATE, "square root", np.sqrt,
    Code("sqrt(a)", opencl_native="native_sqrt(a)", cuda_narrow="hsqrt(a)"),
    unrounded=lambda mp, a: mp.sqrt(a), domain=((0, 16),), formula="sqrt(x)",
)  # fmt: skip

KERNELS = (
    Kernel("double", 1, EXACT, "a * 2", lambda a: a * 2,
           Code("a * 2.0f", wgsl="a * 2.0", cuda_narrow="__hmul(a, Narrow(2.0f))"),
           thresholds=(2.0**127,), formula="x * 2"),
    Kernel("ftz", 1, EXACT, "a * 0.5, which shows flushing", lambda a: a / 2,
           Code("a * 0.5f", wgsl="a * 0.5", cuda_narrow="__hmul(a, Narrow(0.5f))"),
           formula="x / 2"),
    Kernel("add", 2, EXACT, "a + b", sum_to_odd,
           Code("a + b", float64="sum_to_odd(a, b)", numpy=np.add, cuda_narrow="__hadd(a, b)"),
           unrounded=lambda mp, a, b: a + b),
    Kernel("sub", 2, EXACT, "a - b", lambda a, b: sum_to_odd(a, -b),
           Code("a - b", float64="sum_to_odd(a, -b)", numpy=np.subtract,
                cuda_narrow="__hsub(a, b)"),
           unrounded=lambda mp, a, b: a - b, aliases=("subtract",)),
    Kernel("mul", 2, EXACT, "a * b", np.multiply, Code("a * b", cuda_narrow="__hmul(a, b)"),
           aliases=("multiply",)),
    _DIV,
    Kernel("fmaf", 3, EXACT, "a * b + c, rounded once", lambda a, b, c: sum_to_odd(a * b, c),
           Code("fma(a, b, c)", float64="sum_to_odd(a * b, c)", numpy_in_float64=True,
                cuda_narrow="__hfma(a, b, c)"),
           unrounded=lambda mp, a, b, c: a * b + c, aliases=("fma",)),
    Kernel("fmod", 2, EXACT, "remainder of a / b, with the sign of a", np.fmod,
           Code("fmod(a, b)", wgsl="// WGSL allows a - b * trunc(a / b) with each step rounded, "
                                   "where C's fmod is exact.\na % b", float64="search/fmod.cl")),
    _RCP,
    _SQRT,
    _relaxed(_RCP, "rcprelaxed",
             Code("native_recip(a)", cuda="__fdividef(1.0f, a)", wgsl=None)),
    _relaxed(_SQRT, "sqrtrelaxed",
             Code("native_sqrt(a)", wgsl=None,
                  cuda="// What --prec-sqrt=false makes of sqrtf. It has no intrinsic.\n"
                       'float root;\nasm("sqrt.approx.f32 %0, %1;" : "=f"(root) : "f"(a));\nroot')),
    _relaxed(_DIV, "divrelaxed",
             Code("native_divide(a, b)", cuda="__fdividef(a, b)", wgsl=None, float64="a / b")),
    Kernel("absf", 1, EXACT, "absolute value", np.abs,
           Code("fabs(a)", wgsl="abs(a)", cuda_narrow="__habs(a)"),
           aliases=("abs", "fabs", "absolute"), formula="abs(x)"),
    _rounding("floor", 1, EXACT, "round down", np.floor,
              Code("floor(a)", cuda_narrow="hfloor(a)")),
    _rounding("ceil", 1, EXACT, "round up", np.ceil, Code("ceil(a)", cuda_narrow="hceil(a)")),
    _rounding("trunc", 1, EXACT, "round toward zero", np.trunc,
              Code("trunc(a)", cuda_narrow="htrunc(a)"), aliases=("fix",)),
    _rounding("roundeven", 1, EXACT, "round to nearest, ties to even", np.rint,
              Code("rint(a)", wgsl="round(a)", cuda_narrow="hrint(a)"),
              aliases=("rint", "nearbyint")),
    _rounding("round", 1, EXACT, "GLSL's round: the reference sends ties to even", np.rint,
              Code("// OpenCL's round() is the catalogue's roundaway.\nrint(a)", wgsl="round(a)",
                   cuda="// CUDA's roundf is the catalogue's roundaway.\nrintf(a)",
                   cuda_narrow="hrint(a)")),
    _rounding("roundaway", 1, EXACT, "C's round: ties away from zero", _round_away,
              Code("round(a)", wgsl=None)),
    Kernel("fract", 1, EXACT, "a - floor(a), rounded once; a tiny negative gives 1",
           lambda a: sum_to_odd(a, -np.floor(a)),
           Code("// Not the builtin, which is capped below 1.\na - floor(a)", wgsl="fract(a)",
                numpy=lambda a: a - np.floor(a), cuda_narrow="__hsub(a, hfloor(a))"),
           unrounded=lambda mp, a: a - mp.floor(a), thresholds=(2.0**-25, *_WHOLE),
           formula="x - floor(x)", repeats=_fract_repeats),
    Kernel("signf", 1, EXACT, "1 if a > 0, -1 if a < 0, else +0",
           lambda a: (a > 0).astype(np.float64) - (a < 0),
           Code("// Not the builtin, which keeps the sign of a zero.\n"
                "a > 0.0f ? (floatN)1.0f : a < 0.0f ? (floatN)-1.0f : (floatN)0.0f",
                cuda="a > 0.0f ? 1.0f : a < 0.0f ? -1.0f : 0.0f", wgsl="sign(a)",
                cuda_narrow="Narrow zero(0.0f);\nNarrow((a > zero) - (a < zero))"),
           aliases=("sign",), is_staircase=True),
    Kernel("minf", 2, EXACT, "b < a ? b : a", _min,
           Code("b < a ? b : a", wgsl="// WGSL defines the builtin as the catalogue does: "
                                      "b if b < a, else a.\nmin(a, b)",
                cuda_narrow="b < a ? b : a"), aliases=("min",)),
    Kernel("maxf", 2, EXACT, "b > a ? b : a", lambda a, b: -_min(-a, -b),
           Code("b > a ? b : a", wgsl="// WGSL defines the builtin as the catalogue does: "
                                      "b if a < b, else a.\nmax(a, b)",
                cuda_narrow="b > a ? b : a"), aliases=("max",)),
    Kernel("fmin", 2, EXACT, "C's fmin: drops one NaN; -0 is below +0", _fmin,
           Code("fmin(a, b)", wgsl=None, float64="smaller(a, b)", numpy=np.fmin,
                cuda_narrow="__hmin(a, b)")),
    Kernel("fmax", 2, EXACT, "C's fmax: drops one NaN; +0 is above -0", lambda a, b: -_fmin(-a, -b),
           Code("fmax(a, b)", wgsl=None, float64="-smaller(-a, -b)", numpy=np.fmax,
                cuda_narrow="__hmax(a, b)")),
    Kernel("frexpmant", 1, EXACT, "frexp's mantissa, in [0.5, 1); no reference for inf and NaN",
           lambda a: np.frexp(a)[0],
           Code("intN exponent;\nfrexp(a, &exponent)", cuda="int exponent;\nfrexpf(a, &exponent)",
                wgsl="frexp(a).fract"),
           defined=np.isfinite, repeats=_mantissa_repeats),
    Kernel("ldexp", 2, EXACT, "a * 2^b, where b is an int32", _ldexp,
           Code("ldexp(a, b)", float64="ldexp(a, convert_intN(clamp(b, -400.0, 400.0)))",
                numpy=np.ldexp),
           unrounded=lambda mp, a, b: mp.ldexp(a, int(b)), ends_with_integer=True,
           aliases=("scalbn",), is_default=False),
)  # fmt: skip
