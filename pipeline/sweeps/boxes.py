"""Boxes of inputs, which give each operand a run of bit patterns, and the blocks in them."""

import hashlib
import heapq
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..catalogue import Kernel
from ..catalogue.inputs.blocks import BLOCK, BLOCK_LANES, Blocks
from ..floats import F32
from ..lanes import MAX_ARITY


class Side(NamedTuple):
    """The `size` bit patterns from `low` on, which all have one sign."""

    low: int
    size: int

    @classmethod
    def between(cls, low: int, high: int) -> "Side":
        return cls(low, max(high - low + 1, 0))

    @property
    def high(self) -> int:
        return self.low + self.size - 1

    def cut_to(self, other: "Side") -> "Side":
        return Side.between(max(self.low, other.low), min(self.high, other.high))


#: A side for each operand. The first side lies in one binade.
Box = tuple[Side, ...]


def volume(box: Box) -> int:
    return math.prod(side.size for side in box)


def binade_of(kernel: Kernel, bits: int) -> Side:
    size = kernel.operand_dtype.fraction_mask + 1
    return Side(bits - bits % size, size)


def by_binade(kernel: Kernel, side: Side) -> Iterator[Side]:
    while side.size:
        yield (part := side.cut_to(binade_of(kernel, side.low)))
        side = Side.between(part.high + 1, side.high)


def halved(boxes: Iterable[Box], *, count: int = 0, most_volume: float = math.inf) -> list[Box]:
    """Halve the largest box along its longest side, until there are enough, all small enough."""
    heap = sorted((-volume(box), box) for box in boxes)
    while heap and -heap[0][0] > (1 if len(heap) < count else most_volume):
        _, box = heapq.heappop(heap)
        row = max(range(len(box)), key=lambda row: box[row].size)
        low, size = box[row]
        for half in (Side(low, size // 2), Side(low + size // 2, size - size // 2)):
            part = (*box[:row], half, *box[row + 1 :])
            heapq.heappush(heap, (-volume(part), part))
    return sorted(box for _, box in heap)


def random_word(*seeds: object) -> int:
    """32 bits that these integers, or tuples of them, fix on every machine."""
    return int.from_bytes(hashlib.blake2s(repr(seeds).encode(), digest_size=4).digest())


def block_in(kernel: Kernel, box: Box, most_lanes: int, seed: object = None) -> Blocks:
    """A block of every input of the box or, if those are too many, of seeded lanes spread over it.

    It has at least an eighth of `most_lanes`, if the box is that large. The key covers the box,
    because `diff` takes two blocks with equal keys, ends and sizes to have equal inputs.
    """
    sides = [*box, *[Side(0, 1)] * (MAX_ARITY - len(box))]
    room, strides, cells = min(most_lanes, BLOCK_LANES), [], []
    for side in sides:
        strides.append(-(-side.size // room))
        cells.append(-(-side.size // strides[-1]))
        room //= cells[-1]
    block, width = np.zeros(1, BLOCK), kernel.operand_dtype.width
    block["base"] = binade_of(kernel, box[0].low).low << F32.width - width
    plain = tuple(map(tuple, box))
    block["key"] = random_word(plain, strides, seed if max(strides) > 1 else None) or 1
    block["step"], block["last"] = 1, math.prod(cells) - 1
    block["width"], block["has_integer"] = width, kernel.ends_with_integer
    block["low"], block["size"] = zip(*sides, strict=True)
    block["stride"], block["cells"] = strides, cells
    block["period"] = [math.prod(cells[row + 1 :]) for row in range(MAX_ARITY)]
    return block


def joined(parts: Sequence[Blocks]) -> Blocks:
    """`np.concatenate`, which is slow on many arrays of records."""
    return np.frombuffer(bytearray().join(part.tobytes() for part in parts), BLOCK)
