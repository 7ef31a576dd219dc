"""The plain lines of a block, read where they lie: eight bytes at a time, with no string made.

Splitting the lines in polars takes three times as long.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..floats import Bits, Mask
from .lines import Block, Offsets, texts_between

_NOT_DIGITS = 0x100
_ZEROS = np.uint64(int.from_bytes(b"0" * 8))
#: For each count of a word's last bytes, a mask of them.
_LAST = np.array([2**64 - 2 ** (64 - 8 * count) for count in range(9)], np.uint64)


def _pair_values(base: int) -> NDArray[np.uint16]:
    """For any two bytes, their value as two digits, or `_NOT_DIGITS`."""
    digit = np.full(256, _NOT_DIGITS)
    for value, character in enumerate("0123456789abcdef"[:base]):
        digit[[ord(character), ord(character.upper())]] = value
    return np.array(np.minimum(digit[:, None] + base * digit, _NOT_DIGITS), np.uint16).ravel()


_HEX_PAIRS, _DECIMAL_PAIRS = _pair_values(16), _pair_values(10)


class Cells:
    """A block cut at every separator. Where a line lacks a cell, what is read means nothing."""

    def __init__(self, block: Block, separator: str) -> None:
        self._block = block
        self._bytes = np.frombuffer(block.data, np.uint8)
        # The eight bytes that start at each offset. A block's lead keeps every read in bounds.
        self._words = np.ndarray(len(block.data) - 7, "<u8", block.data, strides=(1,))
        is_mark = self._bytes == ord(separator)
        is_mark[block.starts - 1] = True
        self._marks = np.flatnonzero(is_mark)
        breaks = np.flatnonzero(self._bytes.take(self._marks) == ord("\n"))
        self._before = breaks[:-1]
        self._ends: dict[int, Offsets] = {}
        #: For each line that has its line break.
        self.counts = np.diff(breaks)

    def lack(self, characters: str) -> Mask:
        """The lines that have none of these characters, nor any that begins with the same byte."""
        lacking = np.ones(len(self.counts) + 1, bool)
        for byte in (character.encode()[0] for character in characters):
            if byte in self._block.data:
                found = np.flatnonzero(self._bytes == byte)
                lacking[self._block.starts.searchsorted(found, "right") - 1] = False
        return lacking[:-1]

    def end_with(self, position: int, text: str) -> Mask:
        """The lines in which this text, of up to 16 bytes, comes just before the cell's end."""
        end = self._end(position)
        found = np.ones(len(end), bool)
        for back, part in ((8, text[-8:]), (16, text[:-8])):
            if part:
                words = self._words[end - back] >> np.uint64(64 - 8 * len(part))
                found &= words == int.from_bytes(part.encode(), "little")
        return found

    def is_empty(self, position: int) -> Mask:
        start, end = self._span(position)
        empty: Mask = start == end
        return empty

    def bits(self, position: int) -> tuple[Bits, Mask]:
        """Each cell's value, and whether it is 0x and one to eight digits."""
        start, end = self._span(position)
        pairs, valid = self._digits(start + 2, end, _HEX_PAIRS)
        valid &= self._bytes.take(start) == ord("0")
        valid &= self._bytes.take(start + 1, mode="clip") | 0x20 == ord("x")
        return pairs.astype(np.uint8).view(">u4").ravel().astype(np.uint32), valid

    def number(self, position: int) -> tuple[NDArray[np.int64], Mask]:
        """Each cell's value, and whether it is one to sixteen decimal digits."""
        start, end = self._span(position)
        middle = np.maximum(start, end - 8)
        number, valid = self._decimal(middle, end)
        if (middle > start).any():
            high, also_valid = self._decimal(start, middle)
            return number + high * 10**8, valid & (also_valid | (middle == start))
        return number, valid

    def rows(
        self,
        plain: Mask,
        texts: dict[str, int],
        lane: NDArray[np.int64] | None,
        values: Sequence[tuple[str, Bits]],
        arity: NDArray[np.integer],
    ) -> pl.DataFrame:
        """The plain lines, as `FieldParser.parse` takes them."""
        where = slice(None) if plain.all() else np.flatnonzero(plain)
        columns: dict[str, object] = {"line": np.flatnonzero(plain) + self._block.first_line}
        for name, position in texts.items():
            start, end = self._span(position)
            columns[name] = texts_between(self._block.data, start[where], end[where])
        columns |= {name: bits[where] for name, bits in values}
        return pl.DataFrame(columns | {"arity": arity[where].astype(np.uint8)}).with_columns(
            lane=pl.lit(None, pl.Int64) if lane is None else pl.Series(lane[where])
        )

    def _span(self, position: int) -> tuple[Offsets, Offsets]:
        end = self._end(position)
        return np.minimum(self._end(position - 1) + 1, end), end

    def _end(self, position: int) -> Offsets:
        if position not in self._ends:
            self._ends[position] = self._marks.take(self._before + (position + 1), mode="clip")
        return self._ends[position]

    def _decimal(self, start: Offsets, end: Offsets) -> tuple[NDArray[np.int64], Mask]:
        pairs, valid = self._digits(start, end, _DECIMAL_PAIRS)
        fours = pairs[:, ::2] * np.uint16(100) + pairs[:, 1::2]
        return fours[:, 0].astype(np.int64) * 10_000 + fours[:, 1], valid

    def _digits(
        self, start: Offsets, end: Offsets, values: NDArray[np.uint16]
    ) -> tuple[NDArray[np.uint16], Mask]:
        """Up to eight digits, padded with zeros, as rows of four pairs' values."""
        count = end - start
        padded = (self._words[end - 8] ^ _ZEROS) & _LAST.take(count, mode="clip") ^ _ZEROS
        pairs = values.take(padded.view(np.uint16))
        all_digits = pairs.view(np.uint64) & np.uint64(0x0001_0001_0001_0001 * _NOT_DIGITS) == 0
        return pairs.reshape(-1, 4), all_digits & (count >= 1) & (count <= 8)
