"""The cases that a key's gates run. They are seeded, and so the same on every machine."""

import functools
import itertools
import math
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...exceptions import InputError
from ...floats.mode import default_mode
from ...parallel.tasks import cores
from . import ranges
from .copies import Copies, original_sizes, random_copies
from .dtypes import DTYPES
from .interface import OUT
from .key import Key
from .operands import StoredOperands, stored, turned
from .recipes import Chosen, Draw, Operands, Recipe
from .sizes import BATCH, Fits, Sizes, nearest

CONTIGUOUS = "contiguous"
LAYOUTS = (CONTIGUOUS, "strided", "transposed", "broadcast")

#: The limit for any one array, since a kernel indexes it with an int32.
MOST_ELEMENTS = 2**30
#: The limit for an array of a case that needs a reference of its own.
MOST_ORIGINAL_ELEMENTS = 2**26

_PREFILL_ROWS, _MOST_PREFILL_ELEMENTS = 128, 2**24
#: A seed has a place for the batch, m, n and k, even if the op lacks some of them.
_LEAST_SEEDED_SIZES = 4
_SMALL_LENGTHS = (5, 37, 19, 6, 3)


@dataclass(frozen=True, eq=False)
class Case:
    """One call. The cases from one recipe share its name and its flags: see `Recipe`."""

    name: str
    sizes: Sizes
    #: If there are `copies`, these are the operands of the original that they are copied from.
    operands: StoredOperands = field(repr=False)
    #: For some operands: `strided`, `transposed`, or the axis along which it is broadcast.
    layouts: Mapping[str, str | int] = field(default_factory=dict)
    is_extreme: bool = False
    is_exact: bool = False
    is_random: bool = False
    copies: Copies = field(default_factory=dict, repr=False)
    #: The sizes of `operands`, if there are `copies`.
    original: Sizes | None = None

    def __str__(self) -> str:
        return f"{self.name}, {self.sizes}"


class Regrouping(NamedTuple):
    """Some rows of another case, regrouped. A batch-invariant kernel gives each the same bits."""

    case: Case
    source: Case
    #: How the expected output is copied from the source's output.
    rows: Copies


@dataclass(frozen=True)
class Cases:
    #: The random, contiguous case of the key's largest shape. Every gate begins with it.
    plain: Case
    directed: list[Case]
    #: How many kinds of extreme input were left out.
    left_out: int
    shapes: list[Case]
    layouts: Mapping[str, list[Case]]
    #: There are none if the op has no independent dimension.
    regroupings: list[Regrouping]
    #: For a range: the case that each bucket is timed on, by the bucket's last length.
    buckets: Mapping[int, Case]


def require_size_limit(key: Key) -> None:
    if (elements := key.largest_array(key.sizes)) > MOST_ELEMENTS:
        raise InputError(
            f"expected arrays of at most {MOST_ELEMENTS:,} elements; {key} has one of {elements:,}"
        )
    if (elements := key.largest_array(original_sizes(key, key.sizes))) > MOST_ORIGINAL_ELEMENTS:
        raise InputError(
            f"expected at most {MOST_ORIGINAL_ELEMENTS:,} elements in a few slices along the op's "
            f"independent dimensions ({', '.join(key.independent) or 'it declares none'}); "
            f"{key} has {elements:,}"
        )


