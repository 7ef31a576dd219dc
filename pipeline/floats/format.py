"""Binary floating-point formats, and what can be worked out from a format's two widths.

A value of any format is held as its bit pattern, in the low bits of a uint32.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..exceptions import InputError
from .mode import default_mode

#: Always uint32. NumPy's stubs lose that under `& 0xff`, so the annotation cannot say it.
Bits = NDArray[np.integer[Any]]
Doubles = NDArray[np.float64]
Mask = NDArray[np.bool_]
Selection = slice | NDArray[np.intp] | Mask

#: The distance between a NaN and a number, which have none. Tables show NULL.
INCOMPARABLE = -1


@dataclass(unsafe_hash=True)
class FloatFormat:
    """A format laid out as in IEEE 754: a sign bit, a biased exponent and a fraction.

    Never change one after it is made. The examples in the comments are float32's.
    """

    name: str
    #: The number of bits in all.
    width: int
    #: The number of bits in the stored fraction, which is one less than the precision.
    fraction_width: int
    #: Without an infinity, as in e4m3, the last binade holds numbers, and only its last is a NaN.
    has_infinity: bool = True

    def __post_init__(self) -> None:
        # Bit patterns and masks.
        self.sign = 1 << self.width - 1  # 0x80000000, which is also -0.
        self.magnitude_mask = self.sign - 1  # 0x7fffffff.
        self.smallest_normal_bits = 1 << self.fraction_width  # 0x00800000.
        self.fraction_mask = self.smallest_normal_bits - 1  # 0x007fffff, the largest subnormal.
        self.exponent_mask = self.sign - self.smallest_normal_bits  # 0x7f800000.
        #: 0x7f800000. In a format with no infinity, it is a number that no magnitude equals.
        self.infinity = self.exponent_mask if self.has_infinity else self.sign
        #: 0x7f800000, the highest magnitude that is not a NaN.
        self.top = self.infinity if self.has_infinity else self.magnitude_mask - 1
        self.largest_bits = self.top - self.has_infinity  # 0x7f7fffff.
        #: 0x7fc00000, the one NaN that references use.
        self.quiet_nan = self.top + (self.smallest_normal_bits >> 1 if self.has_infinity else 1)
        #: 512, one for each sign and exponent field.
        self.binades = 1 << self.width - self.fraction_width

        #: 24. Every whole number up to 2^precision is exact.
        self.precision = self.fraction_width + 1
        self.bias = self.exponent_mask >> self.precision  # 127.
        # The exponents of the largest binade, the smallest normal and the smallest subnormal.
        self.max_exponent = (self.largest_bits >> self.fraction_width) - self.bias  # 127.
        self.min_exponent = 1 - self.bias  # -126.
        self.subnormal_exponent = self.min_exponent - self.fraction_width  # -149.

        # Values.
        self.epsilon = 2.0**-self.fraction_width  # The gap between 1 and the next float.
        self.smallest_subnormal = 2.0**self.subnormal_exponent
        self.smallest_normal = 2.0**self.min_exponent
        largest_fraction = self.largest_bits & self.fraction_mask
        self.largest = 2.0**self.max_exponent * (1 + largest_fraction * self.epsilon)
        #: 2^128, the value of `top`. When an error is measured, any larger value counts as this.
        self.overflow = 2.0 ** (self.max_exponent + 1) if self.has_infinity else self.largest

    def c_defines(self) -> str:
        """The constants for OpenCL C and CUDA, such as `#define F32_SIGN 0x80000000u`."""
        prefix = f"#define {self.name.upper()}"
        patterns = [f"{prefix}_{name.upper()} {getattr(self, name):#x}u\n" for name in _PATTERNS]
        counts = [f"{prefix}_{name.upper()} ({getattr(self, name)})\n" for name in _COUNTS]
        return "".join(patterns + counts)

    def sql_macros(self) -> dict[str, str]:
        """The constants for DuckDB: the statement that makes each macro, such as `f32_sign()`."""
        values = {f"{self.name}_{name}": getattr(self, name) for name in _PATTERNS + _COUNTS}
        return {name: f"CREATE MACRO {name}() AS {value};" for name, value in values.items()}

    def round(self, values: ArrayLike) -> Bits:
        """Round once to nearest, ties to even. Subnormals are kept, and NaNs become `quiet_nan`.

        In a format with no infinity, a value that overflows becomes a NaN too.
        """
        with default_mode():
            wide = np.asarray(values, np.float64)
            if self.width == 32:
                return np.where(np.isnan(wide), np.uint32(self.quiet_nan), self.cast(wide))
            # Going through float32 would round twice. A carry runs on into the exponent field.
            size = np.fmin(np.abs(wide), 2.0 ** (self.max_exponent + 1))
            exponent = np.frexp(np.maximum(size, self.smallest_normal))[1] - 1
            steps = np.rint(np.ldexp(size, self.fraction_width - exponent)).astype(np.int64)
            bits = steps + (exponent - self.min_exponent << self.fraction_width)
            is_nan = np.isnan(wide) | (bits > self.top)
            bits = np.where(is_nan, self.quiet_nan, bits + np.signbit(wide) * self.sign)
            return bits.astype(np.uint32)

    def cast(self, values: ArrayLike) -> Bits:
        """A faster `round`, for values that are exact or for code inside `default_mode`.

        For float32 it is NumPy's cast, which rounds in the host's mode and keeps a NaN's sign.
        """
        if self.width != 32:
            return self.round(values)
        with np.errstate(all="ignore"):
            return np.asarray(values).astype(np.float32).view(np.uint32)

    def round_fraction(self, value: Fraction) -> int:
        """Round a rational that is not negative, in integers: float64 would round it twice."""
        if not value:
            return 0
        exponent = value.numerator.bit_length() - value.denominator.bit_length()
        exponent = max(exponent - (value < Fraction(2) ** exponent), self.min_exponent)
        steps = round(value / Fraction(2) ** (exponent - self.fraction_width))
        bits = (exponent - self.min_exponent << self.fraction_width) + steps
        return min(bits, self.largest_bits + 1)

    def values(self, bits: Bits) -> Doubles:
        """The values of bit patterns. A signalling NaN comes out quiet."""
        patterns = np.asarray(bits, np.uint32)
        with default_mode():
            if self.width == 32:
                return patterns.view(np.float32).astype(np.float64)
            return np.asarray(_every_value(self).take(patterns & 2 * self.sign - 1))

    def binade(self, bits: Bits) -> NDArray[np.intp]:
        """The sign bit and the exponent field, as one number under `binades`."""
        return np.asarray(bits >> self.fraction_width, np.intp)

    def gap(self, values: Doubles) -> Doubles:
        """The distance between neighbouring floats in the binade of each finite value."""
        exponent = np.frexp(np.maximum(np.abs(values), self.smallest_normal))[1]
        gaps: Doubles = np.ldexp(1.0, exponent - self.precision)
        return gaps

    def neighbours(self, values: Doubles) -> tuple[Doubles, Doubles]:
        """Each value rounded toward zero, and rounded away from zero."""
        size = np.abs(values)
        gap = self.gap(np.minimum(size, self.largest))
        inward, outward = np.floor(size / gap) * gap, np.ceil(size / gap) * gap
        inward = np.where(np.isinf(size), size, np.minimum(inward, self.largest))
        outward = np.where(outward > self.largest, np.inf, outward)
        return np.copysign(inward, values), np.copysign(outward, values)

    def is_nan(self, bits: Bits) -> Mask:
        return bits & self.magnitude_mask > self.top

    def is_finite(self, bits: Bits) -> Mask:
        return bits & self.magnitude_mask <= self.largest_bits

    def is_infinite(self, bits: Bits) -> Mask:
        infinite: Mask = bits & self.magnitude_mask == self.infinity
        return infinite

    def is_zero(self, bits: Bits) -> Mask:
        return bits & self.magnitude_mask < 1

    def is_subnormal(self, bits: Bits) -> Mask:
        magnitude = bits & self.magnitude_mask
        return (magnitude > 0) & (magnitude < self.smallest_normal_bits)

    def flush(self, bits: Bits) -> Bits:
        """Replace each subnormal by the zero of its sign."""
        return np.where(self.is_subnormal(bits), bits & self.sign, bits)

    def canonical(self, bits: Bits) -> Bits:
        """One pattern for values that are 0 apart: +0 for both zeros, `quiet_nan` for all NaNs."""
        numbers = bits * ~self.is_zero(bits)
        merged: Bits = np.where(self.is_nan(bits), np.uint32(self.quiet_nan), numbers)
        return merged

    def ordinal(self, bits: Bits) -> NDArray[np.int64]:
        """Signed steps from zero, so that neighbouring floats differ by 1."""
        magnitude = np.asarray(bits & self.magnitude_mask, np.int64)
        # `np.where` would take several times as long, since signs are hard to predict.
        return np.asarray(magnitude * (1 - 2 * (bits & self.sign != 0).astype(np.int8)))

    def ulp(self, left: Bits, right: Bits) -> NDArray[np.int64]:
        """Whole steps between floats, or `INCOMPARABLE` between a NaN and a number."""
        left_nan, right_nan = self.is_nan(left), self.is_nan(right)
        steps = np.abs(self.ordinal(left) - self.ordinal(right))
        return np.where(left_nan == right_nan, steps * ~left_nan, INCOMPARABLE)

    def shown(self, bits: int) -> str:
        """In decimal and hex: `1.5 (0x3e00)`."""
        value = float(self.values(np.array(bits, np.uint32)))
        return f"{value:.{9 if self.width == 32 else 5}g} (0x{bits:0{self.width // 4}x})"


@functools.cache
def _every_value(dtype: FloatFormat) -> Doubles:
    """The value of each bit pattern of a narrow format."""
    magnitudes = np.arange(dtype.sign)
    fields = np.maximum(magnitudes >> dtype.fraction_width, 1) - 1
    steps = magnitudes - (fields << dtype.fraction_width)
    sizes = np.ldexp(steps.astype(np.float64), fields + dtype.subnormal_exponent)
    sizes[magnitudes == dtype.infinity] = np.inf
    sizes[magnitudes > dtype.top] = np.nan
    return np.concatenate([sizes, -sizes])


# The constants that SQL and device code are given.
_PATTERNS = (
    "sign", "magnitude_mask", "fraction_mask", "smallest_normal_bits", "infinity", "quiet_nan",
)  # fmt: skip
_COUNTS = ("fraction_width", "max_exponent", "min_exponent", "subnormal_exponent")

F32 = FloatFormat("f32", 32, 23)
F16 = FloatFormat("f16", 16, 10)
BF16 = FloatFormat("bf16", 16, 7)
#: The two formats of the Open Compute Project's FP8.
E4M3 = FloatFormat("e4m3", 8, 3, has_infinity=False)
E5M2 = FloatFormat("e5m2", 8, 2)

FORMATS: Mapping[str, FloatFormat] = MappingProxyType(
    {each.name: each for each in (F32, F16, BF16, E4M3, E5M2)}
)

#: What NumPy, ml_dtypes and PyTorch all call each format. Their `float8_e4m3` is another format.
ARRAY_TYPE_NAMES: Mapping[FloatFormat, str] = MappingProxyType(
    {F32: "float32", F16: "float16", BF16: "bfloat16", E4M3: "float8_e4m3fn", E5M2: "float8_e5m2"}
)

_ALIASES = {name: each for each, name in ARRAY_TYPE_NAMES.items()} | {
    "fp32": F32, "fp16": F16, "half": F16, "e4m3fn": E4M3, "fp8_e4m3": E4M3, "fp8_e5m2": E5M2,
}  # fmt: skip


def format_named(name: object) -> FloatFormat:
    """Find a format by our name, NumPy's or PyTorch's. Their dtype objects serve as names."""
    if isinstance(name, FloatFormat):
        return name
    word = str(getattr(name, "__name__", name)).strip().lower().removeprefix("torch.")
    if found := FORMATS.get(word) or _ALIASES.get(word):
        return found
    raise InputError(f"expected the dtype {', '.join(FORMATS)}; found {name!r}")
