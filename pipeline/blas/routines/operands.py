"""A routine's arrays: where each element lies in memory, and which elements a call may use."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ...exceptions import InputError
from ...floats import Doubles, Mask
from .scalars import LeadingDimension, Scalar, Scalars, Stride

Positions = NDArray[np.intp]
#: The name of a `Size`, a number, or a function of the scalars.
Length = str | int | Callable[[Scalars], int]

_STRIDES = (1, 2, 3, 5)


@dataclass(frozen=True)
class Operand(ABC):
    name: str
    _: KW_ONLY
    role: Literal["in", "out", "inout"] = "in"
    #: The name of the scalar that multiplies the operand. At 0, the operand must not be read.
    times: str | None = None

    def __post_init__(self) -> None:
        if self.role not in ("in", "out", "inout"):
            raise InputError(f"expected the role in, out or inout; found {self.role!r}")

    @abstractmethod
    def shape(self, scalars: Scalars) -> tuple[int, ...]: ...

    @property
    def implied_scalars(self) -> tuple[Scalar, ...]:
        """The stride or leading dimension, which follows the operand in a call."""
        return ()

    def extent(self, scalars: Scalars) -> int:
        """The length of the flat array that holds the operand."""
        return math.prod(self.shape(scalars))

    def positions(self, scalars: Scalars) -> Positions:
        """Each element's index in the flat array."""
        return np.arange(self.extent(scalars)).reshape(self.shape(scalars))

    def stored(self, scalars: Scalars) -> Mask:
        """The elements that are in memory. The others are implied, like a unit diagonal."""
        return np.ones(self.shape(scalars), bool)

    def made_valid(self, values: Doubles, scalars: Scalars) -> Doubles:
        """Change random float32 values so that the routine is defined on them."""
        return values

    def made_exact(self, integers: Doubles, scalars: Scalars) -> Doubles:
        """Change random integers so that no algorithm for the routine needs to round."""
        return self.made_valid(integers, scalars)

    def replaceable(self, scalars: Scalars) -> Mask:
        """The elements that a case may replace by any value, as in `x=nan@3`."""
        return self.stored(scalars)

    def completed(self, values: Doubles, scalars: Scalars) -> Doubles:
        """Fill in the elements that are not stored. They are 0 in `values`."""
        return values

    def is_read(self, scalars: Scalars) -> bool:
        return self.role != "out" and (self.times is None or scalars[self.times] != 0)


@dataclass(frozen=True)
class Vector(Operand):
    """Followed by `inc<name>`. With a negative stride, the first element lies last."""

    length: Length = "n"
    _: KW_ONLY
    negative_stride: bool = True

    @property
    def implied_scalars(self) -> tuple[Scalar, ...]:
        signs = (1, -1) if self.negative_stride else (1,)
        return (Stride(f"inc{self.name}", tuple(s * step for step in _STRIDES for s in signs)),)

    def shape(self, scalars: Scalars) -> tuple[int]:
        return (_length_of(self.length, scalars),)

    def extent(self, scalars: Scalars) -> int:
        return max(0, (self.shape(scalars)[0] - 1) * abs(self._stride(scalars)) + 1)

    def positions(self, scalars: Scalars) -> Positions:
        ascending = np.arange(0, self.extent(scalars), abs(self._stride(scalars)))
        return ascending if self._stride(scalars) > 0 else ascending[::-1]

    def _stride(self, scalars: Scalars) -> int:
        return int(scalars[f"inc{self.name}"])


@dataclass(frozen=True)
class Matrix(Operand):
    """Followed by `ld<name>`. It is stored by columns, unless the scalar `layout` is `row`."""

    rows: Length = "n"
    columns: Length = "n"
    _: KW_ONLY
    #: The name of a choice. When its value is `T` or `C`, `rows` and `columns` are swapped.
    transposed_by: str | None = None

    @property
    def implied_scalars(self) -> tuple[Scalar, ...]:
        return (LeadingDimension(f"ld{self.name}", lambda s: max(1, self._lines(s)[1])),)

    def shape(self, scalars: Scalars) -> tuple[int, int]:
        rows, columns = _length_of(self.rows, scalars), _length_of(self.columns, scalars)
        is_transposed = self.transposed_by and scalars[self.transposed_by] in ("T", "C")
        return (columns, rows) if is_transposed else (rows, columns)

    def extent(self, scalars: Scalars) -> int:
        return self._lines(scalars)[0] * int(scalars[f"ld{self.name}"])

    def positions(self, scalars: Scalars) -> Positions:
        count, length = self._lines(scalars)
        lines: Positions = np.arange(count)[:, None] * scalars[f"ld{self.name}"] + np.arange(length)
        return lines if scalars.get("layout") == "row" else lines.T

    def _lines(self, scalars: Scalars) -> tuple[int, int]:
        """How many contiguous rows or columns there are, and the length of one."""
        rows, columns = self.shape(scalars)
        return (rows, columns) if scalars.get("layout") == "row" else (columns, rows)


@dataclass(frozen=True)
class Symmetric(Matrix):
    """Only the triangle that the scalar `uplo` names is read or written."""

    def stored(self, scalars: Scalars) -> Mask:
        return _triangle(self.shape(scalars)[0], scalars["uplo"], diagonal=True)

    def completed(self, values: Doubles, scalars: Scalars) -> Doubles:
        return np.where(self.stored(scalars), values, values.T)


@dataclass(frozen=True)
class Triangular(Matrix):
    """Zero outside the triangle `uplo`. If `diag` is `U`, the diagonal is 1 and is not read."""

    _: KW_ONLY
    #: Whether the routine solves a system with this matrix.
    solvable: bool = False

    def stored(self, scalars: Scalars) -> Mask:
        return _triangle(self.shape(scalars)[0], scalars["uplo"], diagonal=scalars["diag"] == "N")

    def made_valid(self, values: Doubles, scalars: Scalars) -> Doubles:
        """Make a system diagonally dominant up to order 256. Nonzero elements stay >= 2^-9."""
        if not self.solvable:
            return values
        fractions: Doubles = np.frexp(values)[0]
        scaled = np.ldexp(fractions, -min(8, (len(values) - 1).bit_length()))
        diagonal = fractions.diagonal()
        np.fill_diagonal(scaled, np.where(diagonal, 4 * diagonal, 1))
        return scaled

    def made_exact(self, integers: Doubles, scalars: Scalars) -> Doubles:
        """Make a system a triangle of ones, with the signs of some rows and columns changed.

        Its inverse, and that of every block on its diagonal, has two diagonals of 1 or -1. So the
        solution is small and exact, whether a library substitutes or multiplies by inverses.
        """
        if not (self.solvable and integers.size):
            return integers
        down, across = np.sign(integers[:, 0]), np.sign(integers[0])
        return np.outer(down, down) if scalars["diag"] == "U" else 2 * np.outer(down, across)

    def completed(self, values: Doubles, scalars: Scalars) -> Doubles:
        return values + np.eye(len(values)) if scalars["diag"] == "U" else values


def _length_of(length: Length, scalars: Scalars) -> int:
    if isinstance(length, str):
        return int(scalars[length])
    return length if isinstance(length, int) else length(scalars)


def _triangle(order: int, uplo: str, *, diagonal: bool) -> Mask:
    lower = np.tri(order, k=0 if diagonal else -1, dtype=bool)
    return lower if uplo == "L" else lower.T
