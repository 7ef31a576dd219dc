"""Float arithmetic in integers, both with NumPy and as C.

All of it works on magnitudes. A finite magnitude is `significand * 2^exponent`, in whole numbers.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...floats import FloatFormat
from .c_file import CFile, plus
from .tables import Integers, Targets

_BIT_LENGTH = """
    static inline int $bit_length(uint64_t value)
    {
        int length = 0;
        for (int step = 32; step; step /= 2) {
            int shift = (value >> step != 0) * step;
            value >>= shift;
            length += shift;
        }
        return length + (int)value;
    }
"""


def bit_length(values: Integers) -> Integers:
    lengths = np.frexp(values)[1].astype(np.int64)
    # Converting to float64 may have rounded a value up to a power of two.
    exact: Integers = lengths - ((values >> np.maximum(lengths - 1, 0) == 0) & (values > 0))
    return exact


def split(dtype: FloatFormat, bits: Integers) -> tuple[Integers, Integers]:
    """The significand and the exponent. The sign is ignored."""
    magnitude = bits & dtype.magnitude_mask
    above_lowest = np.maximum((magnitude >> dtype.fraction_width) - 1, 0)
    significand = magnitude - (above_lowest << dtype.fraction_width)
    return significand, above_lowest + dtype.subnormal_exponent


def split_in_c(dtype: FloatFormat, bits: str) -> list[str]:
    """Statements that declare `significand` and `exponent`."""
    return [
        f"int field = (int)(({bits} & {dtype.magnitude_mask:#x}u) >> {dtype.fraction_width});",
        f"uint64_t significand = ({bits} & {dtype.fraction_mask:#x}u) | "
        f"(field ? {dtype.smallest_normal_bits:#x}u : 0u);",
        f"int exponent = (field ? field : 1){plus(dtype.subnormal_exponent - 1)};",
    ]


def normalised(dtype: FloatFormat, bits: Integers) -> tuple[Integers, Integers]:
    """The fraction and the binade of a number: it is `1.fraction * 2^binade`, even if subnormal."""
    significand, exponent = split(dtype, bits)
    shift = dtype.precision - bit_length(significand)
    return significand << shift & dtype.fraction_mask, exponent + dtype.fraction_width - shift


def normalised_in_c(c: CFile, dtype: FloatFormat) -> list[str]:
    """Statements that declare `fraction` and `binade`, from `bits`."""
    c.define(_BIT_LENGTH)
    return [
        f"uint32_t fraction = bits & {dtype.fraction_mask:#x}u;",
        f"int binade = (int)((bits & {dtype.magnitude_mask:#x}u) >> {dtype.fraction_width})"
        f" - {dtype.bias};",
        f"if (binade == -{dtype.bias}) {{ /* A subnormal. */",
        f"    int shift = {dtype.precision} - $bit_length(fraction);",
        f"    fraction = (fraction << shift) & {dtype.fraction_mask:#x}u;",
        "    binade += 1 - shift;",
        "}",
    ]


def finest_exponent(dtype: FloatFormat, bits: Integers) -> int:
    """The largest n such that all these finite numbers are multiples of 2^n."""
    significand, exponent = split(dtype, bits)
    lowest_bits = exponent + bit_length(significand & -significand) - 1
    return int(np.min(lowest_bits, where=significand > 0, initial=0))


@dataclass(frozen=True)
class Rounding:
    """How a number becomes a float."""

    dtype: FloatFormat
    #: Ties go to even. Otherwise it rounds toward zero.
    to_nearest: bool = True
    #: Whether a number under the smallest normal becomes zero.
    flushes: bool = False
    #: Whether an overflow gives the largest float.
    saturates: bool = False

    @classmethod
    def variants(cls, dtype: FloatFormat) -> list[Self]:
        """IEEE 754's is first."""
        underflows = cls(dtype), cls(dtype, flushes=True), cls(dtype, to_nearest=False)
        return [replace(each, saturates=it) for it in (False, True) for each in underflows]

    @property
    def direction(self) -> str:
        return "to nearest" if self.to_nearest else "toward zero"

    @property
    def on_underflow(self) -> str:
        outcome = "flushed to zero" if self.flushes else f"rounded {self.direction}"
        return f"A subnormal result is {outcome}."

    @property
    def on_overflow(self) -> str:
        beyond = "infinity" if self.dtype.has_infinity else "a NaN"
        return f"An overflow gives {'the largest float' if self.saturates else beyond}."

    def __call__(self, significand: Integers, exponent: Integers | int) -> Integers:
        """The bits for `significand * 2^exponent`. The significand must be under 2^62."""
        dtype = self.dtype
        length = bit_length(significand)
        field = length - 1 + exponent + dtype.bias
        drop = np.minimum(length - dtype.precision + np.maximum(1 - field, 0), 63)
        right = np.maximum(drop, 0)
        kept = significand >> right << right - drop
        if self.to_nearest:
            half = np.int64(1) << np.maximum(right - 1, 0)
            rest = significand - (significand >> right << right)
            kept += (right > 0) & (rest + (kept & 1) > half)
        bits = np.minimum((np.maximum(field - 1, 0) << dtype.fraction_width) + kept, self._limit)
        rounded: Integers = bits * ((significand > 0) & ((field > 0) | (not self.flushes)))
        return rounded

    def call(self, c: CFile, significand: str, exponent: str | int) -> str:
        dtype, name = self.dtype, c.name("rounded", self)
        c.define(_BIT_LENGTH)
        gradual = ["if (field < 1) {", "    drop += 1 - field;", "    field = 1;", "}"]
        nearest = [
            "uint64_t half = (uint64_t)1 << (drop - 1);",
            "significand += half - 1 + ((significand >> drop) & 1);",
        ]
        body = [
            "int length = $bit_length(significand);",
            f"int field = length + exponent{plus(dtype.bias - 1)};",
            f"int drop = length - {dtype.precision};",
            *(["if (field < 1) return 0;"] if self.flushes else gradual),
            "if (significand == 0 || drop > 62) return 0;",
            "if (drop > 0) {",
            *(f"    {line}" for line in nearest * self.to_nearest),
            "    significand >>= drop;",
            "} else {",
            "    significand <<= -drop;",
            "}",
            f"significand += (uint64_t)(field - 1) << {dtype.fraction_width};",
            f"return significand < {self._limit:#x}u ? (uint32_t)significand : {self._limit:#x}u;",
        ]
        comment = f"The bits of significand * 2^exponent, rounded {self.direction}."
        c.function(comment, f"static uint32_t {name}(uint64_t significand, int exponent)", body)
        return f"{name}({significand}, {exponent})"

    def rescaled(self, bits: Integers, binades: Integers) -> Integers:
        """The bits of a float times 2^binades."""
        significand, exponent = split(self.dtype, bits)
        return self(significand, exponent + binades)

    def rescaled_call(self, c: CFile, bits: str, binades: str) -> str:
        dtype, name = self.dtype, c.name("rescaled", self)
        highest = (dtype.exponent_mask >> dtype.fraction_width) - 1
        body = [
            *split_in_c(dtype, "bits"),
            f"if (field && field + binades >= 1 && field + binades <= {highest})",
            f"    return (bits & {dtype.magnitude_mask:#x}u) + "
            f"((uint32_t)binades << {dtype.fraction_width});",
            f"return {self.call(c, 'significand', 'exponent + binades')};",
        ]
        comment = f"The bits of a magnitude times 2^binades. {self.on_underflow} {self.on_overflow}"
        c.function(comment, f"static inline uint32_t {name}(uint32_t bits, int binades)", body)
        return f"{name}({bits}, {binades})"

    def origins(self, bits: Integers, unit_exponent: int) -> Targets:
        """The multiples of 2^unit_exponent that are rounded to each finite magnitude."""
        significand, exponent = split(self.dtype, bits)
        shift = (exponent - unit_exponent) * (significand > 0)
        left, right = np.clip(shift, 0, 59 - self.dtype.precision), np.clip(-shift, 0, 62)
        low, high = -(-significand >> right) << left, significand >> right << left
        step = np.int64(1) << left
        if not self.to_nearest:
            return Targets(low, high + step - 1)
        loses_ties = significand & 1 & (left > 0)
        step_below = step >> (significand == self.dtype.smallest_normal_bits)
        return Targets(low - step_below // 2 + loses_ties, high + step // 2 - loses_ties)

    @property
    def _limit(self) -> int:
        return self.dtype.largest_bits + (not self.saturates)


@dataclass(frozen=True)
class Multiplier:
    """A float multiplication by a constant, as compilers put before or after an instruction."""

    constant_bits: int
    rounding: Rounding

    @classmethod
    def variants(cls, dtype: FloatFormat, constant: float) -> list[Self]:
        bits = int(dtype.round(constant))
        directions = (True, False) if bits & dtype.fraction_mask else (True,)
        return [cls(bits, Rounding(dtype, each, saturates=True)) for each in directions]

    @property
    def is_identity(self) -> bool:
        return self._constant == 1

    def __call__(self, bits: Integers) -> Integers:
        if self.is_identity:
            return bits & self.rounding.dtype.magnitude_mask
        (significand, exponent), (factor, scale) = split(self.rounding.dtype, bits), self._parts
        return self.rounding(significand * factor, exponent + scale)

    def call(self, c: CFile, bits: str) -> str:
        if self.is_identity:
            return bits
        (factor, scale), name = self._parts, c.name("multiplied", self)
        product = self.rounding.call(c, f"significand * {factor:#x}u", f"exponent{plus(scale)}")
        body = [*split_in_c(self.rounding.dtype, "bits"), f"return {product};"]
        c.function(f"A magnitude {self}.", f"static uint32_t {name}(uint32_t bits)", body)
        return f"{name}({bits})"

    def origins(self, bits: Integers) -> Targets:
        """The magnitudes whose product is each finite magnitude. If none is, the range is empty."""
        dtype = self.rounding.dtype
        magnitude = bits & dtype.magnitude_mask
        if self.is_identity:
            return Targets.exactly(magnitude)
        quotient = dtype.round(dtype.values(magnitude) / self._constant).astype(np.int64)
        products = [self(np.maximum(quotient + step, 0)) for step in (-1, 0, 1, 2)]
        low = quotient - 1 + sum(product < magnitude for product in products)
        high = quotient + 2 - sum(product > magnitude for product in products)
        return Targets(np.maximum(low, 0), high)

    def __str__(self) -> str:
        constant = self.rounding.dtype.shown(self.constant_bits)
        return f"multiplied by {constant} and rounded {self.rounding.direction}"

    @property
    def _constant(self) -> float:
        return float(self.rounding.dtype.values(np.array(self.constant_bits)))

    @property
    def _parts(self) -> tuple[int, int]:
        significand, exponent = split(self.rounding.dtype, np.array(self.constant_bits))
        return int(significand), int(exponent)
