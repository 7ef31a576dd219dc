"""A case's arguments laid out in memory, with poison wherever the routine must not read.

The poison is a signalling NaN whose payload differs from place to place. So its bits are changed by
any arithmetic on it, and even by a copy from one gap to another.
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
from ..routines.operands import Operand, Positions
from ..routines.routine import Routine
from ..routines.scalars import Real, Scalars

Floats = NDArray[np.float32]

#: Poisoned elements on each side of an array. They take 4 KiB, the alignment that an M1 Max and
#: Mesa's Clover require of a sub-buffer.
GUARD = 1024

# Poison repeats, so that it compresses, but at a prime distance that no stride or tile shares.
_PERIOD = 251
# The poison at an array's first element. It is fixed, so that a case always means the same bits.
_PHASE = 5


@dataclass(frozen=True)
class OperandMemory:
    #: The operand's flat array, between its guards.
    bits: Bits
    #: Each element's index in `bits`.
    positions: Positions
    #: The elements that the call must write.
    written: Mask
    #: The whole operand as the reference sees it.
    values: Doubles


@dataclass(frozen=True)
class Call:
    routine: Routine
    scalars: Scalars
    operands: Mapping[str, OperandMemory]

    @classmethod
    def of(
        cls,
        routine: Routine,
        scalars: Scalars,
        values: Mapping[str, Doubles],
        poison_unread: bool = True,
    ) -> Self:
        """Lay out each operand's `values`, rounded to float32. Call this in `default_mode`.

        Without `poison_unread`, an operand that is multiplied by 0 holds its values all the same.
        """
        is_idle, operands = routine.is_idle(scalars), {}
        for number, operand in enumerate(routine.operands):
            positions, stored = GUARD + operand.positions(scalars), operand.stored(scalars)
            read = stored & operand.is_read(scalars)
            filled = stored if operand.times and not poison_unread else read
            bits = poison(number, operand.extent(scalars) + 2 * GUARD)
            given = F32.cast(values[operand.name])
            seen = F32.values(given)
            if read.all():  # Masks are slow on large operands.
                bits[positions] = given
            else:
                bits[positions[filled]], seen = given[filled], np.where(read, seen, 0.0)
            written = stored & (operand.role != "in" and not is_idle)
            whole = operand.completed(seen, scalars)
            operands[operand.name] = OperandMemory(bits, positions, written, whole)
        return cls(routine, scalars, operands)

    def numbers(self) -> list[Doubles]:
        """The real scalars, and each operand's values."""
        reals = np.array([value for value in self.scalars.values() if isinstance(value, float)])
        return [reals, *(memory.values for memory in self.operands.values())]

    def expected(self) -> dict[str, Expected]:
        """The reference's answer for each output."""
        arrays = {name: memory.values for name, memory in self.operands.items()}
        return self.routine.expected({**self.scalars, **arrays})

    def arguments(self) -> dict[str, Any]:
        """The routine's arguments, in order. The arrays are copies, so a call can be repeated."""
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
    """An array from `Call.arguments`, together with its guards."""
    assert array.base is not None
    return array.base


def poison(number: int, count: int) -> Bits:
    """`count` elements of poison. Each operand's `number` gives other payloads."""
    return np.tile(_cycle(number), count // _PERIOD + 1)[:count]


@functools.cache
def _cycle(number: int) -> Bits:
    cycle = np.arange(_PERIOD, dtype=np.uint32) + (F32.infinity | number + 1 << 8)
    return np.roll(cycle, GUARD - _PHASE)
