"""Rounding float64 to float32 while keeping what was rounded away."""

import numpy as np
from numpy.typing import NDArray

from .format import F32, Bits, Doubles

Residuals = NDArray[np.int32]

#: A residual is (|exact| - |reference|) in 2^-29 of the gap around the exact value: one unit is
#: one float64 step, where the result is normal. Past 2^128, and for NaN, it is 0.
RESIDUAL_UNITS = 1 << 52 - F32.fraction_width

# Biased float64 exponents: 2^-179 is one unit of a subnormal's residual.
_ONE_UNIT = 1023 - 179
_FIRST_NORMAL, _OVERFLOW = 1023 + F32.min_exponent, 1023 + F32.max_exponent + 1


def round_to_float32(values: Doubles) -> tuple[Bits, Residuals]:
    """The nearest float32s, ties to even, with every NaN as 0x7fc00000, and the residuals."""
    bits = F32.cast(values)
    nan = np.isnan(values)
    if nan.any():
        bits ^= (bits ^ F32.quiet_nan) * nan  # Branch-free: half of a logarithm's lanes may be NaN.

    # A normal result's residual is the 29 bits that the cast dropped, read as a signed number.
    pattern = values.view(np.uint64)
    residual = pattern.astype(np.int32)
    residual <<= 3
    residual >>= 3
    exponent = (pattern >> 52).astype(np.uint16) & 0x7FF
    residual *= exponent - _FIRST_NORMAL < _OVERFLOW - _FIRST_NORMAL

    # That leaves ties, which go either way, and subnormal results, which drop more bits.
    subnormal = exponent - _ONE_UNIT < _FIRST_NORMAL - _ONE_UNIT
    lanes = np.flatnonzero(subnormal | (residual == -RESIDUAL_UNITS // 2))
    if lanes.size:
        gaps = np.abs(values[lanes]) / F32.gap(values[lanes])
        residual[lanes] = (gaps - np.rint(gaps)) * RESIDUAL_UNITS
    return bits, residual
