"""A case: one set of arguments for a routine, and the text that `--case` takes for it."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from ...exceptions import InputError
from ...floats import F32, Doubles, Mask
from ...floats.mode import default_mode
from ...floats.text import decimal_text
from ..routines.operands import Operand
from ..routines.routine import Routine
from ..routines.scalars import Choice, Scalars, Stride, parse_real
from . import values
from .call import Call

#: The values that a library supports, for each choice or stride where they are not the usual ones.
LibraryChoices = Mapping[str, tuple[str | int, ...]]

SEEDS = 2**32

_IDENTITY, _RAMP = "identity", "ramp"
_MOST_ELEMENTS = 2**26
_STYLE = Choice("values", (*values.STYLES, values.EXACT))


@dataclass(frozen=True)
class Case:
    routine: Routine
    scalars: Scalars
    #: The style and the seed from which values.py makes the operands.
    style: str
    seed: int
    #: Operands that the text states: `identity`, `ramp`, or repeated numbers such as `1:-3:3`.
    #: `nan@0:inf@-1` keeps the style's values, and replaces only the first and the last.
    stated_operands: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, routine: Routine, text: str, choices: LibraryChoices) -> Self:
        """From `name=value,...`. A scalar that is left out takes its simplest value."""
        stated = _parse_fields(text)
        scalars: dict[str, Any] = {}
        for scalar in routine.scalars:
            if scalar.name in stated:
                scalars[scalar.name] = scalar.parse(stated.pop(scalar.name), scalars)
            elif isinstance(scalar, Choice):
                scalars[scalar.name] = usual_values(scalar, choices)[0]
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
        generator = {"values": self.style, "seed": self.seed}
        return case_text({**self.scalar_texts, **self.stated_operands, **generator})

    @property
    def scalar_texts(self) -> dict[str, str]:
        return {
            name: real_text(value) if isinstance(value, float) else str(value)
            for name, value in self.scalars.items()
        }

    @property
    def elements(self) -> int:
        return sum(operand.extent(self.scalars) for operand in self.routine.operands)

    @property
    def is_exact(self) -> bool:
        """Whether the finite arguments are integers from which the result follows exactly."""
        reals = [value for value in self.scalars.values() if isinstance(value, float)]
        small = all(value.is_integer() and abs(value) <= 4 for value in reals)
        items = (item for text in self.stated_operands.values() for item in text.split(":"))
        only_special = all(item.startswith(("nan@", "inf@", "-inf@")) for item in items)
        return self.style == values.EXACT and small and only_special

    def is_supported(self, choices: LibraryChoices) -> bool:
        return all(value in choices.get(name, [value]) for name, value in self.scalars.items())

    def require_supported(self, choices: LibraryChoices) -> None:
        """A stated case may have any stride, but its other choices must be supported."""
        for scalar in self.routine.scalars:
            if isinstance(scalar, Choice) and not isinstance(scalar, Stride):
                taken, value = supported_values(scalar, choices), self.scalars[scalar.name]
                if value not in taken:
                    raise InputError(
                        f"expected {scalar.name} to be {' or '.join(map(str, taken))}, since the "
                        f"library's choices list no other; found {value!r}"
                    )

    def call(self, poison_unread: bool = True) -> Call:
        with default_mode():
            operands = {operand.name: self._values(operand) for operand in self.routine.operands}
            return Call.of(self.routine, self.scalars, operands, poison_unread)

    def _values(self, operand: Operand) -> Doubles:
        shape, text = operand.shape(self.scalars), self.stated_operands.get(operand.name)
        if text is None or "@" in text:
            drawn = values.generated(self.style, self.seed, operand.name, shape)
            adapt = operand.made_exact if self.style == values.EXACT else operand.made_valid
            drawn = adapt(drawn, self.scalars)
            return _replaced(drawn, operand.replaceable(self.scalars), text) if text else drawn
        if text == _IDENTITY and len(shape) == 2:
            return np.eye(shape[0], shape[1])
        if text == _RAMP:
            return F32.values(F32.cast(np.arange(1.0, 1 + math.prod(shape)).reshape(shape)))
        return np.resize([parse_real(item) for item in text.split(":")], shape)


def _replaced(drawn: Doubles, replaceable: Mask, text: str) -> Doubles:
    """Apply `value@place` items. Places count row by row, and wrap so that a case can shrink."""
    places, changed = np.flatnonzero(replaceable), drawn.copy()
    for item in text.split(":"):
        number, _, place = item.partition("@")
        if not re.fullmatch(r"-?[0-9]{1,9}", place):
            raise InputError(f"expected a value and its place, such as nan@3; found {item!r}")
        value = parse_real(number)
        if len(places):
            changed.flat[places[int(place) % len(places)]] = value
    return changed


def supported_values(choice: Choice, choices: LibraryChoices) -> tuple[str | int, ...]:
    """The usual values, and then the optional ones that the library lists."""
    listed = (value for value in choice.optional if value in choices.get(choice.name, ()))
    return (*usual_values(choice, choices), *listed)


def usual_values(choice: Choice, choices: LibraryChoices) -> tuple[str | int, ...]:
    """The values that random cases take: the choice's own, less those that the library lacks."""
    taken = choices.get(choice.name, choice.values)
    if found := tuple(value for value in choice.values if value in taken):
        return found
    raise InputError(
        f"expected the library's choices for {choice.name} to include some of {choice.values}; "
        f"found {taken}"
    )


def case_text(fields: Mapping[str, Any]) -> str:
    return ",".join(f"{name}={value}" for name, value in fields.items())


def number_text(bits: int) -> str:
    return decimal_text(bits).removesuffix(".0")


def real_text(value: float) -> str:
    with default_mode():
        return number_text(int(F32.cast(value)))


def _parse_fields(text: str) -> dict[str, str]:
    stated: dict[str, str] = {}
    for item in text.replace(",", " ").split():
        name, equals, value = item.partition("=")
        if not equals or name in stated:
            raise InputError(f"expected a case such as n=3,incx=-2, each name once; found {item!r}")
        stated[name] = value
    return stated
