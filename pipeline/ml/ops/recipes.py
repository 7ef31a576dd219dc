"""Recipes. Each makes one kind of input for an op, at whichever sizes a candidate accepts."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...floats import F32, Doubles, FloatFormat
from .interface import Operand
from .sizes import Sizes

#: One call's operands, in order. A float operand given as unsigned integers holds bit patterns.
Operands = tuple[NDArray[Any], ...]
#: What a recipe gives for one call: the first operands, or some by name. The rest are random.
Chosen = Operands | Mapping[str, Any]

#: How many values a 16-bit type has.
PATTERNS = 1 << 16

_MOST_TRIMMED_ELEMENTS = 1 << 20
_LEAST_LINES, _LEAST_ELEMENTS, _MOST_RANDOM_CALLS = 8, 128, 8
#: Whole numbers from a range wider than this are spread evenly over its powers of two.
_MOST_EVEN_RANGE = 4096
_SHARE_TRUE = 0.75


@dataclass(frozen=True)
class Draw:
    """What a recipe draws its operands with: their types and shapes, and a seeded generator."""

    dtype: FloatFormat
    quant_bits: int
    sizes: Sizes
    settings: Mapping[str, Any]
    #: The operands that the key takes, and their shapes.
    operands: Mapping[str, Operand]
    shapes: Mapping[str, tuple[int, ...]]
    out_shape: tuple[int, ...]
    reduces_lines: bool
    random: np.random.Generator

    def normal(self) -> list[Doubles]:
        return [self.values(name) for name in self.shapes]

    def values(self, name: str) -> NDArray[Any]:
        """Random values for an operand. A float with no stated range is standard normal."""
        operand, shape, random = self.operands[name], self.shapes[name], self.random
        low, high = operand.limits(self.sizes)
        if operand.type == "bool":
            return random.random(shape) < _SHARE_TRUE
        if operand.type == "int32":
            if (count := int(high - low) + 1) <= _MOST_EVEN_RANGE:
                return int(low) + random.integers(count, size=shape)
            return int(low) + ((count + 1) ** random.random(shape)).astype(np.int64) - 1
        normal = random.standard_normal(shape)
        if low <= -4 and high >= 4:
            return normal
        if math.isfinite(high - low):
            return random.uniform(low, high, shape)
        return low + np.abs(normal) if math.isfinite(low) else high - np.abs(normal)

    def of_first_operand(self) -> "Draw":
        return replace(self, shapes=dict([next(iter(self.shapes.items()))]))

    @property
    def random_calls(self) -> range:
        """Enough calls for the errors to have statistics. A small key needs several."""
        lines, length = math.prod(self.out_shape[:-1]), self.out_shape[-1]
        calls = _LEAST_LINES / lines if self.reduces_lines else _LEAST_ELEMENTS / (lines * length)
        return range(min(math.ceil(calls), _MOST_RANDOM_CALLS))

    def whole(self, most: int, shape: tuple[int, ...]) -> Doubles:
        """Whole numbers from -most to most, none of them zero."""
        drawn = self.random.integers(-most, most, shape)
        return np.array(drawn + (drawn >= 0), np.float64)

    def patterns(self) -> NDArray[np.uint32]:
        """Every pattern of a 16-bit type, shuffled. In float32, one for each high half."""
        patterns = self.random.permutation(PATTERNS).astype(np.uint32)
        if self.dtype is F32:
            patterns <<= 16
            patterns |= self.random.integers(PATTERNS, size=PATTERNS, dtype=np.uint32)
        return patterns

    def packed(self, *columns: NDArray[Any]) -> Iterator[Operands]:
        """Calls that hold all the values given for each operand, repeated to fill the last call."""
        calls = -(-len(columns[0]) // min(map(math.prod, self.shapes.values())))
        pairs = zip(columns, self.shapes.values(), strict=True)
        return zip(*(np.resize(values, (calls, *shape)) for values, shape in pairs), strict=True)

    def among_normal(self, lines: Doubles) -> Iterator[Operands]:
        """Calls that hold these lines, spread out among random lines if there is room."""
        batch, m, n = self.sizes.values()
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
    make: Callable[[Draw], Iterable[Chosen]]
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


def for_first_operand(recipe: Recipe) -> Recipe:
    """Use the recipe of an op with one operand in an op that has more, which are then random."""
    return replace(recipe, make=lambda draw: recipe.make(draw.of_first_operand()))


def rows_of_unlike_sizes(draw: Draw) -> Iterator[Operands]:
    first, *rest = draw.normal()
    if first.dtype.kind == "f":
        first *= 2.0 ** draw.random.integers(-2, 3, (*first.shape[:-1], 1))
    yield first, *rest


def long_tails(draw: Draw, shape: tuple[int, ...]) -> Iterator[Doubles]:
    """Lines of scores with one 0. The others each weigh very little, but together they count."""
    for gap in (7, 10, 13):
        yield with_peaks(draw.random.uniform(-gap - 1, -gap, shape), 0)


def with_peaks(x: Doubles, peak: float) -> Doubles:
    """Put the value once in each line, at places that are spread from one end to the other."""
    lines = x.reshape(-1, x.shape[-1]).copy()
    lines[np.arange(len(lines)), spread(x.shape[-1], len(lines))] = peak
    return lines.reshape(x.shape)


def trimmed(sizes: Sizes) -> Sizes:
    """The sizes with fewer rows if they are large, for a fault that does not depend on the rows."""
    rows = max(_MOST_TRIMMED_ELEMENTS // max(sizes.n, sizes.get("k", 0)), 2)
    return sizes if sizes.batch * sizes.m <= rows else sizes.but(batch=1, m=min(sizes.m, rows))


def spread(length: int, count: int) -> NDArray[np.intp]:
    """Evenly spaced indices, from the last down to the first."""
    return np.linspace(length - 1, 0, count).round().astype(np.intp)
