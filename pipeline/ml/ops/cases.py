"""The inputs that a key's gates run. They are the same on every machine."""

import math
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...exceptions import InputError
from ...floats.mode import default_mode
from . import elementwise_inputs, line_inputs, matmul_inputs
from .key import MOST_ELEMENTS, Key, Sizes
from .recipe import LINE_OPS, Draw, Operands, Recipe
from .storage import Stored, stored

CONTIGUOUS = "contiguous"
LAYOUTS = (CONTIGUOUS, "strided", "transposed", "broadcast")

#: Whether a candidate accepts these sizes. It always accepts its key's.
Fits = Callable[[Sizes], bool]

_PREFILL_ROWS = 128
_ALIGNMENTS = tuple(2**power for power in range(9))

_RECIPES: Mapping[str, Callable[[Sizes], Iterator[Recipe]]] = {
    "matmul": matmul_inputs.recipes,
    "softmax": line_inputs.softmax_recipes,
    "layer_norm": line_inputs.norm_recipes,
    "rms_norm": line_inputs.norm_recipes,
    "silu": elementwise_inputs.activation_recipes,
    "gelu": elementwise_inputs.activation_recipes,
    "add": elementwise_inputs.pair_recipes,
    "concat": elementwise_inputs.pair_recipes,
}


@dataclass(frozen=True, eq=False)
class Case:
    """One call. Those that one recipe made share their name. See `Recipe` for the flags."""

    name: str
    sizes: Sizes
    operands: Stored = field(repr=False)
    #: Each operand's, if it is strided or transposed. A broadcast one has strides of 0 already.
    layouts: Mapping[str, str] = field(default_factory=dict)
    is_extreme: bool = False
    is_exact: bool = False
    is_random: bool = False

    def __str__(self) -> str:
        return f"{self.name}, {self.sizes}"


class Regrouping(NamedTuple):
    """Some lines of another case, regrouped. A batch-invariant kernel gives the same bits."""

    case: Case
    source: Case
    #: For each batch and line of `case`, its line in the first batch of `source`.
    lines: NDArray[np.intp]
    axis: int


@dataclass(frozen=True)
class Cases:
    #: Random, contiguous, and of the key's shape. Every gate begins with it.
    plain: Case
    directed: list[Case]
    #: How many kinds of extreme input were left out.
    left_out: int
    shapes: list[Case]
    layouts: Mapping[str, list[Case]]
    regroupings: list[Regrouping]


def require_room(key: Key) -> None:
    shapes = (*key.operand_shapes(key.sizes).values(), key.out_shape(key.sizes))
    if (elements := max(map(math.prod, shapes))) > MOST_ELEMENTS:
        raise InputError(
            f"expected arrays of at most {MOST_ELEMENTS:,} elements; {key} has one of {elements:,}"
        )


