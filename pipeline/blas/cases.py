"""One set of arguments for a routine, and the line of text that stands for it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from ..exceptions import InputError
from ..floats.bits import Doubles, to_bits, to_doubles
from ..floats.mode import default_mode
from ..floats.text import decimal_text
from ..routines import Choice, Routine
from ..routines.memory import Call
from ..routines.operands import Operand
from ..routines.scalars import Scalars, parse_finite
from . import values

#: The values that a library takes, for the choices and strides where it does not take all.
Choices = Mapping[str, tuple[str | int, ...]]

SEEDS = 2**32

_IDENTITY, _RAMP = "identity", "ramp"
_MOST_ELEMENTS = 2**26
_STYLE = Choice("values", tuple(values.STYLES))


@dataclass(frozen=True)
class Case:
    routine: Routine
    scalars: Scalars
    #: The style of the operands' values, and their seed.
    values: str
    seed: int
    #: Operands that are stated instead: `identity`, `ramp`, or repeated numbers such as `1:-3:3`.
    given: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, routine: Routine, text: str, choices: Choices) -> Self:
        """From `name=value,...`. A scalar that is left out takes its simplest value."""
        stated = _pairs(text)
        scalars: dict[str, Any] = {}
        for scalar in routine.scalars:
            if scalar.name in stated:
                scalars[scalar.name] = scalar.parse(stated.pop(scalar.name), scalars)
            elif isinstance(scalar, Choice):
                scalars[scalar.name] = allowed(scalar, choices)[0]
            else:
                scalars[scalar.name] = scalar.simplest(scalars)
        style, seed = _STYLE.parse(stated.pop("values", "uniform"), {}), stated.pop("seed", "0")
        if not (seed.isdecimal() and len(seed) <= 10 and int(seed) < SEEDS):
            raise InputError(f"expected a case's seed to be 0 to {SEEDS - 1}; found {seed!r}")
        operands = [operand.name for operand in routine.operands]
        if unknown := stated.keys() - operands:
            names = ", ".join([*scalars, *operands, "values", "seed"])
            raise InputError(f"a case of {routine.name} may state {names}; found {min(unknown)!r}")
        for operand in routine.operands:
            if (extent := operand.extent(scalars)) > _MOST_ELEMENTS:
                raise InputError(
                    f"expected at most {_MOST_ELEMENTS:,} elements in {operand.name}; "
                    f"found {extent:,}"
                )
        return cls(routine, scalars, str(style), int(seed), stated)

    def __str__(self) -> str:
        stated = {**self.scalar_texts, **self.given, "values": self.values, "seed": self.seed}
        return ",".join(f"{name}={value}" for name, value in stated.items())

    @property
    def scalar_texts(self) -> dict[str, str]:
        with default_mode():
            return {
                name: number_text(int(to_bits(value))) if isinstance(value, float) else str(value)
                for name, value in self.scalars.items()
            }

    def fits(self, choices: Choices) -> bool:
        return all(value in choices.get(name, [value]) for name, value in self.scalars.items())

    def call(self) -> Call:
        with default_mode():
            operands = {operand.name: self._values(operand) for operand in self.routine.operands}
        return Call.of(self.routine, self.scalars, operands)

    def _values(self, operand: Operand) -> Doubles:
        shape, text = operand.shape(self.scalars), self.given.get(operand.name)
        if text is None:
            drawn = values.generated(self.values, self.seed, operand.name, shape)
            return operand.valid(drawn, self.scalars)
        if text == _IDENTITY and len(shape) == 2:
            return np.eye(shape[0], shape[1])
        if text == _RAMP:
            return to_doubles(to_bits(np.arange(1.0, 1 + math.prod(shape)).reshape(shape)))
        return np.resize([parse_finite(operand.name, item) for item in text.split(":")], shape)


def allowed(choice: Choice, choices: Choices) -> tuple[str | int, ...]:
    taken = choices.get(choice.name, choice.values)
    if found := tuple(value for value in choice.values if value in taken):
        return found
    raise InputError(
        f"expected the library's choices for {choice.name} to have some of {choice.values}; "
        f"found {taken}"
    )


def number_text(bits: int) -> str:
    return decimal_text(bits).removesuffix(".0")


def _pairs(text: str) -> dict[str, str]:
    stated: dict[str, str] = {}
    for item in text.replace(",", " ").split():
        name, equals, value = item.partition("=")
        if not equals or name in stated:
            raise InputError(f"expected a case such as n=3,incx=-2, each name once; found {item!r}")
        stated[name] = value
    return stated
