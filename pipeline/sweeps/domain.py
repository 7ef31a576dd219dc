"""The inputs that a sweep's ranges allow, for each operand of a kernel."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..catalogue import Kernel
from ..catalogue.inputs import special_lanes
from ..catalogue.inputs.blocks import BLOCK_LANES, MOST_EXPONENT, Blocks
from ..exceptions import InputError
from ..floats import F32, Bits, Mask
from ..floats.mode import default_mode
from ..floats.text import Range
from . import boxes
from .boxes import Box, Side

OPERAND_NAMES = ("x", "y", "z")
#: `LO:HI`, `NAME=LO:HI`, a list of those, or a mapping from names to `LO:HI`.
RangeOption = str | Sequence[str] | Mapping[str, str] | None
#: For each operand in turn, its range or None. Those after the last range are left out.
Ranges = tuple[Range | None, ...]

#: Each block of the random pass gives the search a place to start from, so there are many.
_RANDOM_BOXES = 1024
_LEAST_RANDOM_BOX_LANES = 256
#: How many special values of each operand are combined, for two operands and for three.
_COMBINED = {2: 80, 3: 20}


def parse_ranges(option: RangeOption, kernels: Sequence[Kernel]) -> Ranges:
    if isinstance(option, Mapping):
        option = [f"{name}={text}" for name, text in option.items()]
    texts = option if isinstance(option, list | tuple) else [] if option is None else [option]
    found: dict[int, Range] = {}
    for text in texts:
        name, is_named, ends = (part.strip() for part in str(text).rpartition("="))
        if "=" in name:
            raise InputError(f"give one --range for each operand; found {text!r}")
        if is_named and name not in OPERAND_NAMES:
            raise InputError(f"expected x, y or z before the = of a --range; found {text!r}")
        row, within = OPERAND_NAMES.index(name or "x"), Range.parse(ends)
        if row in found:
            raise InputError(f"expected one --range for {OPERAND_NAMES[row]}; found several")
        if not is_named and (several := ", ".join(k.name for k in kernels if k.arity > 1)):
            raise InputError(
                f"a plain --range is for kernels of one operand, and not for {several}: name the "
                f"operand, as in --range x={ends}"
            )
        if lacking := ", ".join(kernel.name for kernel in kernels if kernel.arity <= row):
            raise InputError(f"--range {text} names an operand that {lacking} does not have")
        found[row] = within
    return tuple(found.get(row) for row in range(max(found, default=-1) + 1))


def ranges_text(ranges: Ranges, kernels: Sequence[Kernel]) -> str | None:
    """As a run stores them. A sweep of unary kernels names no operand."""
    if ranges and all(kernel.arity == 1 for kernel in kernels):
        return str(ranges[0])
    named = zip(OPERAND_NAMES, ranges, strict=False)
    return " ".join(f"{name}={within}" for name, within in named if within) or None


@dataclass(frozen=True)
class Domain:
    kernel: Kernel
    ranges: Ranges
    #: For each operand, its bit patterns: a side for each sign that it may have.
    sides: tuple[tuple[Side, ...], ...]

    @classmethod
    def of(cls, kernel: Kernel, ranges: Ranges = ()) -> Self:
        sides = [
            (_integers if row == _integer_row(kernel) else _floats)(kernel, within)
            for row, within in itertools.zip_longest(range(kernel.arity), ranges)
        ]
        return cls(kernel, ranges, tuple(tuple(s for s in each if s.size) for each in sides))

    @property
    def inputs(self) -> int:
        return math.prod(sum(side.size for side in each) for each in self.sides)

    def holds(self, operand_bits: Bits) -> Mask:
        by_operand = [self._holds(row, bits) for row, bits in enumerate(operand_bits)]
        inside: Mask = np.all(by_operand, axis=0)
        return inside

    def room_around(self, lane: Sequence[int]) -> Box:
        """The largest box that holds one of the domain's inputs."""
        first, *others = (
            next(side for side in sides if side.low <= bits <= side.high)
            for sides, bits in zip(self.sides, lane, strict=True)
        )
        return first.cut_to(boxes.binade_of(self.kernel, lane[0])), *others

    def every_input(self) -> Blocks:
        small = boxes.halved(self._boxes(self.sides), most_volume=BLOCK_LANES)
        return boxes.joined([boxes.block_in(self.kernel, box, BLOCK_LANES) for box in small])

    def random_pass(self, lanes: int, seed: int) -> Blocks:
        """Up to this many lanes, all different, spread evenly over the bit patterns."""
        sides, row = list(self.sides), _integer_row(self.kernel)
        if row is not None and len(self.ranges) <= row:
            sides[row] = _between_integers(-MOST_EXPONENT, MOST_EXPONENT)
        count = min(_RANDOM_BOXES, lanes // _LEAST_RANDOM_BOX_LANES)
        parts = boxes.halved(self._boxes(sides), count=max(count, -(-lanes // BLOCK_LANES)))
        chosen = []
        # The small boxes go first, so that the others get the lanes for which those have no room.
        for done, box in enumerate(sorted(parts, key=boxes.volume)):
            if share := lanes // (len(parts) - done):
                chosen.append(boxes.block_in(self.kernel, box, share, seed))
                lanes -= int(chosen[-1]["last"][0]) + 1
        return boxes.joined(chosen)

    def special_lanes(self) -> Bits:
        """Every combination of the ranges' ends and of the special values between them."""
        rows = []
        for row, specials in enumerate(special_lanes(self.kernel)):
            ends = [end for side in self.sides[row] for end in (side.low, side.high)]
            values = dict.fromkeys([*ends, *specials[self._holds(row, specials)].tolist()])
            rows.append(np.array(list(values)[: _COMBINED[self.kernel.arity]], np.uint32))
        return np.array(np.meshgrid(*rows, indexing="ij")).reshape(len(rows), -1)

    def _holds(self, row: int, bits: Bits) -> Mask:
        inside = np.zeros(len(bits), bool)
        for side in self.sides[row]:
            inside |= (side.low <= bits) & (bits <= side.high)
        return inside

    def _boxes(self, sides: Sequence[Sequence[Side]]) -> list[Box]:
        firsts = [part for side in sides[0] for part in boxes.by_binade(self.kernel, side)]
        return list(itertools.product(firsts, *sides[1:]))


def _integer_row(kernel: Kernel) -> int | None:
    return kernel.arity - 1 if kernel.ends_with_integer else None


def _floats(kernel: Kernel, within: Range | None) -> tuple[Side, Side]:
    sign = kernel.operand_dtype.sign
    if within is None:
        return Side(0, sign), Side(sign, sign)
    low, high = within.ordinals_in(kernel.operand_dtype)
    return Side.between(max(low, 0), high), Side.between(sign + max(-high, 0), sign - low)


def _integers(kernel: Kernel, within: Range | None) -> tuple[Side, Side]:
    """In a sweep, an integer has as many bits as the floats beside it."""
    limit = kernel.operand_dtype.sign
    if within is None:
        return _between_integers(-limit, limit - 1)
    with default_mode():
        ends = F32.values(np.array([within.low_bits, within.high_bits], np.uint32))
    low, high = np.clip(ends, -(2.0**32), 2.0**32).tolist()
    return _between_integers(max(math.ceil(low), -limit), min(math.floor(high), limit - 1))


def _between_integers(low: int, high: int) -> tuple[Side, Side]:
    return Side.between(max(low, 0), high), Side.between(2**32 + low, 2**32 + min(high, -1))
