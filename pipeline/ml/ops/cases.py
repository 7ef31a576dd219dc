"""The cases that a key's gates run. They are seeded, and so the same on every machine."""

import math
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...exceptions import InputError
from ...floats.mode import default_mode
from .dtypes import DTYPES
from .key import Key
from .operands import StoredOperands, stored
from .recipes import Draw, Operands, Recipe, Sizes

CONTIGUOUS = "contiguous"
LAYOUTS = (CONTIGUOUS, "strided", "transposed", "broadcast")

#: Whether a candidate accepts these sizes. Every candidate accepts its key's sizes.
Fits = Callable[[Sizes], bool]

#: The limit for any one array, since the cases and their references are held in memory.
MOST_ELEMENTS = 2**26

_PREFILL_ROWS = 128
_ALIGNMENTS = tuple(2**power for power in range(9))


@dataclass(frozen=True, eq=False)
class Case:
    """One call. The cases from one recipe share its name and its flags: see `Recipe`."""

    name: str
    sizes: Sizes
    operands: StoredOperands = field(repr=False)
    #: Which operands are strided or transposed. A broadcast operand has strides of 0 instead.
    layouts: Mapping[str, str] = field(default_factory=dict)
    is_extreme: bool = False
    is_exact: bool = False
    is_random: bool = False

    def __str__(self) -> str:
        return f"{self.name}, {self.sizes}"


class Regrouping(NamedTuple):
    """Some lines of another case, regrouped. A batch-invariant kernel gives each the same bits."""

    case: Case
    source: Case
    #: For each batch and line of `case`, the line's index in the first batch of `source`.
    lines: NDArray[np.intp]
    axis: int


@dataclass(frozen=True)
class Cases:
    #: The random, contiguous case of the key's shape. Every gate begins with it.
    plain: Case
    directed: list[Case]
    #: How many kinds of extreme input were left out.
    left_out: int
    shapes: list[Case]
    layouts: Mapping[str, list[Case]]
    regroupings: list[Regrouping]


def require_size_limit(key: Key) -> None:
    shapes = (*key.operand_shapes(key.sizes).values(), key.out_shape(key.sizes))
    if (elements := max(map(math.prod, shapes))) > MOST_ELEMENTS:
        raise InputError(
            f"expected arrays of at most {MOST_ELEMENTS:,} elements; {key} has one of {elements:,}"
        )


class CaseMaker:
    """Makes a key's cases for each candidate. Candidates that accept the same sizes share them."""

    def __init__(self, key: Key, *, extremes: bool) -> None:
        self._key, self._extremes = key, extremes
        self._op, self._axis = key.declaration, key.axis
        self._made: dict[tuple[str, Sizes], list[Case]] = {}
        self._regrouped: dict[tuple[Case, Sizes], list[Regrouping]] = {}
        random = Recipe("random", key.sizes, _enough_normal, is_random=True)
        self._plain, *self._more_random = self._cases(random, key.sizes)
        self._layouts = {layout: list(_laid_out(self._plain, layout)) for layout in LAYOUTS}

    def cases(self, fits: Fits = lambda sizes: True) -> Cases:
        """A case whose sizes do not fit moves to the nearest sizes that do. None is dropped."""
        key, directed, left_out = self._key, list(self._more_random), 0
        for recipe in self._op.recipes(key.with_axis_last(key.sizes)):
            if key.dtype == "f16":  # The whole range of f16 is ordinary in float32.
                recipe = replace(recipe, is_extreme=False)
            if recipe.is_extreme and not self._extremes:
                left_out += 1
            else:
                sizes = self._nearest(key.with_axis_last(recipe.sizes), fits)
                directed += self._cases(recipe, sizes)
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
            key, op, declared = self._key, self._op, self._key.with_axis_last(sizes)
            shapes = list(op.shapes.of_operands(declared).values())
            draw = Draw(
                DTYPES[key.dtype], key.quant_bits, declared, shapes, op.reduces_lines, random
            )
            with default_mode():
                made = [self._case(recipe, sizes, each) for each in recipe.make(draw)]
            self._made[recipe.name, sizes] = made
        return self._made[recipe.name, sizes]

    def _case(self, recipe: Recipe, sizes: Sizes, operands: Operands) -> Case:
        oriented = (np.swapaxes(array, self._axis, -1) for array in operands)
        values = dict(zip(self._op.shapes.operands, oriented, strict=True))
        arrays = stored(self._key, values, has_whole_weights=recipe.is_exact)
        flags = recipe.is_extreme, recipe.is_exact, recipe.is_random
        return Case(recipe.name, sizes, arrays, {}, *flags)

    def _nearest(self, wanted: Sizes, fits: Fits) -> Sizes:
        """Round each size in turn up to a multiple that fits. If none fits, keep the key's size."""
        if fits(wanted):
            return wanted
        sizes = self._key.sizes
        for name, size in wanted._asdict().items():
            tries = (sizes._replace(**{name: -(-size // step) * step}) for step in _ALIGNMENTS)
            sizes = next(filter(fits, tries), sizes)
        return sizes

    def _regroupings(self, fits: Fits) -> list[Regrouping]:
        own = self._key.with_axis_last(self._key.sizes)

        def with_lines(count: int) -> Sizes:
            return self._nearest(self._key.with_axis_last(own._replace(batch=1, m=count)), fits)

        recipe = self._op.rows_to_regroup("rows to regroup", own)
        source = self._cases(recipe, with_lines(_prefill_rows(own)))[0]
        found = []
        # A 16-bit output hides most changes in a line's sum, so it takes several lines to see one.
        alone = (with_lines(1), 8 if self._op.reduces_lines else 1)
        groups = (self._key.sizes, with_lines(19), with_lines(4))
        for sizes, calls in dict([*((each, 1) for each in groups), alone]).items():
            if (source, sizes) not in self._regrouped:
                made = [self._regrouping(source, sizes, call) for call in range(calls)]
                self._regrouped[source, sizes] = made
            found += self._regrouped[source, sizes]
        return found

    def _regrouping(self, source: Case, sizes: Sizes, seed: int) -> Regrouping:
        axis = 2 if self._axis == -2 else 1
        order = np.random.default_rng(seed).permutation(source.sizes[axis])
        lines = np.resize(order, (sizes.batch, sizes[axis]))
        operands = {}
        for name, array in source.operands.items():
            # An operand without the m rows, such as weights or their scales, serves every row.
            has_rows = self._op.shapes.operands.get(name, "").startswith("m")
            parts = (array[0].take(some, axis - 1) if has_rows else array[0] for some in lines)
            operands[name] = np.stack(list(parts))
        return Regrouping(Case("regrouped rows", sizes, operands), source, lines, axis)


def _normal(draw: Draw) -> Iterator[Operands]:
    yield tuple(draw.normal())


def _enough_normal(draw: Draw) -> Iterator[Operands]:
    return (tuple(draw.normal()) for _ in draw.random_calls)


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
    """The first operand and the others get the layout in turn, to catch mixed-up strides."""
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
