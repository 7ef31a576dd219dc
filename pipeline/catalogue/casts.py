"""Casts from float32 to each narrow format."""

import functools
from dataclasses import replace

import numpy as np

from ..floats import Doubles, FloatFormat
from .kernel import Code, Kernel, Kind

NAMES = ("cast", "cast_sat")


def _clamping(largest: float) -> Code:
    """A cast's code is what it does in float32, before the conversion. This keeps a NaN."""
    top = f"{largest.hex()}f"
    return Code(
        f"a > {top} ? (floatN){top} : a < -{top} ? (floatN)-{top} : a",
        cuda=f"a > {top} ? {top} : a < -{top} ? -{top} : a",
        wgsl=f"select(a, sign(a) * {top}, abs(a) > f32N({top}))",
        cuda_narrow="saturating_cast(a)",
        float64=f"isnan(a) ? a : clamp(a, -{largest}, {largest})",
    )


@functools.cache
def casts_to(dtype: FloatFormat) -> dict[str, Kernel]:
    """Each rounds to nearest even, and only then tests the range."""

    def overflowing(a: Doubles) -> Doubles:
        return np.where(dtype.is_nan(dtype.round(a)), np.nan, a)

    last_tie = dtype.largest + float(dtype.gap(np.array(dtype.largest))) / 2
    least, gap = dtype.smallest_subnormal, dtype.epsilon
    in_float64 = "a" if dtype.has_infinity else f"fabs(a) > {last_tie} ? (doubleN)NAN : a"
    cast = Kernel(
        "cast", 1, Kind.EXACT, "from float32; overflows to infinity, or in e4m3 to NaN",
        overflowing, Code("a", cuda_narrow="cast(a)", numpy=lambda a: a, float64=in_float64),
        dtype=dtype, is_default=False,
        thresholds=(least / 2, 1.5 * least, 1 + gap / 2, 1 + 1.5 * gap, dtype.largest, last_tie),
    )  # fmt: skip
    saturating = replace(
        cast,
        name="cast_sat",
        definition="from float32; an overflow or an infinity gives the largest finite value",
        evaluate=lambda a: np.clip(a, -dtype.largest, dtype.largest),
        code=_clamping(dtype.largest),
    )
    return {kernel.name: kernel for kernel in (cast, saturating)}
