"""Arithmetic, rounding and selection: kernels for which float64 is enough.

A product of two float32s is exact in float64. A quotient or square root of float32s that is not
on a boundary stays at least 2^-51 away from it (relatively), so rounding it to float64 cannot
reach one. Sums can, so they are rounded to odd.
"""

from dataclasses import replace

import numpy as np

from ..floats import Doubles
from .kernel import Kernel, Kind

EXACT = Kind.EXACT
_WHOLE = (2.0**22, 2.0**23, 2.0**24)  # From here on halves, then odd numbers, run out.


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


def _rounding(name: str, definition: str, evaluate: np.ufunc, *aliases: str) -> Kernel:
    return Kernel(name, 1, EXACT, definition, evaluate, aliases=aliases, landmarks=_WHOLE)


def _relaxed(kernel: Kernel, name: str) -> Kernel:
    definition = f"{kernel.definition}, by the device's fast form"
    return replace(kernel, name=name, kind=Kind.APPROXIMATE, definition=definition, aliases=())


_DIV = Kernel(
    "divf", 2, EXACT, "a / b", np.divide,
    unrounded=lambda mp, a, b: a / b, aliases=("div", "divide", "true_divide"),
)  # fmt: skip
_RCP = Kernel(
    "rcp", 1, Kind.APPROXIMATE, "1 / a", np.reciprocal, unrounded=lambda mp, a: 1 / a,
    aliases=("recip", "reciprocal"), landmarks=(2.0**-128, 2.0**126),
)  # fmt: skip
_SQRT = Kernel(
    "sqrt", 1, Kind.APPROXIMATE, "square root", np.sqrt,
    unrounded=lambda mp, a: mp.sqrt(a), domain=((0, 16),),
)  # fmt: skip

KERNELS = (
    Kernel("double", 1, EXACT, "a * 2", lambda a: a * 2, landmarks=(2.0**127,)),
    Kernel("ftz", 1, EXACT, "a * 0.5, which shows flushing", lambda a: a / 2),
    Kernel("add", 2, EXACT, "a + b", sum_to_odd, unrounded=lambda mp, a, b: a + b),
    Kernel(
        "sub",
        2,
        EXACT,
        "a - b",
        lambda a, b: sum_to_odd(a, -b),
        unrounded=lambda mp, a, b: a - b,
        aliases=("subtract",),
    ),
    Kernel("mul", 2, EXACT, "a * b", np.multiply, aliases=("multiply",)),
    _DIV,
    Kernel(
        "fmaf",
        3,
        EXACT,
        "a * b + c, rounded once",
        lambda a, b, c: sum_to_odd(a * b, c),
        unrounded=lambda mp, a, b, c: a * b + c,
        aliases=("fma",),
    ),
    Kernel("fmod", 2, EXACT, "remainder of a / b, with the sign of a", np.fmod),
    _RCP,
    _SQRT,
    _relaxed(_RCP, "rcprelaxed"),
    _relaxed(_SQRT, "sqrtrelaxed"),
    _relaxed(_DIV, "divrelaxed"),
    Kernel("absf", 1, EXACT, "absolute value", np.abs, aliases=("abs", "fabs", "absolute")),
    _rounding("floor", "round down", np.floor),
    _rounding("ceil", "round up", np.ceil),
    _rounding("trunc", "round toward zero", np.trunc, "fix"),
    _rounding("roundeven", "round to nearest, ties to even", np.rint, "rint", "nearbyint"),
    _rounding("round", "GLSL's round: the reference sends ties to even", np.rint),
    Kernel("roundaway", 1, EXACT, "C's round: ties away from zero", _round_away, landmarks=_WHOLE),
    Kernel(
        "fract",
        1,
        EXACT,
        "a - floor(a), rounded once; a tiny negative gives 1",
        lambda a: sum_to_odd(a, -np.floor(a)),
        unrounded=lambda mp, a: a - mp.floor(a),
        landmarks=(2.0**-25, *_WHOLE),
    ),
    Kernel(
        "signf",
        1,
        EXACT,
        "1 if a > 0, -1 if a < 0, else +0",
        lambda a: (a > 0).astype(np.float64) - (a < 0),
        aliases=("sign",),
    ),
    Kernel("minf", 2, EXACT, "b < a ? b : a", _min, aliases=("min",)),
    Kernel("maxf", 2, EXACT, "b > a ? b : a", lambda a, b: -_min(-a, -b), aliases=("max",)),
    Kernel("fmin", 2, EXACT, "C's fmin: drops one NaN; -0 is below +0", _fmin),
    Kernel(
        "fmax", 2, EXACT, "C's fmax: drops one NaN; +0 is above -0", lambda a, b: -_fmin(-a, -b)
    ),
    Kernel(
        "frexpmant",
        1,
        EXACT,
        "frexp's mantissa, in [0.5, 1); no reference for inf and NaN",
        lambda a: np.frexp(a)[0],
        defined=np.isfinite,
    ),
)
