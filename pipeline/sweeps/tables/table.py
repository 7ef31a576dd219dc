"""A table's words, and a draft to which its pieces are added."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ... import oracle
from ...backends.sweep_protocol import (
    NO_LANE,
    PIECE,
    SLICE_LANES,
    TABLE_HEAD,
    Kind,
    Records,
    words,
)
from ...catalogue import Kernel
from ...catalogue.inputs.blocks import BLOCK_LANES
from ...floats import F32, Bits, Mask

Operands = NDArray[np.int64]

#: The exponent field of the largest finite floats.
TOP_FIELD = (F32.infinity >> F32.fraction_width) - 1
#: The words of one angle in a table of rotations. Every record starts at a multiple of this.
ANGLE_WORDS = 8


@dataclass(frozen=True)
class Table:
    words: Bits
    #: The positions of the first word of the rotations, and of the word after their last.
    rotations: NDArray[np.int64]

    @property
    def pieces(self) -> Records:
        """A view, so a change to a piece changes the table."""
        count = int(self.words[: words(TABLE_HEAD)].view(TABLE_HEAD)["pieces"][0])
        return self.words[words(TABLE_HEAD) :][: count * words(PIECE)].view(PIECE)

    def has_estimates(self, bases: Bits) -> Mask:
        """Which of these blocks have residuals that vary, and that the device only estimates."""
        pieces = self.pieces
        is_inexact = (pieces["kind"] == Kind.POLYNOMIAL) & (pieces["margin"] > 0)
        before = np.append(0, np.cumsum(is_inexact | (pieces["kind"] == Kind.ROTATION)))
        first, last = np.searchsorted(pieces["last"].copy(), [bases, bases + (BLOCK_LANES - 1)])
        found: Mask = before[last + 1] > before[first]
        return found

    def has_large_holes(self, bases: Bits) -> Mask:
        """Which of these blocks the device would leave a quarter or more of to the host."""
        pieces = self.pieces
        ends = np.append(0, pieces["last"].astype(np.int64) + 1)
        holes = np.append(0, np.cumsum(np.diff(ends) * (pieces["kind"] == Kind.UNKNOWN)))
        before, after = (np.interp(bases + 0.0 + each, ends, holes) for each in (0, BLOCK_LANES))
        found: Mask = after - before >= BLOCK_LANES // 4
        return found

    def for_width(self, width: int) -> Bits:
        """The words for a judge of this vector width, which loads that many angles at once."""
        first, end = self.rotations
        if width == 1 or first == end:
            return self.words
        angles = self.words[first:end].reshape(-1, width, ANGLE_WORDS).transpose(0, 2, 1)
        return np.concatenate([self.words[:first], angles.ravel(), self.words[end:]])


class Draft:
    """Pieces may be added in any order. Operands that get none are left to the host."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self._records: list[Bits] = []
        self._size = 0
        self._firsts: list[Operands] = []
        self._pieces: list[Records] = []
        self._rotations = np.zeros(2, np.int64)

    def record(self, *parts: ArrayLike) -> int:
        """Store words, and return their position among the records. Negative numbers wrap."""
        joined = np.concatenate([np.ravel(part).astype(np.uint32) for part in parts])
        padding = np.zeros(-len(joined) % ANGLE_WORDS, np.uint32)
        self._records += [joined, padding]
        self._size += len(joined) + len(padding)
        return self._size - len(joined) - len(padding)

    def record_rotations(self, angles: ArrayLike) -> int:
        position = self.record(angles)
        self._rotations = np.array([position, self._size])
        return position

    def add(self, kind: ArrayLike, firsts: ArrayLike, lanes: int, **fields: ArrayLike) -> None:
        """Add a piece for each first operand. `fields` are those of a PIECE."""
        starts = np.atleast_1d(np.asarray(firsts, np.int64))
        pieces = np.zeros(len(starts), PIECE)
        defaults = {"lowest_field": 1, "highest_field": TOP_FIELD}
        for name, values in (
            defaults | fields | {"kind": kind, "last": starts - 1 + lanes}
        ).items():
            pieces[name] = np.asarray(values).astype(np.uint32)
        self._firsts.append(starts)
        self._pieces.append(pieces)

    def finished(self) -> Table:
        pieces = self._in_order()
        padding = np.zeros(-len(pieces) * words(PIECE) % ANGLE_WORDS, np.uint32)
        records_at = words(TABLE_HEAD) + len(pieces) * words(PIECE) + len(padding)
        pieces["record"] += records_at
        head = np.zeros(1, TABLE_HEAD)
        zeros = oracle.reference(self.kernel, np.array([[0, F32.sign]], np.uint32))
        may_flush = zeros.defined & (self.kernel.operands == "float")
        head["flushed"] = np.where(may_flush, F32.canonical(zeros.bits), NO_LANE)
        numbers = np.searchsorted(pieces["last"], np.arange(0, 2**32, SLICE_LANES, dtype=np.uint32))
        head["index"] = words(TABLE_HEAD) + numbers * words(PIECE)
        head["pieces"] = len(pieces)
        parts = head.view(np.uint32), pieces.view(np.uint32), padding, *self._records
        return Table(np.concatenate(parts), self._rotations + records_at)

    def _in_order(self) -> Records:
        """The pieces in order, with the holes filled and with equal neighbours joined."""
        firsts = np.sort(np.concatenate([*self._firsts, [2**32]]))
        pieces = np.concatenate([np.zeros(0, PIECE), *self._pieces])
        ends = np.sort(np.concatenate([[0], pieces["last"].astype(np.int64) + 1]))
        assert (ends <= firsts).all(), "pieces overlap"
        holes = np.zeros((ends < firsts).sum(), PIECE)
        holes["kind"], holes["last"] = Kind.UNKNOWN, firsts[ends < firsts] - 1
        pieces = np.concatenate([pieces, holes])
        pieces = pieces[np.argsort(pieces["last"])]
        rest = pieces.view(np.uint32).reshape(len(pieces), -1)[:, 1:]
        return np.compress(np.append((rest[:-1] != rest[1:]).any(axis=1), True), pieces)
