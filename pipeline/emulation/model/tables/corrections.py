"""Amounts to add at some keys, packed as a sorted list or as one amount for every key."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..c_file import CFile
from .packing import Integers, PackedRows


@dataclass(frozen=True, eq=False)
class Corrections:
    #: In increasing order, and under 2^32.
    keys: Integers
    amounts: Integers

    @classmethod
    def of(cls, amounts: Integers) -> Self:
        """From an amount for every key, most of which may be zero."""
        keys = np.flatnonzero(amounts)
        return cls(keys, amounts[keys])

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def size(self) -> int:
        """In bytes."""
        return sum(rows.size for rows in self._arrays) if len(self) > 1 else 8 * len(self)

    def at(self, keys: Integers) -> Integers:
        if not len(self):
            return np.zeros(len(keys), np.int64)
        places = np.minimum(np.searchsorted(self.keys, keys), len(self) - 1)
        amounts: Integers = self.amounts[places] * (self.keys[places] == keys)
        return amounts

    def call(self, c: CFile, key: str) -> str:
        """Define the function that gives a key's amount, and return a call to it."""
        if len(self) == 1:
            return f"({key} == {self.keys[0]}u ? {self.amounts[0]} : 0)"
        name = c.name("correction", self)
        first, span = int(self.keys[0]), self._span
        guard = [f"key -= {first}u;" * bool(first), f"if (key > {span - 1}u) return 0;"]
        guard = guard if span < 2**32 else []
        signature = f"static int64_t {name}(uint32_t key)"
        if self._low_bits is None:
            (amounts,) = self._arrays
            amounts.define(c, f"{name}_amounts")
            body = [*guard, f"return {amounts.read(f'{name}_amounts', 'key')};"]
            c.function("What to add at a key.", signature, body)
        else:
            comment = (
                f"What to add at a key, which is zero except at {len(self):,} keys. Their low bits "
                "are listed in order, and their high bits select the part of the list to search."
            )
            c.function(comment, signature, [*guard, *self._search(c, name, self._low_bits)])
        return f"{name}({key})"

    def _search(self, c: CFile, name: str, low_bits: int) -> list[str]:
        (starts, entries), of_starts, of_entries = self._arrays, f"{name}_starts", f"{name}_list"
        starts.define(c, of_starts)
        entries.define(c, of_entries)
        return [
            f"int64_t wanted = key & {(1 << low_bits) - 1:#x}u;",
            f"int64_t first = {starts.read(of_starts, f'(key >> {low_bits})')};",
            f"int64_t end = {starts.read(of_starts, f'((key >> {low_bits}) + 1)')};",
            "while (first < end) {",
            "    int64_t middle = (first + end) / 2;",
            f"    int64_t found = {entries.read(of_entries, 'middle')};",
            f"    if (found == wanted) return {entries.read(of_entries, 'middle', 1)};",
            "    if (found < wanted) first = middle + 1;",
            "    else end = middle;",
            "}",
            "return 0;",
        ]

    @property
    def _span(self) -> int:
        return int(self.keys[-1] - self.keys[0]) + 1

    @cached_property
    def _low_bits(self) -> int | None:
        amount_bits = int(max(self.amounts.max(), 0) - min(self.amounts.min(), 0)).bit_length()
        return smallest_layout(len(self), self._span, amount_bits)[1]

    @cached_property
    def _arrays(self) -> list[PackedRows]:
        keys, low_bits = self.keys - self.keys[0], self._low_bits
        if low_bits is None:
            every_amount = np.zeros(self._span, np.int64)
            every_amount[keys] = self.amounts
            return [PackedRows(every_amount)]
        starts = np.searchsorted(keys >> low_bits, np.arange((keys[-1] >> low_bits) + 2))
        return [PackedRows(starts), PackedRows(keys & (1 << low_bits) - 1, self.amounts)]


def smallest_layout(count: int, span: int, amount_bits: int) -> tuple[int, int | None]:
    """About how many bytes corrections need, and how many low bits of each key a list then holds.

    Those are None if it is smaller to store an amount for every key of the span.
    """
    layouts: dict[int | None, int] = {None: span * amount_bits}
    for low_bits in range(1, 32):
        starts = (span >> low_bits) + 2
        layouts[low_bits] = count * (low_bits + amount_bits) + starts * count.bit_length()
    best = min(layouts, key=layouts.__getitem__)
    return layouts[best] // 8 if count else 0, best
