"""Rows of integers, packed with no bit to spare."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..c_file import CFile, plus

Integers = NDArray[np.int64]

_WORD_BITS = 64
_WORDS_IN_A_LINE = 4
_ROWS_AT_ONCE = 1 << 16  # A multiple of 8, so that each batch fills whole bytes.

_FIELD = """
    /* The `width` bits, from 1 to 63, that begin at bit `at` of a packed array. */
    static inline int64_t $field(const uint64_t *words, uint64_t at, unsigned width)
    {
        uint64_t low = words[at / 64] >> (at % 64);
        uint64_t high = words[at / 64 + 1] << 1 << (63 - at % 64);
        return (int64_t)((low | high) & (((uint64_t)1 << width) - 1));
    }
"""


@dataclass(frozen=True, eq=False)
class Column:
    """Each value is stored as `(value - least) >> shift`, in `width` bits."""

    values: Integers
    least: int
    shift: int
    width: int

    @classmethod
    def of(cls, values: Integers) -> Self:
        least = int(values.min())
        shift = shared_zero_bits(values - least)
        return cls(values, least, shift, (int(values.max()) - least >> shift).bit_length())


class PackedRows:
    def __init__(self, *columns: Integers) -> None:
        self.columns = [Column.of(values) for values in columns]
        self.row_bits = sum(column.width for column in self.columns)
        self._rows = len(columns[0])

    @property
    def size(self) -> int:
        """In bytes. Reading a field reads the next word too, so one more word ends the array."""
        return 8 * (-(-self._rows * self.row_bits // _WORD_BITS) + 1) if self.row_bits else 0

    def define(self, c: CFile, name: str) -> None:
        if not self.size:
            return
        words = [f"0x{word:016x}u," for word in self._words().tolist()]
        starts = range(0, len(words), _WORDS_IN_A_LINE)
        lines = "".join(f"    {' '.join(words[i : i + _WORDS_IN_A_LINE])}\n" for i in starts)
        c.define(_FIELD)
        c.define(f"static const uint64_t {name}[{len(words)}] = {{\n{lines}}};")

    def read(self, name: str, row: str, place: int = 0) -> str:
        """An expression for the value in a row of the column at `place`."""
        column = self.columns[place]
        if not column.width:
            return str(column.least)
        at = f"(uint64_t){row} * {self.row_bits}{plus(_bits_in(self.columns[:place]))}"
        scale = f" * {1 << column.shift}" if column.shift else ""
        return f"$field({name}, {at}, {column.width}){scale}{plus(column.least)}"

    def _words(self) -> NDArray[np.uint64]:
        packed = b"".join(map(self._bytes_from, range(0, self._rows, _ROWS_AT_ONCE)))
        return np.frombuffer(packed.ljust(self.size, b"\0"), "<u8")

    def _bytes_from(self, row: int) -> bytes:
        bits = [
            column.values[row : row + _ROWS_AT_ONCE, None] - column.least
            >> column.shift + np.arange(column.width)
            & 1
            for column in self.columns
        ]
        return np.packbits(np.hstack(bits).astype(np.uint8), bitorder="little").tobytes()


def shared_zero_bits(values: Integers) -> int:
    """How many low bits are zero in every value. It is 0 if all the values are zero."""
    any_set = int(np.bitwise_or.reduce(values))
    return max((any_set & -any_set).bit_length() - 1, 0)


def _bits_in(columns: Sequence[Column]) -> int:
    return sum(column.width for column in columns)
