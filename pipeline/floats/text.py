"""Floats and ranges of floats, as people write and read them."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

import numpy as np

from ..exceptions import InputError
from .format import F32, FloatFormat
from .mode import default_mode

_DECIMAL = re.compile(r"(\d+\.?\d*|\.\d+)(e[+-]?\d{1,4})?")
HEX_FLOAT = re.compile(r"0x(?=\.?[0-9a-f])([0-9a-f]*)\.?([0-9a-f]*)p([+-]?\d{1,4})")
_PI = re.compile(r"(?:(\d+\.?\d*)\*?)?pi(?:/([1-9]\d*))?")
_BITS = re.compile(r"0x[0-9a-f]+")


def decimal_text(bits: int, dtype: FloatFormat = F32) -> str:
    """The shortest decimal that reads back, even as a float32, as this float."""
    with default_mode():
        return str(dtype.values(np.array(bits)).astype(np.float32))


def hex_text(bits: int, dtype: FloatFormat = F32) -> str:
    """As C's `%a` writes it, such as 0x1.8p+1. C, OpenCL C and Python's `float.fromhex` read it."""
    return re.sub(r"\.?0*p", "p", dtype.values(np.array(bits)).item().hex())


def parse_float(text: str, dtype: FloatFormat = F32) -> int:
    """The float nearest to a decimal, a hex float, `inf` or a multiple of `pi`, as bits.

    Hex digits with no exponent are a bit pattern, if there are eight or as many as the format has.
    """
    word = text.strip().lower()
    is_pattern = _BITS.fullmatch(word) and len(word) - 2 in (8, dtype.width // 4)
    if is_pattern and int(word, 16) < 1 << dtype.width:
        return int(word, 16)
    sign = dtype.sign if word.startswith("-") else 0
    word = word[1:] if word.startswith(("-", "+")) else word
    if word in ("inf", "infinity"):
        magnitude = dtype.largest_bits + 1
    elif _DECIMAL.fullmatch(word):
        magnitude = dtype.round_fraction(Fraction(word))
    elif match := HEX_FLOAT.fullmatch(word):
        magnitude = dtype.round_fraction(hex_value(match))
    elif match := _PI.fullmatch(word):
        multiple = Fraction(match[1] or 1) / int(match[2] or 1)
        magnitude = dtype.round_fraction(multiple * Fraction(math.pi))
    else:
        raise InputError(
            f"expected a decimal (1.5e-3), a hex float (0x1.8p3), a bit pattern "
            f"({int(dtype.round(1)):#x}), inf or a multiple of pi (pi/2); found {text!r}"
        )
    if magnitude > dtype.top:
        raise InputError(f"the largest {dtype.name} is {dtype.largest:g}; found {text!r}")
    return sign | magnitude


def is_float32(hex_float: str) -> bool:
    """Whether a hex float, such as 0x1.8p1, is exactly a finite float32."""
    match = HEX_FLOAT.fullmatch(hex_float.lower().lstrip("+-"))
    if match is None:
        return False
    value = hex_value(match)
    return value == F32.values(np.array(F32.round_fraction(value))).item()


def hex_value(match: re.Match[str]) -> Fraction:
    whole, fraction, exponent = match.groups()
    return int(whole + fraction, 16) * Fraction(2) ** (int(exponent) - 4 * len(fraction))


@dataclass(frozen=True)
class Range:
    """The floats from one to another, both included. It holds both zeros or neither, and no NaN."""

    low_bits: int
    high_bits: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `LO:HI`. An end that is left out is the infinity on that side."""
        low, colon, high = str(text).partition(":")
        if not colon:
            raise InputError(f"expected a range as LO:HI, such as -pi:pi; found {text!r}")
        parsed = cls(parse_float(low.strip() or "-inf"), parse_float(high.strip() or "inf"))
        if F32.is_nan(np.array([parsed.low_bits, parsed.high_bits], np.uint32)).any():
            raise InputError(f"expected numbers at both ends of the range {text!r}; found a NaN")
        if parsed.ordinals[0] > parsed.ordinals[1]:
            raise InputError(f"the range {text!r} is empty: give its lower end first")
        for end, bits, sign in ((low, parsed.low_bits, 0), (high, parsed.high_bits, F32.sign)):
            if bits == sign | F32.infinity and _DECIMAL.fullmatch(end.strip().lower().lstrip("+-")):
                raise InputError(f"the range {text!r} lies beyond the largest float32")
        return parsed

    @property
    def ordinals(self) -> tuple[int, int]:
        low, high = F32.ordinal(np.array([self.low_bits, self.high_bits], np.uint32)).tolist()
        return low, high

    def ordinals_in(self, dtype: FloatFormat) -> tuple[int, int]:
        """The lowest and the highest float of a format that lie in the range.

        If there is none, the first is above the second.
        """
        with default_mode():
            low, high = ends = F32.values(np.array([self.low_bits, self.high_bits], np.uint32))
            nearest = dtype.round(np.clip(ends, -dtype.overflow, dtype.overflow))
            (first, last), (at_first, at_last) = dtype.ordinal(nearest), dtype.values(nearest)
            return int(first + (at_first < low)), int(last - (at_last > high))

    def __str__(self) -> str:
        return f"{decimal_text(self.low_bits)}:{decimal_text(self.high_bits)}"
