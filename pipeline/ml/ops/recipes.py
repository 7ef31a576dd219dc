"""A recipe makes one kind of input for an op, at whichever sizes a candidate accepts.

Recipes take an op's axis to be the last. `cases.py` turns their arrays if it is not.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...floats import FORMATS, Doubles, FloatFormat
from .key import Key, Sizes

#: One call's operands, in order. An array of unsigned integers holds bit patterns.
Operands = tuple[NDArray[Any], ...]

#: The ops whose outputs share a sum, and so an error, along each line.
LINE_OPS = ("softmax", "layer_norm", "rms_norm")

_MOST_TRIMMED_ELEMENTS = 1 << 20
_LEAST_LINES, _LEAST_ELEMENTS, _MOST_RANDOM_CALLS = 8, 128, 8


@dataclass(frozen=True)
class Draw:
    """What a recipe is given."""

    key: Key
    sizes: Sizes
    random: np.random.Generator

    @property
    def dtype(self) -> FloatFormat:
        return FORMATS[self.key.dtype]

    @property
    def largest(self) -> float:
        return (2 - 2.0**-self.dtype.fraction_width) * 2.0**self.dtype.max_exponent

    @property
    def shapes(self) -> list[tuple[int, int, int]]:
        batch, m, n, k = self.sizes
        if self.key.op_name == "matmul":
            return [(batch, m, k), (batch, k, n)]
        return [(batch, m, n), (batch, m, k or n)][: len(self.key.operand_shapes(self.sizes))]

    def normal(self) -> list[Doubles]:
        return [self.random.standard_normal(shape) for shape in self.shapes]

    @property
    def random_calls(self) -> range:
        """A small key needs several calls for its errors to have statistics."""
        batch, m, n, _ = self.sizes
        is_by_line = self.key.op_name in LINE_OPS
        calls = _LEAST_LINES / (batch * m) if is_by_line else _LEAST_ELEMENTS / (batch * m * n)
        return range(min(math.ceil(calls), _MOST_RANDOM_CALLS))

    def whole(self, most: int, shape: tuple[int, ...]) -> Doubles:
        """Whole numbers from -most to most, none of them zero."""
        drawn = self.random.integers(-most, most, shape)
        return np.array(drawn + (drawn >= 0), np.float64)

    def packed(self, *columns: NDArray[Any]) -> Iterator[Operands]:
        """Calls that hold every entry of each operand's column. They repeat to fill the last."""
        calls = -(-len(columns[0]) // min(map(math.prod, self.shapes)))
        pairs = zip(columns, self.shapes, strict=True)
        return zip(*(np.resize(values, (calls, *shape)) for values, shape in pairs), strict=True)

    def among_normal(self, lines: Doubles) -> Iterator[Operands]:
        """Calls that hold these lines, spread out among ordinary ones if there is room."""
        batch, m, n, _ = self.sizes
        for start in range(0, len(lines), batch * m):
            some, x = lines[start : start + batch * m], self.random.standard_normal((batch * m, n))
            x[spread(batch * m, len(some))[::-1]] = some
            yield (x.reshape(batch, m, n),)


@dataclass(frozen=True)
class Recipe:
    name: str
    #: The sizes that it would like. It must work at any others too.
    sizes: Sizes
    make: Callable[[Draw], Iterable[Operands]]
    #: Whether plain float32 arithmetic would overflow on the way, or need subnormals.
    is_extreme: bool = False
    #: Whether its operands are small whole numbers, whose float32 sums are exact in any order.
    is_exact: bool = False
    #: Whether its outputs' rounding errors are independent, as statistics of them need.
    is_random: bool = False


def from_normal(
    name: str, sizes: Sizes, change: Callable[..., Operands | Doubles], *, is_extreme: bool = False
) -> Recipe:
    """One call, whose operands `change` makes from the draw and from standard normal ones."""

    def make(draw: Draw) -> Iterator[Operands]:
        operands = change(draw, *draw.normal())
        yield operands if isinstance(operands, tuple) else (operands,)

    return Recipe(name, sizes, make, is_extreme)


def trimmed(sizes: Sizes) -> Sizes:
    """The same sizes; but with fewer rows if they are large, since every case is held in memory."""
    rows = max(_MOST_TRIMMED_ELEMENTS // max(sizes.n, sizes.k), 2)
    return sizes if sizes.batch * sizes.m <= rows else sizes._replace(batch=1, m=min(sizes.m, rows))


def spread(length: int, count: int) -> NDArray[np.intp]:
    """Evenly spaced indices, from the last down to the first."""
    return np.linspace(length - 1, 0, count).round().astype(np.intp)
