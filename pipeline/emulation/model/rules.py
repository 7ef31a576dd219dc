"""What a rule is, and the rules that suit any kernel. The others are in `reductions`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, Self, TypeVar

import numpy as np

from ...catalogue import Kernel
from .c_file import CFile, unsigned
from .evidence import Observed
from .float_steps import Rounding, finest_exponent
from .tables import Integers, Table, Targets

#: The most bits that a binade's outputs may take as fixed-point numbers.
_MOST_FIXED_POINT_BITS = 48
_WORD_MASK = 2**32 - 1


class Rule(Protocol):
    """Gives the outputs for a range of inputs. Its text is a phrase, such as `always 0x0`."""

    @property
    def tables(self) -> Sequence[Table]: ...

    def __call__(self, inputs: Integers) -> Integers: ...

    def expression(self, c: CFile) -> str:
        """Define whatever is needed, and return a uint32_t expression in `bits`."""


AnyRule = TypeVar("AnyRule", bound=Rule)


def best_fitting(rules: Iterable[AnyRule], lanes: Observed) -> AnyRule:
    """The first of those that miss the fewest lanes."""
    return min(rules, key=lambda rule: len(lanes.missed_by(rule)))


@dataclass(frozen=True)
class Masked:
    """`(input & kept) ^ flipped`: a constant, a signed constant, the input, or a quieted NaN."""

    kept: int
    flipped: int
    tables: tuple[()] = ()

    @classmethod
    def candidates(cls, kernel: Kernel, lanes: Observed) -> Iterator[Self]:
        """Those that fit a lane in the middle. The constant is first."""
        dtype, middle = kernel.operand_dtype, lanes[len(lanes) // 2 :]
        every_bit, quiet_bit = 2 * dtype.sign - 1, dtype.smallest_normal_bits >> 1
        varying = int(np.bitwise_or.reduce(lanes.outputs ^ middle.outputs[0]))
        masks = [0, every_bit, every_bit ^ quiet_bit, varying] if kernel.dtype == dtype else [0]
        for kept in dict.fromkeys(masks):
            yield cls(kept, int(middle.inputs[0] & kept ^ middle.outputs[0]))

    def __call__(self, inputs: Integers) -> Integers:
        return inputs & self.kept ^ self.flipped

    def expression(self, c: CFile) -> str:
        if not self.kept:
            return unsigned(self.flipped)
        kept = "bits" if self.kept == _WORD_MASK else f"(bits & {unsigned(self.kept)})"
        return f"{kept} ^ {unsigned(self.flipped)}" if self.flipped else kept

    def __str__(self) -> str:
        if not self.kept:
            return f"always {self.flipped:#x}"
        if self.kept in (0xFF, 0xFFFF, _WORD_MASK):
            return f"the input ^ {self.flipped:#x}" if self.flipped else "the input"
        return f"(the input & {self.kept:#x}) ^ {self.flipped:#x}"


@dataclass(frozen=True)
class Unknown(Masked):
    """A placeholder for inputs about which nothing is known."""

    def __str__(self) -> str:
        return f"not modelled, so it gives {self.flipped:#x}"


@dataclass(frozen=True)
class BinadeTable:
    """The output for each fraction of one binade."""

    table: Table
    #: The table holds the outputs' bits or, if this is set, magnitudes in fixed point. Those stay
    #: smooth where the output crosses a power of two, and its bits do not.
    rounding: Rounding | None = None
    unit_exponent: int = 0
    sign: int = 0

    @classmethod
    def fit(cls, kernel: Kernel, lanes: Observed) -> Self:
        """An input that is missing is given the output of the one before it."""
        dtype, fractions = kernel.dtype, kernel.operand_dtype.smallest_normal_bits
        before = np.searchsorted(lanes.inputs % fractions, np.arange(fractions), "right") - 1
        outputs = lanes.outputs[np.maximum(before, 0)]
        of_bits = cls(Table.fit(Targets.exactly(outputs)))
        lowest, highest = int(outputs.min()), int(outputs.max())
        # The first output may be a power of two that the others only approach, as 1 / 1 is.
        crosses = bool(np.ptp(outputs[1:] >> dtype.fraction_width))
        is_of_one_sign = lowest & dtype.sign == highest & dtype.sign
        is_finite = kernel.is_float and highest & dtype.magnitude_mask <= dtype.largest_bits
        if not (of_bits.table.size and crosses and is_of_one_sign and is_finite):
            return of_bits
        unit_exponent = finest_exponent(dtype, outputs)
        if abs(dtype.values(np.array(highest))) >= 2.0 ** (unit_exponent + _MOST_FIXED_POINT_BITS):
            return of_bits
        rounding = Rounding(dtype, to_nearest=False)
        table = Table.fit(rounding.origins(outputs, unit_exponent))
        in_fixed_point = cls(table, rounding, unit_exponent, highest & dtype.sign)
        return min(of_bits, in_fixed_point, key=lambda each: each.table.size)

    def __call__(self, fractions: Integers) -> Integers:
        values = self.table(fractions)
        return self.rounding(values, self.unit_exponent) | self.sign if self.rounding else values

    def call(self, c: CFile, fraction: str) -> str:
        value = self.table.call(c, fraction)
        if not self.rounding:
            return f"(uint32_t){value}"
        magnitude = self.rounding.call(c, f"(uint64_t){value}", self.unit_exponent)
        return f"({magnitude} | {unsigned(self.sign)})" if self.sign else magnitude


@dataclass(frozen=True)
class Tabulated:
    """A binade's own table. Binades whose outputs differ only by a constant share one."""

    outputs: BinadeTable
    fraction_mask: int
    offset: int = 0

    @property
    def tables(self) -> Sequence[Table]:
        return [self.outputs.table]

    def moved_to(self, lanes: Observed) -> "Tabulated":
        """The same table, with the offset that fits a lane in the middle."""
        middle = lanes[len(lanes) // 2 :][:1]
        offset = middle.outputs - self.outputs(middle.inputs & self.fraction_mask)
        return Tabulated(self.outputs, self.fraction_mask, int(offset[0]) & _WORD_MASK)

    def __call__(self, inputs: Integers) -> Integers:
        return self.outputs(inputs & self.fraction_mask) + self.offset & _WORD_MASK

    def expression(self, c: CFile) -> str:
        looked_up = self.outputs.call(c, f"bits & {self.fraction_mask:#x}u")
        return f"{looked_up} + {unsigned(self.offset)}" if self.offset else looked_up

    def __str__(self) -> str:
        return "a table on the fraction" + (f", plus {self.offset:#x}" if self.offset else "")
