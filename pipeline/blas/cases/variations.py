"""Varying the choices, strides and scalars of directed cases, so that few cases cover many."""

import itertools
import random
from collections.abc import Sequence
from typing import Any

from .cases import Choices, allowed
from .routines import Choice, Matrix, Real, Routine, Vector
from .routines.scalars import Stride
from .values import EXACT

#: Some of a case's scalars and operands, by name.
Stated = dict[str, Any]

# Pairs for alpha and beta, or c and s. Libraries have their own paths for 1 and for beta = 0.
_INTEGERS = ((-2, 3), (1, 0), (2, -1), (1, 1), (-1, 2))
_FRACTIONS = (0.7, -1.3)
_STEPS = ((2, -3), (-1, 1), (1, 2), (-2, -1), (3, 1))


class Variations:
    """Each method takes its next turn, in an order that depends only on the routine's name."""

    def __init__(self, routine: Routine, choices: Choices) -> None:
        self._routine, self._choices = routine, choices
        named = [scalar for scalar in routine.scalars if type(scalar) is Choice]
        values = [[(choice.name, value) for value in allowed(choice, choices)] for choice in named]
        #: Every combination of the choices that the library takes.
        self.mixes: list[Stated] = [dict(mix) for mix in itertools.product(*values)]
        # Of Python's generator, only `random()` is promised to give the same numbers for ever.
        self._random = random.Random(routine.name).random
        self._integers, self._steps = itertools.cycle(_INTEGERS), itertools.cycle(_STEPS)
        self._seeds, self._strided = itertools.count(), itertools.cycle((False, True))

    def some(self, mixes: Sequence[Stated], count: int) -> list[Stated]:
        """In pairs that differ in as many choices as they can, so that two cover every value."""
        left, chosen = sorted(mixes, key=lambda _: self._random()), list[Stated]()
        while left and len(chosen) < count:
            last = chosen[-1] if len(chosen) % 2 else {}
            chosen.append(min(left, key=lambda mix: len(mix.items() & last.items())))
            left.remove(chosen[-1])
        return chosen

    def next_mix(self) -> Stated:
        # srotm's flag -2 does nothing, so it would waste the turn.
        return self.some([mix for mix in self.mixes if mix.get("flag") != -2] or self.mixes, 1)[0]

    def stridings(self, both: bool) -> tuple[bool, ...]:
        """Whether to space the elements out. Only vectors have a separate path for that."""
        has_vector = any(isinstance(operand, Vector) for operand in self._routine.operands)
        return (False, True) if both and has_vector else (next(self._strided),)

    def exact(self, stated: Stated, strided: bool) -> Stated:
        return self._completed(stated, strided, next(self._integers)) | {"values": EXACT}

    def rounded(self, stated: Stated, strided: bool) -> Stated:
        return self._completed(stated, strided, _FRACTIONS) | {"values": "uniform"}

    def backwards(self) -> Stated:
        """Strides that are not 1 in size, and negative wherever they can be."""
        return self._strides((-2, -3))

    def padded(self, stated: Stated) -> Stated:
        matrices = (operand for operand in self._routine.operands if isinstance(operand, Matrix))
        leading = (scalar for matrix in matrices for scalar in matrix.followers)
        return stated | {scalar.name: int(scalar.simplest(stated)) + 3 for scalar in leading}

    def _completed(self, stated: Stated, strided: bool, reals: Sequence[float]) -> Stated:
        names = (scalar.name for scalar in self._routine.scalars if isinstance(scalar, Real))
        whole = {"seed": next(self._seeds), **dict(zip(names, reals, strict=False))} | stated
        return self.padded(self._strides(next(self._steps)) | whole) if strided else whole

    def _strides(self, steps: Sequence[int]) -> Stated:
        """These, or where the routine or the library does not take one, its least stride over 1."""
        strides = [scalar for scalar in self._routine.scalars if isinstance(scalar, Stride)]
        found: Stated = {}
        for stride, step in zip(strides, steps, strict=False):
            taken = allowed(stride, self._choices)
            other = next((value for value in taken if int(value) > 1), taken[-1])
            found[stride.name] = step if step in taken and (step, len(strides)) != (1, 1) else other
        return found
