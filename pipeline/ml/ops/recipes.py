"""Recipes. Each makes one kind of input for an op, at whichever sizes a candidate accepts."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...floats import Doubles, FloatFormat

#: One call's operands, in order. An array of unsigned integers holds bit patterns.
Operands = tuple[NDArray[Any], ...]

_MOST_TRIMMED_ELEMENTS = 1 << 20
_LEAST_LINES, _LEAST_ELEMENTS, _MOST_RANDOM_CALLS = 8, 128, 8


class Sizes(NamedTuple):
    """The sizes of a call. An op's `Shapes` says how they apply to each array."""

    batch: int
    m: int
    n: int
    #: A third size, such as the length of matmul's sums. It is 0 if the op has none.
    k: int = 0

    def __str__(self) -> str:
        return "x".join(str(size) for size in self[1:] if size) + f" batch {self.batch}"


@dataclass(frozen=True)
class Draw:
    """What a recipe draws its operands with: their types and shapes, and a seeded generator."""

    dtype: FloatFormat
    quant_bits: int
    sizes: Sizes
    shapes: list[tuple[int, int, int]]
    reduces_lines: bool
    random: np.random.Generator

    def normal(self) -> list[Doubles]:
        return [self.random.standard_normal(shape) for shape in self.shapes]

    @property
    def random_calls(self) -> range:
        """Enough calls for the errors to have statistics. A small key needs several."""
        batch, m, n, _ = self.sizes
        lines = batch * m
        calls = _LEAST_LINES / lines if self.reduces_lines else _LEAST_ELEMENTS / (lines * n)
        return range(min(math.ceil(calls), _MOST_RANDOM_CALLS))

    def whole(self, most: int, shape: tuple[int, ...]) -> Doubles:
        """Whole numbers from -most to most, none of them zero."""
        drawn = self.random.integers(-most, most, shape)
        return np.array(drawn + (drawn >= 0), np.float64)

    def packed(self, *columns: NDArray[Any]) -> Iterator[Operands]:
        """Calls that hold all the values given for each operand, repeated to fill the last call."""
        calls = -(-len(columns[0]) // min(map(math.prod, self.shapes)))
        pairs = zip(columns, self.shapes, strict=True)
        return zip(*(np.resize(values, (calls, *shape)) for values, shape in pairs), strict=True)

    def among_normal(self, lines: Doubles) -> Iterator[Operands]:
        """Calls that hold these lines, spread out among random lines if there is room."""
        batch, m, n, _ = self.sizes
        for start in range(0, len(lines), batch * m):
            some, x = lines[start : start + batch * m], self.random.standard_normal((batch * m, n))
            x[spread(batch * m, len(some))[::-1]] = some
            yield (x.reshape(batch, m, n),)


@dataclass(frozen=True)
class Recipe:
    #: The name seeds the random numbers, so a new name needs a new version of the op.
    name: str
    #: The preferred sizes. The recipe must work at any others too.
    sizes: Sizes
    make: Callable[[Draw], Iterable[Operands]]
    #: Whether plain float32 arithmetic would overflow in an intermediate, or need subnormals.
    is_extreme: bool = False
    #: Whether the operands are small whole numbers, whose float32 sums are exact in any order.
    is_exact: bool = False
    #: Whether the outputs' rounding errors are independent, so that their statistics can be judged.
    is_random: bool = False


def from_normal(
    name: str, sizes: Sizes, change: Callable[..., Operands | Doubles], *, is_extreme: bool = False
) -> Recipe:
    """A recipe for one call, whose operands are `change(draw, *standard_normal_operands)`."""

    def make(draw: Draw) -> Iterator[Operands]:
        operands = change(draw, *draw.normal())
        yield operands if isinstance(operands, tuple) else (operands,)

    return Recipe(name, sizes, make, is_extreme)


def rows_of_unlike_sizes(draw: Draw) -> Iterator[Operands]:
    scales = 2.0 ** draw.random.integers(-2, 3, (draw.sizes.m, 1))
    yield tuple(array * scales for array in draw.normal())


def trimmed(sizes: Sizes) -> Sizes:
    """The sizes with fewer rows if they are large, since every case is held in memory."""
    rows = max(_MOST_TRIMMED_ELEMENTS // max(sizes.n, sizes.k), 2)
    return sizes if sizes.batch * sizes.m <= rows else sizes._replace(batch=1, m=min(sizes.m, rows))


def spread(length: int, count: int) -> NDArray[np.intp]:
    """Evenly spaced indices, from the last down to the first."""
    return np.linspace(length - 1, 0, count).round().astype(np.intp)
