"""Where an adaptive search looks next: in boxes of many sizes, around the worst lanes so far.

An error can peak in a region of any size and shape, and rounding makes it noisy there. A small box
follows a narrow peak, and a large one gets a new draw of the noise and can reach a higher peak
nearby. So each box gets a random size, and the lanes that it finds decide which sizes were useful.
Every choice here is made with integers, so that a seed means the same on every machine.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from ..backends.sweep_protocol import Records
from ..catalogue import Kernel
from ..catalogue.inputs.blocks import BINADES, MOST_EXPONENT, Blocks
from ..floats import INCOMPARABLE, Mask
from . import boxes
from .boxes import Box, Side, random_word
from .domain import Domain

#: The operands of one lane, as bits.
Lane = tuple[int, ...]

#: One box in so many goes to the lanes whose error says little: see `_is_wild`.
_WILD_SHARE = 8
#: A side may be up to 2^this times longer or shorter than is usual for its box.
_MOST_SKEW = 3
#: If so many boxes in a row have had every input run already, the ranges have little more to give.
_MOST_MISSES = 256


class Steering:
    def __init__(self, domain: Domain, seed: int, box_lanes: int) -> None:
        self._domain, self._kernel, self._seed = domain, domain.kernel, seed
        self._box_lanes, self._draws = box_lanes, itertools.count()
        self._finished: set[Box] = set()

    def blocks(self, lanes: int, around: Sequence[Lane], exactly: Sequence[Lane] = ()) -> Blocks:
        """A round of so many lanes: a block for each lane of `exactly`, and then boxes.

        The boxes go to each lane of `around` in turn. The first of those, and each lane of
        `exactly`, has all its nearest neighbours run too.
        """
        alone = [tuple(Side(bits, 1) for bits in lane) for lane in exactly]
        nearest = (self._nearest(lane) for lane in (*around[:1], *exactly))
        drawn = map(self._drawn, itertools.cycle(around))
        chosen, misses = [], 0
        for box in itertools.chain(alone, nearest, drawn):
            if not lanes or misses == _MOST_MISSES:
                break
            misses = misses + 1 if box in self._finished else 0
            if not misses:
                seed = self._seed, next(self._draws)
                chosen.append(boxes.block_in(self._kernel, box, min(self._box_lanes, lanes), seed))
                lanes -= (size := int(chosen[-1]["last"][0]) + 1)
                if size == boxes.volume(box):
                    self._finished.add(box)
        return boxes.joined(chosen)

    def _nearest(self, lane: Lane) -> Box:
        return self._box_around(lane, [0] * len(lane), self._box_lanes >> len(lane))

    def _drawn(self, lane: Lane) -> Box:
        """The smallest boxes have as many inputs as lanes, and the largest span a binade."""
        seed, most = (self._seed, next(self._draws)), self._kernel.operand_dtype.fraction_width
        least = min(self._box_lanes.bit_length() // len(lane), most)
        level = least + random_word(seed) % (most - least + 1)
        skews = (random_word(seed, row) % (2 * _MOST_SKEW + 1) for row in range(len(lane)))
        powers = [max(level + skew - _MOST_SKEW, 0) for skew in skews]
        if self._kernel.ends_with_integer:  # A few hundred steps take any result out of range.
            powers[-1] %= MOST_EXPONENT.bit_length()
        return self._box_around(lane, powers, self._box_lanes // 2)

    def _box_around(self, lane: Lane, powers: list[int], too_few: int) -> Box:
        """Sides of 2^powers, doubled until the box has enough inputs or has no room to grow."""
        room = self._domain.room_around(lane)
        while True:
            box = tuple(map(_side_around, lane, powers, room))
            if boxes.volume(box) > too_few or box == room:
                return box
            powers = [power + 1 for power in powers]


def _side_around(bits: int, power: int, room: Side) -> Side:
    """2^power patterns, if there is room. Lanes that are close together get the same side."""
    size = min(1 << power, room.size)
    low = bits - size // 4
    low -= low % max(size // 2, 1)
    return Side(min(max(low, room.low), room.high - size + 1), size)


def worst_operands(
    kernel: Kernel, found: Records, regions: int, *, by_share: bool = False
) -> list[Lane]:
    """The worst lane of each of the worst regions, worst first, with a few wild lanes among them.

    Lanes are in one region if each of their operands is in the same binade. With `by_share`, the
    tame lanes are repeated, so that the wild ones get their share of a list that is used in turn.
    """
    errors = np.where(found["ulp"] == INCOMPARABLE, np.inf, found["error"])
    ranked = found[np.lexsort((*found["operands"].T[::-1], -found["ulp"], -errors))]
    is_wild = _is_wild(kernel, ranked)
    tame, wild = (_first_by_region(kernel, ranked[kind], regions) for kind in (~is_wild, is_wild))
    if not (tame and wild):
        return tame or wild
    usual, others = itertools.cycle(tame), itertools.cycle(wild)
    turns = range(1, regions * _WILD_SHARE + 1)
    mixed = [next(usual if turn % _WILD_SHARE else others) for turn in turns]
    return mixed if by_share else list(dict.fromkeys(mixed))[:regions]


def _first_by_region(kernel: Kernel, lanes: Records, regions: int) -> list[Lane]:
    operands = lanes["operands"][:, : kernel.arity]
    binades = (operands >> kernel.operand_dtype.fraction_width).astype(np.int64)
    firsts = np.unique(binades @ BINADES ** np.arange(kernel.arity), return_index=True)[1]
    return list(map(tuple, operands[np.sort(firsts)[:regions]].tolist()))


def _is_wild(kernel: Kernel, lanes: Records) -> Mask:
    """The wrong lanes that are incomparable, or that involve an overflow or an underflow.

    Their errors are huge over whole regions, or are clamped, so they would outrank all the others.
    """
    is_wild: Mask = lanes["ulp"] == INCOMPARABLE
    if not kernel.is_float:
        return is_wild
    dtype = kernel.dtype
    sizes = np.array([lanes["out"], lanes["ref"]]) & dtype.magnitude_mask
    at_an_end = (sizes < dtype.smallest_normal_bits) | (sizes >= dtype.largest_bits)
    is_subnormal = kernel.operand_dtype.is_subnormal(lanes["operands"][:, : kernel.float_operands])
    is_wild |= (lanes["error"] > 1) & (at_an_end.any(axis=0) | is_subnormal.any(axis=1))
    return is_wild
