"""Casts from float32 to each narrow format."""

import functools
from dataclasses import replace

import numpy as np

from ..floats import Doubles, FloatFormat
from .kernel import Code, Kernel, Kind

NAMES = ("cast", "cast_sat")


@functools.cache
def casts_to(dtype: FloatFormat) -> dict[str, Kernel]:
    """Each rounds to nearest even, and only then tests the range."""

    def overflowing(a: Doubles) -> Doubles:
        return np.where(dtype.is_nan(dtype.round(a)), np.nan, a)

    last_tie = dtype.largest + float(dtype.gap(np.array(dtype.largest))) / 2
    least, gap = dtype.smallest_subnormal, dtype.epsilon
    cast = Kernel(
        "cast", 1, Kind.EXACT, "from float32; overflows to infinity, or in e4m3 to NaN",
        overflowing, Code("a"), dtype=dtype, is_default=False,
        thresholds=(least / 2, 1.5 * least, 1 + gap / 2, 1 + 1.5 * gap, dtype.largest, last_tie),
    )  # fmt: skip
    saturating = replace(
        cast,
        name="cast_sat",
        definition="from float32; an overflow or an infinity gives the largest finite value",
        evaluate=lambda a: np.clip(a, -dtype.largest, dtype.largest),
    )
    return {kernel.name: kernel for kernel in (cast, saturating)}
