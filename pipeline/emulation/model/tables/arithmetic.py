"""The ways in which hardware saves gates when it evaluates c0 + c1 x + c2 x^2.

To give a device's exact bits from its own small table, a model must drop the same bits.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..c_file import CFile
from .packing import Integers

#: A squarer keeps at least this many bits, and a product at most this many below the result's last.
_LEAST_SQUARE_BITS = 6
_MOST_GUARD_BITS = 12


@dataclass(frozen=True)
class Squarer:
    """Computes about `x * x >> shift`."""

    #: The low bits of x that it ignores.
    ignored_bits: int = 0
    #: The low columns of the array of partial products that it never adds up. Their carries are
    #: lost too. The array is folded: x_i x_j and x_j x_i are one product, in the next column.
    omitted_columns: int = 0
    #: The low bits that it drops from the sum.
    dropped_bits: int = 0

    @property
    def shift(self) -> int:
        return 2 * self.ignored_bits + self.omitted_columns + self.dropped_bits

    def __call__(self, x: Integers, x_bits: int) -> Integers:
        x, omitted = x >> self.ignored_bits, self.omitted_columns
        if not omitted:
            return x * x >> self.dropped_bits
        total = np.zeros_like(x)
        for i in self._rows(x_bits):
            total += (x >> i & 1) * ((x & (1 << i) - 1) * 2 + (1 << i) << i >> omitted)
        return total >> self.dropped_bits

    def statements(self, x_bits: int) -> list[str]:
        """C that declares `square`."""
        x = f"(x >> {self.ignored_bits})" if self.ignored_bits else "x"
        if not self.omitted_columns:
            product = f"({x} * {x}) >> {self.dropped_bits}" if self.dropped_bits else f"{x} * {x}"
            return [f"int64_t square = {product};"]
        lines = ["int64_t square = 0;"]
        for i in self._rows(x_bits):  # A row of the array for each bit of x.
            row, shift = f"(({x} & {(1 << i) - 1:#x}) * 2 + {1 << i:#x})", self.omitted_columns - i
            row = f"({row} >> {shift})" if shift >= 0 else f"({row} << {-shift})"
            lines.append(f"square += (({x} >> {i}) & 1) * {row};")
        return [*lines, f"square >>= {self.dropped_bits};" * bool(self.dropped_bits)]

    def clauses(self) -> list[str]:
        said = {
            f"ignores the low {self.ignored_bits} bits of x": self.ignored_bits,
            f"omits the low {self.omitted_columns} columns of partial products": (
                self.omitted_columns
            ),
            f"drops the low {self.dropped_bits} bits of the square": self.dropped_bits,
        }
        steps = " and ".join(step for step, count in said.items() if count)
        return [f"a squarer that {steps}"] if steps else []

    def _rows(self, x_bits: int) -> range:
        return range((self.omitted_columns + 1) // 2, x_bits - self.ignored_bits)


@dataclass(frozen=True)
class Cut:
    """One product is rounded before the sum.

    If two are, rounding the finer one changes no result, so it need not be known.
    """

    #: c1 x, c2 x^2, or the c2 x inside Horner's form.
    product: Literal["linear", "square", "inner"]
    #: The bits that it keeps below the last bit of the result. For `inner`, that is once it has
    #: been multiplied by the largest x, and the number may be negative.
    guard_bits: int
    direction: Literal["down", "up", "to nearest"]

    def bias(self, dropped_bits: int) -> int:
        """What to add to a product, so that dropping its low bits rounds it."""
        unit = 1 << dropped_bits
        return {"down": 0, "up": unit - 1, "to nearest": unit // 2}[self.direction]

    def clause(self) -> str:
        product = {"linear": "c1 x", "square": "c2 x^2", "inner": "c2 x, in Horner's form,"}
        return f"{product[self.product]} rounded {self.direction} at 2^{-self.guard_bits}"


def squarers(x_bits: int) -> Iterator[Squarer]:
    """The exact one is first."""
    for ignored in range(max(x_bits - _LEAST_SQUARE_BITS, 0) + 1):
        spare = 2 * (x_bits - ignored) - _LEAST_SQUARE_BITS
        yield from (Squarer(ignored, 0, dropped) for dropped in range(max(spare, 0) + 1))
        if ignored <= 2:
            omissions = range(max(spare - 16, 2), spare + 1)
            yield from (Squarer(ignored, each, dropped) for each in omissions for dropped in (0, 1))


def cuts() -> Iterator[Cut]:
    for direction in ("down", "up", "to nearest"):
        for guard_bits in range(_MOST_GUARD_BITS + 1):
            yield Cut("linear", guard_bits, direction)
            yield Cut("square", guard_bits, direction)
        yield from (Cut("inner", each, direction) for each in range(-3, _MOST_GUARD_BITS))


def floor_shift(c: CFile, value: str, count: int) -> str:
    """An expression for `value >> count`, which C leaves to the compiler if `value` is negative."""
    if not count:
        return value
    c.define("""
        /* value / 2^count, rounded down. */
        static inline int64_t $floor_shift(int64_t value, int count)
        {
            return value < 0 ? ~(~value >> count) : value >> count;
        }
    """)
    return f"$floor_shift({value}, {count})"
