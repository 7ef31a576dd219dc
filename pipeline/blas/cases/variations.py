"""Varying the choices, strides and scalars of directed cases, so that few cases cover many paths.

A "combination" gives a value to each of a routine's choices, such as layout=row with trans=T.
"""

import itertools
import random
from collections.abc import Callable, Sequence
from typing import Any

from ..routines.operands import Matrix, Vector
from ..routines.routine import Routine
from ..routines.scalars import Choice, Stride
from .case import LibraryChoices, usual_values
from .values import EXACT

#: Some of the `name=value` fields of a case's text.
Fields = dict[str, Any]

# Pairs for alpha and beta, or c and s. Libraries have their own paths for 1 and for beta = 0.
_INTEGERS = ((-2, 3), (1, 0), (2, -1), (1, 1), (-1, 2))
_FRACTIONS = (0.7, -1.3)
# Pairs for incx and incy.
_STRIDES = ((2, -3), (-1, 1), (1, 2), (-2, -1), (3, 1))


def combinations(routine: Routine, values_of: Callable[[Choice], Sequence[Any]]) -> list[Fields]:
    """Every combination of the choices. Strides are left out."""
    choices = {s.name: values_of(s) for s in routine.scalars if type(s) is Choice}
    rows = itertools.product(*choices.values())
    return [dict(zip(choices, row, strict=True)) for row in rows]


def shape_from(routine: Routine, length: int, step: int = 1) -> Fields:
    """Sizes that start at `length`. They differ, so that mistaking one for another shows."""
    return {size.name: length + step * i for i, size in enumerate(routine.sizes)}


def path_lengths(routine: Routine) -> tuple[int, ...]:
    """A length for scalar code, one for whole SIMD vectors or tiles and a tail, one for threads."""
    return (3, 67) if routine.has_matrix else (3, 67, 12287)


def nonzero_reals(routine: Routine) -> Fields:
    """Integers for alpha and the like. None is 0, so every operand is read."""
    return dict(zip(routine.real_names, _INTEGERS[0], strict=False))


class Variations:
    """Each call gives the next variation, in an order that depends only on the routine's name."""

    def __init__(self, routine: Routine, choices: LibraryChoices) -> None:
        self._routine, self._choices = routine, choices
        #: Every combination that the library supports.
        self.combinations = combinations(routine, lambda choice: usual_values(choice, choices))
        # Of Python's generator, only `random()` is promised to give the same numbers for ever.
        self._random = random.Random(routine.name).random
        self._integers, self._strides = itertools.cycle(_INTEGERS), itertools.cycle(_STRIDES)
        self._seeds, self._strided = itertools.count(), itertools.cycle((False, True))

    def pick(self, count: int, among: Sequence[Fields] | None = None) -> list[Fields]:
        """Combinations in pairs that differ as much as they can, so two cover every value."""
        left = sorted(self.combinations if among is None else among, key=lambda _: self._random())
        chosen: list[Fields] = []
        while left and len(chosen) < count:
            last = chosen[-1] if len(chosen) % 2 else {}
            chosen.append(min(left, key=lambda other: len(other.items() & last.items())))
            left.remove(chosen[-1])
        return chosen

    def pick_one(self) -> Fields:
        # With the flag -2, srotm does nothing, so the case would test little.
        return self.pick(1, [c for c in self.combinations if c.get("flag") != -2] or None)[0]

    def stridings(self, both: bool) -> tuple[bool, ...]:
        """The values of `strided` to use. Only vectors have a path for each, and so need `both`."""
        has_vector = any(isinstance(operand, Vector) for operand in self._routine.operands)
        return (False, True) if both and has_vector else (next(self._strided),)

    def exact_case(self, fields: Fields, strided: bool) -> Fields:
        """Complete a case with integers. A `strided` case has gaps in its vectors and matrices."""
        return self._completed(fields, strided, next(self._integers)) | {"values": EXACT}

    def rounded_case(self, fields: Fields, strided: bool) -> Fields:
        """Complete a case with fractions, so that the library has to round."""
        return self._completed(fields, strided, _FRACTIONS) | {"values": "uniform"}

    def negative_strides(self) -> Fields:
        return self._supported_strides((-2, -3))

    def padded(self, fields: Fields) -> Fields:
        matrices = (operand for operand in self._routine.operands if isinstance(operand, Matrix))
        leading = (scalar for matrix in matrices for scalar in matrix.implied_scalars)
        return fields | {scalar.name: int(scalar.simplest(fields)) + 3 for scalar in leading}

    def _completed(self, fields: Fields, strided: bool, reals: Sequence[float]) -> Fields:
        named_reals = dict(zip(self._routine.real_names, reals, strict=False))
        case = {"seed": next(self._seeds), **named_reals} | fields
        return self.padded(self._supported_strides(next(self._strides)) | case) if strided else case

    def _supported_strides(self, steps: Sequence[int]) -> Fields:
        """A step that is not supported, or a lone vector's step of 1, becomes the least over 1."""
        strides = [scalar for scalar in self._routine.scalars if isinstance(scalar, Stride)]
        found: Fields = {}
        for stride, step in zip(strides, steps, strict=False):
            usual = usual_values(stride, self._choices)
            other = next((value for value in usual if int(value) > 1), usual[-1])
            found[stride.name] = step if step in usual and (step, len(strides)) != (1, 1) else other
        return found
