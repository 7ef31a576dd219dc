"""What a table must give: a range of allowed values for each index."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ....floats import Mask, Selection
from .packing import Integers

#: An index that was never seen allows everything from minus this up to this.
UNLIMITED = 1 << 60


@dataclass(frozen=True)
class Targets:
    """Both ends are allowed. They differ where a device rounds a value before it is seen."""

    low: Integers
    high: Integers

    @classmethod
    def unknown(cls, count: int) -> Self:
        return cls(np.full(count, -UNLIMITED), np.full(count, UNLIMITED))

    @classmethod
    def exactly(cls, values: Integers) -> Self:
        return cls(values, values)

    def __len__(self) -> int:
        return len(self.low)

    def __getitem__(self, chosen: Selection | tuple[Selection, ...]) -> Self:
        return type(self)(self.low[chosen], self.high[chosen])

    @property
    def is_known(self) -> Mask:
        return self.high < UNLIMITED

    def in_pieces(self, piece_bits: int) -> Self:
        """A row for each piece of 2^piece_bits indices."""
        shape = -1, 1 << piece_bits
        return type(self)(self.low.reshape(shape), self.high.reshape(shape))

    def shortfall(self, values: Integers) -> Integers:
        """The least that must be added to each value to bring it within its range."""
        amounts: Integers = np.clip(values, self.low, self.high) - values
        return amounts

    def narrow(self, indices: Integers, allowed: "Targets") -> int:
        """Take in more observations. Those that contradict the others are left out, and counted."""
        low = np.maximum(self.low[indices], allowed.low)
        high = np.minimum(self.high[indices], allowed.high)
        agrees = low <= high
        self.low[indices[agrees]], self.high[indices[agrees]] = low[agrees], high[agrees]
        # If an index repeats, its last observation has won, and the earlier ones may contradict it.
        return int(((self.low[indices] > allowed.high) | (self.high[indices] < allowed.low)).sum())
