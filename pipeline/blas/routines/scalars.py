"""A routine's parameters that are not arrays.

Each kind has `parse`, which reads and checks a value, and `simplest`, which gives its default. Both
take the values of the scalars that come earlier in the routine.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from ...exceptions import InputError
from ...floats import F32
from ...floats.mode import default_mode
from ...floats.text import parse_float

#: One call's scalars by name: ints, strings, and floats that float32 holds exactly.
Scalars = Mapping[str, Any]


@dataclass(frozen=True)
class Size:
    """A length. Random cases go from 1 to `largest`."""

    name: str
    largest: int = 129

    def __post_init__(self) -> None:
        if self.largest < 1:
            raise InputError(f"expected {self.name}'s largest size to be 1 or more")

    def simplest(self, earlier: Scalars) -> int:
        return 1

    def parse(self, text: str, earlier: Scalars) -> int:
        return _whole_number(self.name, text, "0 or more", lambda value: value >= 0)


@dataclass(frozen=True)
class Real:
    """A float32, such as alpha."""

    name: str

    def simplest(self, earlier: Scalars) -> float:
        return 1.0

    def parse(self, text: str, earlier: Scalars) -> float:
        return parse_real(text)


@dataclass(frozen=True)
class Choice:
    """One of a few strings or ints, such as the layout. List the simplest value first."""

    name: str
    values: tuple[str | int, ...]
    _: KW_ONLY
    #: False if the choice is not an argument, and only decides what the operands hold.
    passed: bool = True
    #: Further values, for directed cases only. A library is given only those that it lists.
    optional: tuple[str | int, ...] = ()

    def __post_init__(self) -> None:
        if not self.values:
            raise InputError(f"expected some values for {self.name}; found none")

    def simplest(self, earlier: Scalars) -> str | int:
        return self.values[0]

    def parse(self, text: str, earlier: Scalars) -> str | int:
        by_text = {str(value): value for value in (*self.values, *self.optional)}
        if text not in by_text:
            raise InputError(f"expected {self.name} to be {' or '.join(by_text)}; found {text!r}")
        return by_text[text]


@dataclass(frozen=True)
class Stride(Choice):
    """The step between a vector's elements. A stated case may have one outside `values`."""

    def parse(self, text: str, earlier: Scalars) -> int:
        if any(int(value) < 0 for value in self.values):
            return _whole_number(self.name, text, "other than 0", bool)
        return _whole_number(self.name, text, "1 or more", lambda value: value > 0)


@dataclass(frozen=True)
class LeadingDimension:
    """A matrix's leading dimension."""

    name: str
    #: Gives the smallest value that the matrix allows.
    simplest: Callable[[Scalars], int] = field(repr=False)

    def parse(self, text: str, earlier: Scalars) -> int:
        least = self.simplest(earlier)
        return _whole_number(self.name, text, f"{least} or more", lambda value: value >= least)


Scalar = Size | Real | Choice | LeadingDimension

LAYOUT = Choice("layout", ("col", "row"))
UPLO = Choice("uplo", ("U", "L"))
SIDE = Choice("side", ("L", "R"))
DIAG = Choice("diag", ("N", "U"))
# C is the conjugate transpose, which for real numbers is the transpose.
TRANS = Choice("trans", ("N", "T"), optional=("C",))
ALPHA, BETA = Real("alpha"), Real("beta")


def parse_real(text: str) -> float:
    """The nearest float32, an infinity or NaN."""
    bits = F32.quiet_nan if text.lower() == "nan" else parse_float(text)
    with default_mode():
        return float(F32.values(np.array(bits, np.uint32)))


def _whole_number(name: str, text: str, wanted: str, is_valid: Callable[[int], bool]) -> int:
    if not re.fullmatch(r"-?[0-9]{1,9}", text) or not is_valid(int(text)):
        raise InputError(f"expected {name} to be a whole number, {wanted}; found {text!r}")
    return int(text)
