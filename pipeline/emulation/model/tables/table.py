"""A function of an index that meets all its targets."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ....wording import plural
from ..c_file import CFile, plus
from .corrections import Corrections
from .fitting import smallest_fit
from .packing import Integers, shared_zero_bits
from .pieces import Pieces
from .targets import Targets

#: Low bits of the index count as ignored if they matter for at most this share of the indices.
_MOST_OUTLIERS = 2.0**-18


@dataclass(frozen=True, eq=False)
class Table:
    """`(pieces + corrections)(index >> ignored_bits) * 2^zero_bits + base + outliers(index)`."""

    ignored_bits: int
    zero_bits: int
    base: int
    pieces: Pieces
    corrections: Corrections
    #: For the few indices whose ignored bits do matter, as where 1 / 2^n is made exact.
    outliers: Corrections

    @classmethod
    def fit(cls, targets: Targets) -> Self:
        """The number of targets must be a power of two, and some must be known."""
        ignored_bits = _ignored_bits(targets)
        kept = targets[(1 << ignored_bits) // 2 :: 1 << ignored_bits]
        is_known = kept.is_known
        base = int(kept.low[is_known].min())
        low, high = kept.low - base * is_known, kept.high - base * is_known
        zero_bits = shared_zero_bits(low) if np.array_equal(low, high) else 0
        fit = smallest_fit(Targets(low >> zero_bits, high >> zero_bits))
        none = Corrections.of(np.zeros(0, np.int64))
        table = cls(ignored_bits, zero_bits, base, fit.pieces, fit.corrections, none)
        if not ignored_bits:
            return table
        outliers = Corrections.of(targets.shortfall(table(np.arange(len(targets)))))
        return cls(ignored_bits, zero_bits, base, fit.pieces, fit.corrections, outliers)

    @property
    def size(self) -> int:
        """The bytes of its arrays."""
        return self.pieces.rows.size + self.corrections.size + self.outliers.size

    @property
    def corrected(self) -> int:
        return len(self.corrections) + len(self.outliers)

    def __call__(self, indices: Integers) -> Integers:
        kept, scheme, pieces = indices >> self.ignored_bits, self.pieces.scheme, self.pieces
        piece, x = kept >> scheme.x_bits, kept & (1 << scheme.x_bits) - 1
        sums = pieces.c0[piece] + scheme.terms(pieces.c1[piece], pieces.c2[piece], x)
        values = (sums >> scheme.fraction_bits) + self.corrections.at(kept)
        scaled: Integers = (values << self.zero_bits) + self.base
        return scaled + self.outliers.at(indices)

    def call(self, c: CFile, index: str) -> str:
        """Define the table's function, which returns an int64_t, and return a call to it."""
        name = c.name("table", self)
        body = []
        if len(self.outliers):
            body.append(f"int64_t outlier = {self.outliers.call(c, 'index')};")
        if self.ignored_bits:
            body.append(f"index >>= {self.ignored_bits};")
        body += self.pieces.statements(c, f"{name}_pieces")
        if len(self.corrections):
            body.append(f"value += {self.corrections.call(c, 'index')};")
        scale = f" * {1 << self.zero_bits}" if self.zero_bits else ""
        body.append(f"return value{scale}{plus(self.base)}{' + outlier' * bool(self.outliers)};")
        c.function(f"{self}.", f"static int64_t {name}(uint32_t index)", body)
        return f"{name}({index})"

    def __str__(self) -> str:
        parts = [str(self.pieces)]
        if self.ignored_bits:
            parts.append(f"ignores the index's low {plural(self.ignored_bits, 'bit')}")
        if self.zero_bits:
            parts.append(f"values are in steps of 2^{self.zero_bits}")
        parts.append(plural(self.corrected, "correction") if self.corrected else "no corrections")
        return "; ".join(parts)


def _ignored_bits(targets: Targets) -> int:
    if not targets.is_known.all():
        return 0
    changes = np.flatnonzero(np.diff(targets.low) | np.diff(targets.high)) + 1
    bits = len(targets).bit_length() - 1
    while bits and np.count_nonzero(changes % (1 << bits)) > _MOST_OUTLIERS * len(targets):
        bits -= 1
    # A rare change between long flat stretches is a step of the function, and not an outlier.
    while bits and _differing(targets, bits) > _MOST_OUTLIERS * len(targets):
        bits -= 1
    return bits


def _differing(targets: Targets, bits: int) -> int:
    """How many targets differ from the middle one of their group of 2^bits."""
    groups, middle = targets.in_pieces(bits), [1 << bits - 1]
    return int(
        ((groups.low != groups.low[:, middle]) | (groups.high != groups.high[:, middle])).sum()
    )