class CaseMaker:
    """Makes a key's cases for each candidate. Candidates that accept the same sizes share them."""

    def __init__(self, key: Key, *, extremes: bool) -> None:
        self._key, self._extremes, self._op = key, extremes, key.declaration
        self._originals: dict[tuple[str, Sizes, int | None], list[Case]] = {}
        self._copies: dict[tuple[Case, Sizes], Case] = {}
        self._laid_out = functools.cache(self._in_layout)
        self._regrouped = functools.cache(self._regrouping)

    def cases(
        self,
        accepts: Fits = lambda sizes: True,
        layouts: Iterable[str] = LAYOUTS,
        tiles: Iterable[int] = (),
    ) -> Cases:
        """A case whose sizes a candidate refuses moves to the nearest it accepts. None is dropped.

        `tiles` are lengths at whose edges a range is tried, besides the powers of two.
        """
        key = self._key

        @functools.cache
        def fits(sizes: Sizes) -> bool:
            return not key.broken_constraint(sizes) and accepts(sizes)

        buckets = ranges.buckets(key, fits) if key.is_range else {}
        # A kernel may have other code for each bucket, so each gets the directed cases.
        ends = list(dict.fromkeys([*ranges.ends(key, fits), *buckets.values()]))
        top, recipes = ends[0], [each for end in ends for each in self._recipes(end, fits)]
        kept = [recipe for recipe in recipes if self._extremes or not recipe.is_extreme]
        left_out = len({recipe.name for recipe in recipes} - {recipe.name for recipe in kept})
        inside = ranges.sample(key, fits, tiles)
        shapes = [r for r in self._shape_recipes(top, inside, fits) if r.sizes not in ends]
        with ThreadPoolExecutor(cores()) as pool:
            firsts = pool.map(lambda recipe: self._cases(recipe, fits, most=1), shapes)
            made = pool.map(lambda recipe: self._cases(recipe, fits), kept)
            plain, *directed = dict.fromkeys(itertools.chain.from_iterable(made))
            at_shapes = [*itertools.chain.from_iterable(firsts)]
        random_at = {end: self._cases(_random("random", end), fits)[0] for end in ends}
        at_shapes += [random_at[end] for end in ends[1:]]
        return Cases(
            plain, directed, left_out, at_shapes,
            {layout: self._layout_cases(plain, layout, fits) for layout in layouts},
            self._regroupings(top, fits), {last: random_at[each] for last, each in buckets.items()},
        )  # fmt: skip

    def _shape_recipes(self, top: Sizes, inside: Collection[Sizes], fits: Fits) -> Iterator[Recipe]:
        """Random operands at other shapes than the key's, and at these sizes inside its range."""
        names = {nearest(sizes, top, fits): name for name, sizes in self._other_shapes(top)}
        for sizes, name in (names | dict.fromkeys(inside, "in range")).items():
            yield _random(name, sizes)
        # In 16 bits, random operands do not show a lost term, and each size may have its own code.
        for sizes in inside:
            yield from itertools.islice((r for r in self._recipes(sizes, fits) if r.is_exact), 1)

    def _recipes(self, sizes: Sizes, fits: Fits) -> Iterator[Recipe]:
        """The recipes for these sizes, each with sizes in the key's terms that fit."""
        key = self._key
        yield _random("random", sizes)
        for recipe in self._op.recipes(key.with_axis_last(sizes)):
            yield replace(
                recipe,
                sizes=nearest(key.with_axis_last(recipe.sizes), sizes, fits),
                # The whole range of f16 is ordinary in float32.
                is_extreme=recipe.is_extreme and key.dtype != "f16",
            )

    def _cases(self, recipe: Recipe, fits: Fits, most: int | None = None) -> list[Case]:
        """Of a large case's calls, only the first is copied to full size, unless all must be."""
        sizes = recipe.sizes
        small = original_sizes(self._key, sizes)
        if (recipe.name, small, most) not in self._originals:
            made = list(itertools.islice(self._made(recipe, small), most))
            self._originals.setdefault((recipe.name, small, most), made)
        calls = self._originals[recipe.name, small, most]
        if small == sizes:
            return calls
        return [
            self._copied(case, sizes) if number == 0 or not fits(small) else case
            for number, case in enumerate(calls)
        ]

    def _made(self, recipe: Recipe, sizes: Sizes) -> Iterator[Case]:
        key, interface, declared = self._key, self._key.interface, self._key.with_axis_last(sizes)
        draw = Draw(
            DTYPES[key.dtype], key.quant_bits, declared, key.settings,
            {name: interface.operands[name] for name in key.operands},
            {name: interface.shape_of(name, declared) for name in key.operands},
            interface.shape_of(OUT, declared), self._op.reduces_lines, _seeded(recipe.name, sizes),
        )  # fmt: skip
        flags = recipe.is_extreme, recipe.is_exact, recipe.is_random
        with default_mode():
            for chosen in recipe.make(draw):
                values = {name: turned(key, a) for name, a in _completed(chosen, draw).items()}
                arrays = stored(key, values, has_whole_weights=recipe.is_exact)
                yield Case(recipe.name, sizes, arrays, {}, *flags)

    def _copied(self, case: Case, sizes: Sizes) -> Case:
        copies = random_copies(case.sizes, sizes, _seeded(case.name, sizes))
        large = replace(case, sizes=sizes, copies=copies, original=case.sizes)
        return self._copies.setdefault((case, sizes), large)

    def _other_shapes(self, sizes: Sizes) -> Iterator[tuple[str, Sizes]]:
        dimensions = self._key.interface.dimensions
        yield "ragged", sizes.but(**{name: sizes[name] + 1 | 1 for name in dimensions})
        small = dict(zip(dimensions, itertools.cycle(_SMALL_LENGTHS)))
        yield "small and ragged", Sizes(3, **small)
        rows = dimensions[0]
        yield "prefill", sizes.but(batch=1, **{rows: self._prefill_rows(sizes, rows)})
        yield "decode", sizes.but(**{rows: 1})

    def _prefill_rows(self, sizes: Sizes, rows: str) -> int:
        key, one_row = self._key, sizes.but(**{BATCH: 1, rows: 1})
        arrays = {**key.operand_shapes(one_row), OUT: key.out_shape(one_row)}
        with_rows = (math.prod(shape) for n, shape in arrays.items() if rows in key.axes_of(n))
        wanted = _PREFILL_ROWS * (2 if sizes[rows] == _PREFILL_ROWS else 1)
        return max(2, min(wanted, _MOST_PREFILL_ELEMENTS // max(with_rows, default=1)))

    def _layout_cases(self, plain: Case, layout: str, fits: Fits) -> list[Case]:
        """Models pass transposed weights, so that layout is tried at the key's own size."""
        if layout == CONTIGUOUS:
            return [plain]
        key, sizes = self._key, plain.sizes
        cheaper = key.with_axis_last(self._op.cheaper(key.with_axis_last(sizes)))
        if layout != "transposed":
            cheaper = original_sizes(key, cheaper)
        random = _random("random", nearest(cheaper, sizes, fits))
        return self._laid_out(self._cases(random, fits)[0], layout)

    def _in_layout(self, case: Case, layout: str) -> list[Case]:
        """The first operand and the others get the layout in turn, to catch mixed-up strides."""
        (first, *rest), found = case.operands, []
        for names in filter(None, ([first], rest)):
            label = f"{names[0]} {layout}"
            if layout != "broadcast":
                found.append(replace(case, name=label, layouts=dict.fromkeys(names, layout)))
                continue
            for axis in range(-max(case.operands[name].ndim for name in names), 0):
                arrays = {n: a for n in names if (a := case.operands[n]).ndim >= -axis}
                if long := [name for name, array in arrays.items() if array.shape[axis] > 1]:
                    repeated = {
                        name: np.broadcast_to(array.take([0], axis), array.shape)
                        for name, array in arrays.items()
                    }
                    title = f"{long[0]} {layout} over {self._key.axes_of(long[0])[axis]}"
                    changes: dict[str, Any] = {
                        "operands": {**case.operands, **repeated},
                        "is_random": False,
                    }
                    found.append(
                        replace(case, name=title, layouts=dict.fromkeys(arrays, axis), **changes)
                    )
        return found

    def _regroupings(self, top: Sizes, fits: Fits) -> list[Regrouping]:
        """The rows are along the op's first independent dimension, or else along the batch."""
        independent = sorted(self._key.independent, key=lambda name: name == BATCH)
        if not independent:
            return []
        rows, most = independent[0], self._prefill_rows(top, independent[0])

        def with_rows(count: int) -> Sizes:
            alone = {BATCH: 1} if BATCH in independent else {}
            return nearest(top.but(**alone | {rows: count}), top, fits)

        recipe = self._op.rows_to_regroup("rows to regroup", with_rows(most))
        source = self._cases(recipe, fits, most=1)[0]
        # A 16-bit output hides most changes in a line's sum, so it takes several lines to see one.
        alone = (with_rows(1), 8 if self._op.reduces_lines and rows != BATCH else 1)
        groups = (top, *(with_rows(min(count, most)) for count in (19, 4)))
        return [
            self._regrouped(source, sizes, rows, seed)
            for sizes, calls in dict([*((each, 1) for each in groups), alone]).items()
            for seed in range(calls)
        ]

    def _regrouping(self, source: Case, sizes: Sizes, rows: str, seed: int) -> Regrouping:
        order = np.random.default_rng(seed).permutation(source.sizes[rows])
        taken = {rows: np.resize(order, sizes[rows])}
        if rows != BATCH and BATCH in self._key.independent:
            taken[BATCH] = np.zeros(sizes.batch, np.intp)
        copies = {n: source.copies[n][at] if n in source.copies else at for n, at in taken.items()}
        case = Case(
            "regrouped rows", sizes, source.operands, copies={**source.copies, **copies},
            original=source.original or source.sizes,
        )  # fmt: skip
        return Regrouping(case, source, taken)


def _random(name: str, sizes: Sizes) -> Recipe:
    return Recipe(name, sizes, _enough_normal, is_random=True)


def _enough_normal(draw: Draw) -> Iterator[Operands]:
    return (tuple(draw.normal()) for _ in draw.random_calls)


def _seeded(name: str, sizes: Sizes) -> np.random.Generator:
    lengths = [*sizes.values(), *[0] * (_LEAST_SEEDED_SIZES - len(sizes))]
    return np.random.default_rng([zlib.crc32(name.encode()), *lengths])


def _completed(chosen: Chosen, draw: Draw) -> dict[str, NDArray[Any]]:
    """Every operand of a call, within its stated range. Those that were not chosen are random."""
    given = chosen if isinstance(chosen, Mapping) else dict(zip(draw.shapes, chosen, strict=False))
    values = {}
    for name, shape in draw.shapes.items():
        array = np.broadcast_to(given[name], shape) if name in given else draw.values(name)
        operand = draw.operands[name]
        if (operand.low, operand.high) != (None, None):
            low, high = operand.limits(draw.sizes)
            if operand.type == "float":  # Rounding to the dtype must not leave the range.
                ends = np.array([low, high])
                inward, outward = draw.dtype.neighbours(ends)
                low, high = np.where((ends > 0) == [True, False], outward, inward)
            array = np.clip(np.nan_to_num(array), low, high)
        values[name] = array
    return values
