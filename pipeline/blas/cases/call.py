"""One call's memory, with poison wherever the routine may not read.

Poison is a signalling NaN that differs from place to place. So reading it spoils the output, and
any arithmetic on it, or a copy from one gap to another, changes its bits.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ...arrays.metrics import Expected
from ...floats import F32, Bits, Doubles, Mask
from ...floats.mode import default_mode
from .operands import Operand, Positions
from .routine import Routine
from .scalars import Real, Scalars

Floats = NDArray[np.float32]

#: Poisoned elements on each side of an array. They take 4 KiB, the alignment that an M1 Max and
#: Mesa's Clover require of a sub-buffer.
GUARD = 1024

# Poison repeats, so that it compresses, but at a prime distance that no stride or tile shares.
_PERIOD = 251
# The poison at an array's first element. It is fixed, so that a case always means the same bits.
_PHASE = 5


@dataclass(frozen=True)
class Placed:
    """One operand, laid out."""

    #: Its flat array, between guards.
    bits: Bits
    #: Each element's place in `bits`.
    positions: Positions
    #: The elements that the call must write.
    written: Mask
    #: The whole operand as the reference sees it.
    values: Doubles


@dataclass(frozen=True)
class Call:
    routine: Routine
    scalars: Scalars
    operands: Mapping[str, Placed]

    @classmethod
    def of(
        cls,
        routine: Routine,
        scalars: Scalars,
        values: Mapping[str, Doubles],
        lenient: bool = False,
    ) -> Self:
        """From each operand's values, in its own shape. They are rounded to float32.

        If `lenient`, an operand that a scalar of 0 multiplies holds its values, and not poison.
        """
        idle = routine.is_idle(scalars)
        with default_mode():
            placed = {
                operand.name: _placed(operand, number, scalars, values[operand.name], idle, lenient)
                for number, operand in enumerate(routine.operands)
            }
        return cls(routine, scalars, placed)

    def expected(self) -> dict[str, Expected]:
        """What the reference says of each output."""
        arrays = {name: placed.values for name, placed in self.operands.items()}
        return self.routine.expected({**self.scalars, **arrays})

    def arguments(self) -> dict[str, Any]:
        """For one attempt, in order. Each array is new, so no attempt sees another's output."""
        arguments: dict[str, Any] = {}
        with default_mode():
            for parameter in self.routine.signature:
                name = parameter.name
                if isinstance(parameter, Operand):
                    whole = self.operands[name].bits.view(np.float32).copy()
                    arguments[name] = whole[GUARD:-GUARD]
                elif isinstance(parameter, Real):
                    arguments[name] = np.float32(self.scalars[name])
                else:
                    arguments[name] = self.scalars[name]
        return arguments


def with_guards(array: Floats) -> Floats:
    """All the memory around one of `Call.arguments`, for a subject that copies it to a device."""
    assert array.base is not None
    return array.base


def poison(number: int, count: int) -> Bits:
    """For the operand with this number."""
    return np.tile(_cycle(number), count // _PERIOD + 1)[:count]


@functools.cache
def _cycle(number: int) -> Bits:
    cycle = np.arange(_PERIOD, dtype=np.uint32) + (F32.infinity | number + 1 << 8)
    return np.roll(cycle, GUARD - _PHASE)


def _placed(
    operand: Operand, number: int, scalars: Scalars, values: Doubles, idle: bool, lenient: bool
) -> Placed:
    positions, held = GUARD + operand.positions(scalars), operand.held(scalars)
    read = held & operand.is_read(scalars)
    given = F32.cast(values)
    bits = poison(number, operand.extent(scalars) + 2 * GUARD)
    filled = held if lenient and operand.times else read
    if read.all():  # Masks are slow on large operands.
        bits[positions], seen = given, F32.values(given)
    else:
        bits[positions[filled]], seen = given[filled], np.where(read, F32.values(given), 0.0)
    whole = operand.completed(seen, scalars)
    return Placed(bits, positions, held & (operand.role != "in" and not idle), whole)
