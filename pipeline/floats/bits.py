"""float32 values as uint32 bit patterns."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

#: Always uint32. NumPy's stubs lose that under `& 0xff`, so the annotation cannot say it.
Bits = NDArray[np.integer[Any]]
Doubles = NDArray[np.float64]
Mask = NDArray[np.bool_]
Selection = slice | NDArray[np.intp] | Mask

SIGN = 0x8000_0000
MAGNITUDE = 0x7FFF_FFFF
FRACTION = 0x007F_FFFF
FRACTION_WIDTH = 23
SMALLEST_NORMAL = 0x0080_0000
INFINITY = 0x7F80_0000
QUIET_NAN = 0x7FC0_0000

#: What an infinity, or anything larger, counts as when an error is measured.
OVERFLOW = 2.0**128


def to_bits(values: ArrayLike) -> Bits:
    """Round to float32 in the host's current mode, and give the bit patterns."""
    with np.errstate(all="ignore"):
        return np.asarray(values).astype(np.float32).view(np.uint32)


def to_doubles(bits: Bits) -> Doubles:
    """The values of bit patterns. A signalling NaN comes out quiet."""
    with np.errstate(invalid="ignore"):
        return bits.view(np.float32).astype(np.float64)


def is_nan(bits: Bits) -> Mask:
    return bits & MAGNITUDE > INFINITY


def is_infinite(bits: Bits) -> Mask:
    infinite: Mask = bits & MAGNITUDE == INFINITY
    return infinite


def is_zero(bits: Bits) -> Mask:
    return bits & MAGNITUDE < 1


def is_subnormal(bits: Bits) -> Mask:
    magnitude = bits & MAGNITUDE
    return (magnitude > 0) & (magnitude < SMALLEST_NORMAL)


def flush(bits: Bits) -> Bits:
    """Replace each subnormal by the zero of its sign."""
    return np.where(is_subnormal(bits), bits & SIGN, bits)


def canonical(bits: Bits) -> Bits:
    """One pattern for values that are 0 apart: +0 for both zeros, one NaN for all NaNs."""
    merged: Bits = np.where(is_nan(bits), np.uint32(QUIET_NAN), bits * ~is_zero(bits))
    return merged


def ordinal(bits: Bits) -> NDArray[np.int64]:
    """Signed steps from zero, so that neighbouring floats differ by 1."""
    magnitude = (bits & MAGNITUDE).astype(np.int64)
    return np.where(bits & SIGN, -magnitude, magnitude)
