"""log2(x) and its multiples: a table gives the fraction's logarithm, and the exponent is added."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ....catalogue import Kernel
from ..c_file import CFile, unsigned
from ..evidence import Evidence, Observed
from ..float_steps import Multiplier, Rounding, finest_exponent, normalised, normalised_in_c
from ..tables import Integers, Table, Targets
from .gathering import OPERANDS, computes, exact_values, gather, whole_binades

#: With the largest exponent, the sum then fits in 59 bits.
_MOST_FRACTION_BITS = 50
#: The results nearest to zero show the most bits of the table.
_SOURCES = (0, -1, 1, -2, 2, -3, 3, -4)


@dataclass(frozen=True)
class Conversion:
    """How the sum, a signed number in fixed point, becomes the result."""

    fraction_bits: int
    #: Whether a negative sum's magnitude is taken by inverting its bits, with no carry.
    is_ones_complement: bool
    rounding: Rounding
    multiplier: Multiplier

    def __call__(self, sums: Integers) -> Integers:
        is_negative = sums < 0
        magnitude = np.abs(sums) - (is_negative & self.is_ones_complement)
        bits = self.multiplier(self.rounding(magnitude, -self.fraction_bits))
        signed: Integers = bits | is_negative * self.rounding.dtype.sign
        return signed

    def targets(self, lanes: Observed) -> tuple[Integers, Targets]:
        dtype = self.rounding.dtype
        # Hardware makes log(1) zero as a special case, so that says nothing about the table.
        lanes = lanes[dtype.is_finite(lanes.outputs) & ~dtype.is_zero(lanes.outputs)]
        fraction, binade = normalised(dtype, lanes.inputs)
        floats = self.multiplier.origins(lanes.outputs)
        low = self.rounding.origins(floats.low, -self.fraction_bits).low
        high = self.rounding.origins(floats.high, -self.fraction_bits).high
        is_negative, whole = lanes.outputs >= dtype.sign, binade << self.fraction_bits
        return fraction, Targets(
            np.where(is_negative, -high - self.is_ones_complement, low) - whole,
            np.where(is_negative, -low - self.is_ones_complement, high) - whole,
        )


@dataclass(frozen=True)
class Logarithm:
    conversion: Conversion
    #: log2(1.fraction), in fixed point.
    table: Table
    is_complete: bool = True

    @property
    def tables(self) -> Sequence[Table]:
        return [self.table]

    def __call__(self, inputs: Integers) -> Integers:
        fraction, binade = normalised(self.conversion.rounding.dtype, inputs)
        return self.conversion((binade << self.conversion.fraction_bits) + self.table(fraction))

    def expression(self, c: CFile) -> str:
        conversion, dtype = self.conversion, self.conversion.rounding.dtype
        negated = "~sum" if conversion.is_ones_complement else "-sum"
        rounded = conversion.rounding.call(c, "magnitude", -conversion.fraction_bits)
        whole = f"binade * ((int64_t)1 << {conversion.fraction_bits})"
        body = [
            *normalised_in_c(c, dtype),
            f"int64_t sum = {whole} + {self.table.call(c, 'fraction')};",
            f"uint64_t magnitude = (uint64_t)(sum < 0 ? {negated} : sum);",
            f"uint32_t sign = sum < 0 ? {unsigned(dtype.sign)} : 0u;",
            f"return sign | {conversion.multiplier.call(c, rounded)};",
        ]
        c.function(" ".join(self.explanation()), "static uint32_t $logarithm(uint32_t bits)", body)
        return "$logarithm(bits)"

    def explanation(self) -> list[str]:
        conversion = self.conversion
        complement = "ones'" if conversion.is_ones_complement else "two's"
        last = "" if conversion.multiplier.is_identity else f" That is {conversion.multiplier}."
        return [
            f"A table gives log2 of the significand, with {conversion.fraction_bits} fraction "
            "bits, and the exponent is added.",
            f"The sum is in {complement} complement, and is rounded "
            f"{conversion.rounding.direction} to give a float.{last}",
        ]

    def __str__(self) -> str:
        return "the exponent plus the table of log2"


@dataclass(frozen=True)
class Logarithms:
    kernel: Kernel
    #: The function is factor log2(x).
    factor: float
    needed_range: str = "0.5:2"

    @classmethod
    def of(cls, kernel: Kernel) -> Self | None:
        factor = float(exact_values(kernel)[0] / math.log2(OPERANDS[0]))
        is_logarithm = 0 < factor < math.inf and computes(kernel, lambda x: factor * np.log2(x))
        return cls(kernel, factor) if is_logarithm else None

    def fit(self, evidence: Evidence) -> Logarithm | None:
        dtype = self.kernel.dtype
        binades = [each for each in whole_binades(evidence, _SOURCES) if each < dtype.binades // 2]
        if not binades:
            return None
        multiplier = Multiplier.variants(dtype, self.factor)[0]
        fraction_bits = max(_fraction_bits(evidence.lanes(b), multiplier) for b in binades[:2])
        # The two complements hardly ever contradict a lane, but only one gives a smooth table.
        fits: list[Logarithm] = []
        for is_ones_complement in (True, False):
            readings = [
                Conversion(fraction_bits, is_ones_complement, Rounding(dtype, nearest), multiplier)
                for nearest in (False, True)
            ]
            if found := gather(evidence, binades, readings, compared=4):
                fits.append(Logarithm(found[0], Table.fit(found[1])))
                if not fits[-1].table.corrected:
                    break
        return min(fits, key=lambda each: each.table.size, default=None)


def _fraction_bits(lanes: Observed, multiplier: Multiplier) -> int:
    """Those of the sum. They show at the ends of a binade, where the results are near zero."""
    dtype, count = multiplier.rounding.dtype, max(len(lanes) >> 6, 4)
    outputs = np.concatenate([lanes.outputs[:count], lanes.outputs[-count:]])
    floats = multiplier.origins(outputs[dtype.is_finite(outputs)])
    return min(-finest_exponent(dtype, floats.low[floats.low == floats.high]), _MOST_FRACTION_BITS)
