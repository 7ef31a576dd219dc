"""Sines and cosines: the input becomes a fraction of a turn, and a table gives one quadrant."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ....catalogue import Kernel
from ....floats import FloatFormat
from ..c_file import CFile, unsigned
from ..evidence import Evidence, Observed
from ..float_steps import Multiplier, Rounding, finest_exponent, split, split_in_c
from ..tables import Integers, Table, Targets
from .gathering import OPERANDS, exact_values, finite_samples, gather, is_complete, whole_binades

#: The turns in one unit of the input: radians, half turns, quarter turns and turns.
_TURNS = (1 / (2 * math.pi), 1 / 2, 1 / 4, 1.0)
_MOST_FRACTION_BITS = 50
#: The first two overlap in the table, so that they can be compared.
_SOURCES = (0, 1, -1, -2, -3, -4, -5, 2)


@dataclass(frozen=True)
class Quadrants:
    """How an input gives an index into the first quadrant of a sine, and the table a result."""

    is_cosine: bool
    #: Gives the input in turns.
    multiplier: Multiplier
    #: Whether a falling quadrant's index has its bits inverted, in place of being negated.
    is_ones_complement: bool
    fraction_bits: int
    rounding: Rounding

    @property
    def dtype(self) -> FloatFormat:
        return self.rounding.dtype

    def reduced(self, inputs: Integers) -> tuple[Integers, Integers]:
        """The index, which is one past the table at a peak, and the result's sign bit."""
        dtype = self.dtype
        significand, exponent = split(dtype, self.multiplier(inputs))
        shift = np.clip(exponent + dtype.fraction_width + 2, -32, 32)
        fixed = significand << 32 >> 32 - shift
        quadrant, index = (
            (fixed >> dtype.fraction_width) + self.is_cosine,
            fixed & dtype.fraction_mask,
        )
        mirrored = dtype.smallest_normal_bits - self.is_ones_complement - index
        sign = (quadrant >> 1 & 1) * dtype.sign ^ inputs & dtype.sign * (not self.is_cosine)
        return np.where(quadrant & 1, mirrored, index), sign

    def statements(self, c: CFile) -> list[str]:
        """C that declares `index` and `sign`."""
        dtype = self.dtype
        last = dtype.smallest_normal_bits - self.is_ones_complement
        return [
            f"uint32_t turns = {self.multiplier.call(c, 'bits')};",
            *split_in_c(dtype, "turns"),
            f"int shift = exponent + {dtype.fraction_width + 2};",
            "uint32_t fixed = shift > -32 && shift < 32 ? "
            "(uint32_t)(significand << 32 >> (32 - shift)) : 0u;",
            f"uint32_t quadrant = (fixed >> {dtype.fraction_width}){' + 1' * self.is_cosine};",
            f"uint32_t index = fixed & {dtype.fraction_mask:#x}u;",
            f"uint32_t sign = quadrant & 2 ? {unsigned(dtype.sign)} : 0u;",
            f"sign ^= bits & {unsigned(dtype.sign)};" * (not self.is_cosine),
            f"if (quadrant & 1) index = {last:#x}u - index;",
        ]

    def targets(self, lanes: Observed) -> tuple[Integers, Targets]:
        index = self.reduced(lanes.inputs)[0]
        is_shown = (index <= self.dtype.fraction_mask) & self.dtype.is_finite(lanes.outputs)
        return index[is_shown], self.rounding.origins(lanes.outputs[is_shown], -self.fraction_bits)


@dataclass(frozen=True)
class Periodic:
    quadrants: Quadrants
    #: The sine of the first quadrant, in fixed point.
    table: Table
    is_complete: bool

    @property
    def tables(self) -> Sequence[Table]:
        return [self.table]

    def __call__(self, inputs: Integers) -> Integers:
        quadrants, last = self.quadrants, self.quadrants.dtype.fraction_mask
        index, sign = quadrants.reduced(inputs)
        sine = np.where(index > last, 1 << quadrants.fraction_bits, self.table(index & last))
        return quadrants.rounding(np.maximum(sine, 0), -quadrants.fraction_bits) | sign

    def expression(self, c: CFile) -> str:
        quadrants, sine = self.quadrants, self.table.call(c, "index")
        if not quadrants.is_ones_complement:
            peak = f"(int64_t)1 << {quadrants.fraction_bits}"
            sine = f"index > {quadrants.dtype.fraction_mask:#x}u ? {peak} : {sine}"
        magnitude = "sine < 0 ? 0u : (uint64_t)sine"
        body = [
            *quadrants.statements(c),
            f"int64_t sine = {sine};",
            f"return sign | {quadrants.rounding.call(c, magnitude, -quadrants.fraction_bits)};",
        ]
        c.function(" ".join(self.explanation()), "static uint32_t $periodic(uint32_t bits)", body)
        return "$periodic(bits)"

    def explanation(self) -> list[str]:
        quadrants = self.quadrants
        first = "" if quadrants.multiplier.is_identity else f"{quadrants.multiplier}, and then "
        mirror = "inverting the index's bits" if quadrants.is_ones_complement else "negation"
        return [
            f"The input is {first}cut to a fraction of a turn with "
            f"{quadrants.dtype.fraction_width + 2} bits.",
            f"A table gives the first quadrant of a sine, with {quadrants.fraction_bits} fraction "
            f"bits, and is mirrored by {mirror}. Its value is rounded "
            f"{quadrants.rounding.direction} to give a float.",
        ]

    def __str__(self) -> str:
        return "the table of one quadrant"


@dataclass(frozen=True)
class Periodics:
    kernel: Kernel
    turns: float
    is_cosine: bool
    needed_range: str = "0.25:4"

    @classmethod
    def of(cls, kernel: Kernel) -> Self | None:
        for turns, wave in itertools.product(_TURNS, (np.sin, np.cos)):
            if np.allclose(exact_values(kernel), wave(2 * math.pi * turns * OPERANDS)):
                return cls(kernel, turns, wave is np.cos)
        return None

    def fit(self, evidence: Evidence) -> Periodic | None:
        dtype, binades = self.kernel.dtype, whole_binades(evidence, _SOURCES)
        if not binades:
            return None
        outputs = (evidence.lanes(binade).outputs for binade in binades[:2])
        fraction_bits = max(-finest_exponent(dtype, o[dtype.is_finite(o)]) for o in outputs)
        if fraction_bits > _MOST_FRACTION_BITS:
            return None
        multipliers = Multiplier.variants(dtype, self.turns)[::-1]
        readings = [
            Quadrants(self.is_cosine, multiplier, is_ones, fraction_bits, Rounding(dtype, nearest))
            for nearest, is_ones, multiplier in itertools.product(
                (False, True), (True, False), multipliers
            )
        ]
        if not (found := gather(evidence, binades, readings)):
            return None
        quadrants, targets = found
        if has_every_piece := is_complete(targets):
            # The lowest indices are reached by tiny and by huge inputs, and hardly by any others.
            targets.narrow(*quadrants.targets(finite_samples(evidence)))
        return Periodic(quadrants, Table.fit(targets), has_every_piece)