class CaseMaker:
    """Makes a key's cases for each candidate. Candidates that accept the same sizes share them."""

    def __init__(self, key: Key, *, extremes: bool) -> None:
        self._key, self._extremes = key, extremes
        self._is_turned = key.settings.get("axis") == -2
        self._made: dict[tuple[str, Sizes], list[Case]] = {}
        self._regrouped: dict[tuple[Case, Sizes], list[Regrouping]] = {}
        random = Recipe("random", key.sizes, _enough_normal, is_random=True)
        self._plain, *self._more_random = self._cases(random, key.sizes)
        self._layouts = {layout: list(_laid_out(self._plain, layout)) for layout in LAYOUTS}

    def cases(self, fits: Fits = lambda sizes: True) -> Cases:
        """A case whose sizes do not fit is made at the nearest that do, and is never dropped."""
        key, directed, left_out = self._key, list(self._more_random), 0
        for recipe in _RECIPES[key.op_name](self._turned(key.sizes)):
            if key.dtype == "f16":  # All of its range is ordinary in float32.
                recipe = replace(recipe, is_extreme=False)
            if recipe.is_extreme and not self._extremes:
                left_out += 1
            else:
                directed += self._cases(recipe, self._nearest(self._turned(recipe.sizes), fits))
        others = {self._nearest(sizes, fits): name for name, sizes in _other_shapes(key.sizes)}
        shapes = [
            self._cases(Recipe(name, sizes, _normal, is_random=True), sizes)[0]
            for sizes, name in others.items()
            if sizes != key.sizes
        ]
        directed = list(dict.fromkeys(directed))
        return Cases(
            self._plain, directed, left_out, shapes, self._layouts, self._regroupings(fits)
        )

    def _cases(self, recipe: Recipe, sizes: Sizes) -> list[Case]:
        if (recipe.name, sizes) not in self._made:
            random = np.random.default_rng([zlib.crc32(recipe.name.encode()), *sizes])
            with default_mode():
                calls = recipe.make(Draw(self._key, self._turned(sizes), random))
                self._made[recipe.name, sizes] = [self._case(recipe, sizes, each) for each in calls]
        return self._made[recipe.name, sizes]

    def _case(self, recipe: Recipe, sizes: Sizes, operands: Operands) -> Case:
        turned = (np.swapaxes(array, -2, -1) if self._is_turned else array for array in operands)
        values = dict(zip(self._key.operand_shapes(sizes), turned, strict=True))
        arrays = stored(self._key, values, has_whole_weights=recipe.is_exact)
        flags = recipe.is_extreme, recipe.is_exact, recipe.is_random
        return Case(recipe.name, sizes, arrays, {}, *flags)

    def _turned(self, sizes: Sizes) -> Sizes:
        """Between the key's sizes and a recipe's, whose axis is the last."""
        return sizes._replace(m=sizes.n, n=sizes.m) if self._is_turned else sizes

    def _nearest(self, wanted: Sizes, fits: Fits) -> Sizes:
        """Each size in turn is rounded up to a multiple that fits, or else stays as the key's."""
        if fits(wanted):
            return wanted
        sizes = self._key.sizes
        for name, size in wanted._asdict().items():
            tries = (sizes._replace(**{name: -(-size // step) * step}) for step in _ALIGNMENTS)
            sizes = next(filter(fits, tries), sizes)
        return sizes

    def _regroupings(self, fits: Fits) -> list[Regrouping]:
        own = self._turned(self._key.sizes)

        def with_lines(count: int) -> Sizes:
            return self._nearest(self._turned(own._replace(batch=1, m=count)), fits)

        is_matmul = self._key.op_name == "matmul"
        make = matmul_inputs.rounding_noise if is_matmul else _lines_of_unlike_sizes
        recipe = Recipe("rows to regroup", own, make, is_exact=is_matmul)
        source = self._cases(recipe, with_lines(_prefill_rows(own)))[0]
        found = []
        # A 16-bit output hides most changes in a line's sum, so it takes several lines to see one.
        alone = (with_lines(1), 8 if self._key.op_name in LINE_OPS else 1)
        groups = (self._key.sizes, with_lines(19), with_lines(4))
        for sizes, calls in dict([*((each, 1) for each in groups), alone]).items():
            if (source, sizes) not in self._regrouped:
                made = [self._regrouping(source, sizes, call) for call in range(calls)]
                self._regrouped[source, sizes] = made
            found += self._regrouped[source, sizes]
        return found

    def _regrouping(self, source: Case, sizes: Sizes, seed: int) -> Regrouping:
        axis = 2 if self._is_turned else 1
        order = np.random.default_rng(seed).permutation(source.sizes[axis])
        lines = np.resize(order, (sizes.batch, sizes[axis]))
        operands = {}
        for name, array in source.operands.items():
            is_weights = self._key.op_name == "matmul" and name != "a"
            parts = (array[0] if is_weights else array[0].take(some, axis - 1) for some in lines)
            operands[name] = np.stack(list(parts))
        return Regrouping(Case("regrouped rows", sizes, operands), source, lines, axis)


def _normal(draw: Draw) -> Iterator[Operands]:
    yield tuple(draw.normal())


def _enough_normal(draw: Draw) -> Iterator[Operands]:
    return (tuple(draw.normal()) for _ in draw.random_calls)


def _lines_of_unlike_sizes(draw: Draw) -> Iterator[Operands]:
    scales = 2.0 ** draw.random.integers(-2, 3, (draw.sizes.m, 1))
    yield tuple(array * scales for array in draw.normal())


def _prefill_rows(sizes: Sizes) -> int:
    rows = _PREFILL_ROWS * (2 if sizes.m == _PREFILL_ROWS else 1)
    return max(2, min(rows, MOST_ELEMENTS // 4 // max(sizes.n, sizes.k)))


def _other_shapes(sizes: Sizes) -> Iterator[tuple[str, Sizes]]:
    batch, m, n, k = sizes
    yield "ragged", Sizes(batch, m + 1 | 1, n + 1 | 1, k and k + 1 | 1)
    yield "small and ragged", Sizes(3, 5, 37, k and 19)
    yield "prefill", Sizes(1, _prefill_rows(sizes), n, k)
    yield "decode", Sizes(batch, 1, n, k)


def _laid_out(plain: Case, layout: str) -> Iterator[Case]:
    """With two operands each takes its turn, so that neither can borrow the other's strides."""
    if layout == CONTIGUOUS:
        yield plain
        return
    first, *rest = plain.operands
    for names in filter(None, ([first], rest)):
        label = f"{names[0]} {layout}"
        if layout != "broadcast":
            yield replace(plain, name=label, layouts=dict.fromkeys(names, layout))
            continue
        for axis, across in enumerate(("the batch", "rows", "columns")):
            if plain.operands[names[0]].shape[axis] > 1:
                operands = {
                    name: np.broadcast_to(array.take([0], axis), array.shape)
                    for name, array in plain.operands.items()
                    if name in names
                }
                yield Case(f"{label} over {across}", plain.sizes, {**plain.operands, **operands})
