"""2^x and its like: a table gives 2^fraction, and the whole part becomes the exponent."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, Self, get_args

import numpy as np

from ....catalogue import Kernel
from ..c_file import CFile, unsigned
from ..evidence import Evidence, Observed
from ..float_steps import Multiplier, Rounding, split, split_in_c
from ..rules import best_fitting
from ..tables import Integers, Table, Targets
from ..tables.arithmetic import floor_shift
from .gathering import (
    OPERANDS,
    best_rounding,
    computes,
    exact_values,
    finite_samples,
    gather,
    is_complete,
    is_normal,
    whole_binades,
)

Conversion = Literal["toward zero", "down", "to nearest", "in ones' complement"]
_NEGATIONS: tuple[Conversion, ...] = ("toward zero", "in ones' complement")

#: From 2^this up, an operand overflows or underflows in every format.
_LARGEST_EXPONENT = 12
#: The binades whose inputs reach most of the table's indices come first.
_SOURCES = (0, -1, 1, -2, -3, -4, -5, -6)


@dataclass(frozen=True)
class FixedPoint:
    """Converts an input to a signed number with as many fraction bits as a float has."""

    multiplier: Multiplier
    conversion: Conversion = "toward zero"

    def __call__(self, inputs: Integers) -> Integers:
        dtype = self.multiplier.rounding.dtype
        significand, exponent = split(dtype, self.multiplier(inputs))
        shift = np.clip(exponent + dtype.fraction_width, -32, _LARGEST_EXPONENT)
        right, is_negative = np.maximum(-shift, 0), inputs >= dtype.sign
        if self.conversion == "to nearest":
            significand = significand + (1 << right >> 1)
        elif self.conversion == "down":
            significand = significand + is_negative * ((1 << right) - 1)
        magnitude = significand >> right << shift + right
        if self.conversion == "in ones' complement":
            magnitude += is_negative & (magnitude & dtype.fraction_mask != 0)
        return np.where(is_negative, -magnitude, magnitude)

    def statements(self, c: CFile) -> list[str]:
        """C that declares `fixed`."""
        dtype = self.multiplier.rounding.dtype
        before = {
            "to nearest": "significand += (uint64_t)1 << right >> 1;",
            "down": "if (is_negative) significand += ((uint64_t)1 << right) - 1;",
        }
        complement = f"if (is_negative && (fixed & {dtype.fraction_mask:#x})) fixed += 1;"
        return [
            f"int is_negative = bits >= {unsigned(dtype.sign)};",
            f"uint32_t operand = {self.multiplier.call(c, 'bits')};",
            *split_in_c(dtype, "operand"),
            f"int shift = exponent + {dtype.fraction_width};",
            f"if (shift > {_LARGEST_EXPONENT}) shift = {_LARGEST_EXPONENT};",
            "int left = shift < 0 ? 0 : shift;",
            "int right = shift > 0 ? 0 : shift > -32 ? -shift : 32;",
            before.get(self.conversion, ""),
            "int64_t fixed = (int64_t)(significand >> right << left);",
            complement * (self.conversion == "in ones' complement"),
            "if (is_negative) fixed = -fixed;",
        ]

    def targets(self, lanes: Observed) -> tuple[Integers, Targets]:
        dtype = self.multiplier.rounding.dtype
        lanes = lanes[is_normal(dtype, lanes.outputs)]
        fixed = self(lanes.inputs)
        fraction = fixed & dtype.fraction_mask
        return fraction, Targets.exactly(lanes.outputs - (fixed - fraction))


@dataclass(frozen=True)
class Exponential:
    fixed_point: FixedPoint
    #: The bits of 2^fraction.
    table: Table
    rounding: Rounding
    #: What the lanes showed of underflow and overflow, in sentences.
    limits: tuple[str, ...] = ()
    is_complete: bool = True

    @property
    def tables(self) -> Sequence[Table]:
        return [self.table]

    def __call__(self, inputs: Integers) -> Integers:
        dtype, fixed = self.rounding.dtype, self.fixed_point(inputs)
        power = self.table(fixed & dtype.fraction_mask)
        return self.rounding.rescaled(power, fixed >> dtype.fraction_width)

    def expression(self, c: CFile) -> str:
        dtype = self.rounding.dtype
        power = self.table.call(c, f"(uint32_t)fixed & {dtype.fraction_mask:#x}u")
        whole = f"(int){floor_shift(c, 'fixed', dtype.fraction_width)}"
        body = [
            *self.fixed_point.statements(c),
            f"uint32_t power = (uint32_t){power};",
            f"return {self.rounding.rescaled_call(c, 'power', whole)};",
        ]
        c.function(self.explanation()[0], "static uint32_t $exponential(uint32_t bits)", body)
        return "$exponential(bits)"

    def explanation(self) -> list[str]:
        multiplier, conversion = self.fixed_point.multiplier, self.fixed_point.conversion
        first = "" if multiplier.is_identity else f"{multiplier}, and then "
        how = "toward zero, and negated " if conversion == "in ones' complement" else ""
        return [
            f"The input is {first}converted to fixed point, with "
            f"{self.rounding.dtype.fraction_width} fraction bits, by rounding {how}{conversion}. "
            "A table gives 2^fraction, and the whole part is added to its exponent.",
            *self.limits,
        ]

    def __str__(self) -> str:
        return "the table of 2^fraction, scaled by the whole part"


@dataclass(frozen=True)
class Exponentials:
    kernel: Kernel
    #: The function is 2^(factor x).
    factor: float

    @classmethod
    def of(cls, kernel: Kernel) -> Self | None:
        if not 1 < (value := exact_values(kernel)[0]) < math.inf:
            return None
        factor = math.log2(value) / OPERANDS[0]
        return cls(kernel, factor) if computes(kernel, lambda x: np.exp2(factor * x)) else None

    @property
    def needed_range(self) -> str:
        return "1:2" if math.isclose(self.factor, 1) else "0.25:2"

    def fit(self, evidence: Evidence) -> Exponential | None:
        dtype = self.kernel.dtype
        binades, multipliers = (
            whole_binades(evidence, _SOURCES),
            Multiplier.variants(dtype, self.factor),
        )
        # In negative binades alone, ones' complement only moves the pieces by one index.
        is_negative = all(binade >= dtype.binades // 2 for binade in binades)
        fits = []
        for conversion in _NEGATIONS[: 1 + is_negative]:
            readings = [FixedPoint(each, conversion) for each in multipliers]
            # For most factors, only two binades together show how the product is rounded.
            found = gather(evidence, binades, readings, compared=len(readings))
            if found and is_complete(found[1]):
                fits.append(Exponential(found[0], Table.fit(found[1]), Rounding(dtype)))
        if not fits:
            return None
        first, samples = min(fits, key=lambda each: each.table.size), finite_samples(evidence)
        others = (replace(first.fixed_point, conversion=each) for each in get_args(Conversion))
        best = best_fitting(
            [first, *(replace(first, fixed_point=each) for each in others)], samples
        )
        with_rounding = partial(Exponential, best.fixed_point, best.table)
        return with_rounding(*best_rounding(with_rounding, dtype, samples))
