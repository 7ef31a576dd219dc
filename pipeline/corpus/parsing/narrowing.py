"""Rounding a file's values to its format. polars has a type only for float32. Nulls stay null."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import polars as pl

from ...exceptions import InputError
from ...floats import F16, F32, Bits, FloatFormat
from ...floats.text import parse_float


def from_doubles(dtype: FloatFormat, numbers: pl.Series) -> pl.Series:
    """The nearest floats. A NaN keeps its sign."""
    if dtype == F32:
        return numbers.cast(pl.Float32).reinterpret(dtype=pl.UInt32)
    values = numbers.fill_null(0).to_numpy()
    return _beside(numbers, dtype.round(values) | np.signbit(values) * np.uint32(dtype.sign))


def from_decimals(dtype: FloatFormat, text: pl.Series, *, are_doubles: bool) -> pl.Series:
    """Round each decimal, which has no sign, once. `are_doubles` if each stands for a float64."""
    if dtype == F32 and not are_doubles:
        return text.cast(pl.Float32, strict=False).reinterpret(dtype=pl.UInt32)
    numbers = text.cast(pl.Float64, strict=False)
    bits = from_doubles(dtype, numbers)
    if are_doubles:
        return bits
    # Going through float64 is wrong only for a decimal that is just beside a midpoint.
    values = numbers.fill_nan(0).fill_null(0).clip(0, 2 * dtype.overflow).to_numpy()
    is_midpoint = values / dtype.gap(values) % 1 == 0.5
    exact = {
        word: dtype.round_fraction(Fraction(Decimal(word)))
        for word in text.filter(is_midpoint).unique()
    }
    return text.replace_strict(exact, default=bits, return_dtype=pl.UInt32) if exact else bits


def from_hex_float(dtype: FloatFormat, word: str) -> int:
    try:
        return parse_float(word, dtype)
    except InputError:  # It overflows a format that has no infinity.
        return dtype.quiet_nan | dtype.sign * word.startswith("-")


def from_format(dtype: FloatFormat, source: FloatFormat, bits: pl.Series) -> pl.Series:
    """Convert floats of another format. A NaN keeps the leading bits of its payload."""
    given = bits.fill_null(0).to_numpy()
    fraction = (given & source.fraction_mask).astype(np.uint64)
    payload = (fraction << dtype.fraction_width >> source.fraction_width).astype(np.uint32)
    nan = dtype.exponent_mask | payload
    nan = np.where(dtype.is_nan(nan), nan, dtype.quiet_nan)
    nan |= (given >= source.sign) * np.uint32(dtype.sign)
    return _beside(bits, np.where(source.is_nan(given), nan, dtype.round(source.values(given))))


def as_float32(dtype: FloatFormat, bits: pl.Series) -> pl.Series:
    """The float32 bits of the same values."""
    return bits if dtype == F32 else from_format(F32, dtype, bits)


def is_shortest_f16(bits: pl.Series, numbers: pl.Series) -> pl.Series:
    """Whether each number is what NumPy prints for its f16, as 65500.0 is for 65504."""
    halves = (bits.fill_null(F16.quiet_nan).to_numpy()).astype(np.uint16).view(np.float16)
    return pl.Series(halves.astype(str).astype(np.float64) == numbers.to_numpy())


def _beside(source: pl.Series, bits: Bits) -> pl.Series:
    known = pl.when(source.is_not_null()).then(pl.Series(bits, dtype=pl.UInt32))
    return pl.select(known).to_series()
