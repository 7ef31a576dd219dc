"""Rounding float64 to a narrower format, while keeping what was rounded away."""

import numpy as np
from numpy.typing import NDArray

from .format import F32, Bits, Doubles, FloatFormat, Mask

Residuals = NDArray[np.int32]

#: A residual is (|exact| - |reference|) in 2^-29 of the gap around the exact value: one unit is
#: one float64 step, where a float32 is normal. Past the format's `overflow`, and for NaN, it is 0.
RESIDUAL_UNITS = 1 << 52 - F32.fraction_width

#: A format with no infinity has two right results on overflow: a NaN, and its largest number. The
#: reference is then the largest number, with this residual, which that number never has otherwise.
OVERFLOWED = 1

# Biased float64 exponents: 2^-179 is one unit of a subnormal's residual.
_ONE_UNIT = 1023 - 179
_FIRST_NORMAL, _OVERFLOW = 1023 + F32.min_exponent, 1023 + F32.max_exponent + 1


def round_to(dtype: FloatFormat, values: Doubles) -> tuple[Bits, Residuals]:
    """The nearest floats, ties to even, with every NaN as `quiet_nan`, and the residuals.

    Call this inside `default_mode`.
    """
    if dtype == F32:
        return _round_to_float32(values)
    clamped = np.clip(values, -dtype.overflow, dtype.overflow)
    bits, size = dtype.round(clamped), np.nan_to_num(np.abs(clamped))
    gaps = size / dtype.gap(size)
    rest = gaps - np.rint(gaps)
    residual = (rest * RESIDUAL_UNITS).astype(np.int32)
    # The sign says on which side of a power of two a value is, so keep it however small it is.
    is_power = (bits & dtype.fraction_mask == 0) & ~dtype.is_zero(bits)
    residual += np.sign(rest).astype(np.int32) * (is_power & (residual == 0))
    if not dtype.has_infinity:
        residual[dtype.is_nan(dtype.round(values)) & ~np.isnan(values)] = OVERFLOWED
    return bits, residual


def has_overflowed(dtype: FloatFormat, ref: Bits, residual: Residuals) -> Mask:
    """Which references are `OVERFLOWED`. None is, in a format that has an infinity."""
    found: Mask = (ref & dtype.magnitude_mask >= dtype.top) & (residual == OVERFLOWED)
    return found


def _round_to_float32(values: Doubles) -> tuple[Bits, Residuals]:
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
