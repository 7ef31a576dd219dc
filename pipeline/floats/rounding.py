"""Rounding float64 to float32 while keeping what was rounded away."""

import numpy as np
from numpy.typing import NDArray

from .bits import QUIET_NAN, Bits, Doubles, to_bits

Residuals = NDArray[np.int32]

#: A residual is (|exact| - |reference|) in 2^-29 of the gap around the exact value: one unit is
#: one float64 step, where the result is normal. Past 2^128, and for NaN, it is 0.
RESIDUAL_UNITS = 2**29

# Biased float64 exponents: 2^-179 is one unit of a subnormal's residual.
_ONE_UNIT, _FIRST_NORMAL, _OVERFLOW = 1023 - 179, 1023 - 126, 1023 + 128


def gap(values: Doubles) -> Doubles:
    """The distance between the float32s of each finite value's binade."""
    exponent = np.frexp(np.maximum(np.abs(values), 2.0**-126))[1]
    gaps: Doubles = np.ldexp(1.0, exponent - 24)
    return gaps


def round_to_float32(values: Doubles) -> tuple[Bits, Residuals]:
    """The nearest float32s, ties to even, with every NaN as 0x7fc00000, and the residuals."""
    bits = to_bits(values)
    nan = np.isnan(values)
    if nan.any():
        bits ^= (bits ^ QUIET_NAN) * nan  # Branch-free: half of a logarithm's lanes may be NaN.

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
        gaps = np.abs(values[lanes]) / gap(values[lanes])
        residual[lanes] = (gaps - np.rint(gaps)) * RESIDUAL_UNITS
    return bits, residual
