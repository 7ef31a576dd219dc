"""A constant, a line or a quadratic for each value of an index's leading bits."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ....wording import plural
from ..c_file import CFile, plus
from .arithmetic import Cut, Squarer, floor_shift
from .packing import Integers, PackedRows

#: No term may have more bits, so that a sum of three fits in an int64.
TERM_BITS = 60


class _Scaling(NamedTuple):
    """How a product becomes a term of the sum: `(product + bias) >> drop << lift`."""

    bias: int
    drop: int
    lift: int

    @property
    def growth(self) -> int:
        return max(self.lift - self.drop, 0)

    def __call__(self, product: Integers) -> Integers:
        if self.drop:
            product = product + self.bias >> self.drop
        return product << self.lift

    def written(self, c: CFile, product: str) -> str:
        rounded = floor_shift(c, product + plus(self.bias), self.drop)
        return f"{rounded} * {1 << self.lift}" if self.lift else rounded


@dataclass(frozen=True)
class Scheme:
    """How every piece computes its sum from its coefficients and x, the index's low bits."""

    x_bits: int
    degree: int
    #: Across a whole piece, one unit of c1 adds 2^this to the value. Likewise for c2.
    linear_exponent: int = 0
    square_exponent: int = 0
    squarer: Squarer = field(default_factory=Squarer)
    cut: Cut | None = None
    #: The most fraction bits for which the sum has room.
    room: int = TERM_BITS

    @cached_property
    def fraction_bits(self) -> int:
        """Those of the sum and of c0."""
        needed = [0, self._linear_bits, self._square_bits][: self.degree + 1]
        return min(max(needed), self.room)

    def terms(self, c1: Integers, c2: Integers, x: Integers) -> Integers:
        """The sum without c0. The arrays are broadcast."""
        linear, square = self._scalings
        if self.degree < 2:
            return linear(c1 * x)
        if self._is_horner:
            return linear(c1 * x) + square(self._inner(c2 * x) * x)
        is_worth_a_table = self.squarer.omitted_columns and 8 * x.size >= 1 << self.x_bits
        squares = self._squares[x] if is_worth_a_table else self.squarer(x, self.x_bits)
        return linear(c1 * x) + square(c2 * squares)

    def has_room_for(self, c1: Integers, c2: Integers) -> bool:
        """Whether no product or term can overflow."""
        linear, square = self._scalings
        square_bits = 2 * self.x_bits - (0 if self._is_horner else self.squarer.shift)
        sizes = [(c1, self.x_bits + linear.growth), (c2, square_bits + square.growth)]
        return all(
            int(np.abs(column).max()).bit_length() + more_bits <= TERM_BITS
            for column, more_bits in sizes[: self.degree]
        )

    def statements(self, c: CFile) -> list[str]:
        """C that adds the terms to `sum`."""
        linear, square = self._scalings
        lines = [f"sum += {linear.written(c, 'c1 * x')};"] if self.degree else []
        if self.degree < 2:
            return lines
        if self._is_horner:
            product = f"{self._inner.written(c, 'c2 * x')} * x"
        else:
            lines, product = [*self.squarer.statements(self.x_bits), *lines], "c2 * square"
        return [*lines, f"sum += {square.written(c, product)};"]

    def clauses(self) -> list[str]:
        squarer = [] if self._is_horner else self.squarer.clauses()
        return squarer + ([self.cut.clause()] if self.cut else [])

    @property
    def _is_horner(self) -> bool:
        return self.cut is not None and self.cut.product == "inner"

    @property
    def _linear_bits(self) -> int:
        """The fraction bits of c1 x."""
        return self.x_bits - self.linear_exponent

    @property
    def _square_bits(self) -> int:
        """The fraction bits of c2 x^2."""
        lost = self._inner.drop if self._is_horner else self.squarer.shift
        return 2 * self.x_bits - self.square_exponent - lost

    @cached_property
    def _squares(self) -> Integers:
        return self.squarer(np.arange(1 << self.x_bits), self.x_bits)

    @cached_property
    def _inner(self) -> _Scaling:
        assert self.cut
        drop = self.x_bits - self.square_exponent - self.cut.guard_bits
        return _Scaling(self.cut.bias(max(drop, 0)), max(drop, 0), 0)

    @cached_property
    def _scalings(self) -> tuple[_Scaling, _Scaling]:
        return self._scaling("linear", self._linear_bits), self._scaling(
            "square", self._square_bits
        )

    def _scaling(self, product: str, own_bits: int) -> _Scaling:
        kept, bias = min(own_bits, self.fraction_bits), 0
        if self.cut and self.cut.product == product:
            kept = min(kept, self.cut.guard_bits)
            bias = self.cut.bias(own_bits - kept)
        return _Scaling(bias, own_bits - kept, self.fraction_bits - kept)


@dataclass(frozen=True, eq=False)
class Pieces:
    scheme: Scheme
    #: One for each piece. Those beyond the scheme's degree are zero.
    c0: Integers
    c1: Integers
    c2: Integers

    @cached_property
    def rows(self) -> PackedRows:
        return PackedRows(*(self.c0, self.c1, self.c2)[: self.scheme.degree + 1])

    def values(self) -> Integers:
        """The value at every index."""
        x = np.arange(1 << self.scheme.x_bits)
        sums = self.c0[:, None] + self.scheme.terms(self.c1[:, None], self.c2[:, None], x)
        return (sums >> self.scheme.fraction_bits).ravel()

    def statements(self, c: CFile, name: str) -> list[str]:
        """C that computes `value` from `index`."""
        scheme, rows = self.scheme, self.rows
        rows.define(c, name)
        if not scheme.degree:
            piece = f"(index >> {scheme.x_bits})" if scheme.x_bits else "index"
            return ["(void)index;" * (not rows.size), f"int64_t value = {rows.read(name, piece)};"]
        variables = enumerate(("sum", "c1", "c2")[: scheme.degree + 1])
        return [
            f"uint32_t piece = index >> {scheme.x_bits};" * bool(rows.size),
            f"int64_t x = index & {(1 << scheme.x_bits) - 1:#x}u;",
            *(f"int64_t {each} = {rows.read(name, 'piece', place)};" for place, each in variables),
            *scheme.statements(c),
            f"int64_t value = {floor_shift(c, 'sum', scheme.fraction_bits)};",
        ]

    def __str__(self) -> str:
        pieces = plural(len(self.c0), ("constant", "line", "quadratic")[self.scheme.degree])
        widths = " + ".join(str(column.width) for column in self.rows.columns)
        return ", with ".join(
            [f"{pieces} of {widths} bits" if self.rows.size else pieces, *self.scheme.clauses()]
        )
