"""The directed cases that any op gets, knowing only its operands' types and axes."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....floats import F16, Doubles
from ..interface import OUT, Interface
from ..recipes import PATTERNS, Chosen, Draw, Recipe, long_tails, spread, with_peaks
from ..sizes import Sizes

#: Changes random values for one operand.
Change = Callable[[Draw, Doubles], Any]

#: The most equal terms that a sum may have, so that losing one moves an output past its limit.
_MOST_VISIBLE_TERMS = {"f32": 256, "f16": 64, "bf16": 12}
#: What one recipe may spend on each operand.
_MOST_CALLS, _MOST_ELEMENTS, _USUAL_ELEMENTS = 64, 1 << 23, 1 << 17
#: `exp` of this is 0 in float32.
_NEGLIGIBLE_SCORE = -120


def recipes(interface: Interface, sizes: Sizes) -> Iterator[Recipe]:
    def each(name: str, *changes: Change, is_extreme: bool = False) -> Recipe:
        return Recipe(name, sizes, partial(_each_operand, changes), is_extreme)

    def together(name: str, change: Change, is_extreme: bool = False) -> Recipe:
        return Recipe(name, sizes, partial(_all_operands, change), is_extreme)

    yield Recipe("few terms at a time", sizes, partial(_few_terms, interface), is_exact=True)
    yield together("wide values", lambda _, x: x * 30)
    yield together("products beyond f16's range", lambda _, x: x * 300)
    yield Recipe("small values", sizes, _small_values)
    yield together("zeros", lambda _, x: np.zeros_like(x))
    yield each("one large or small operand", partial(_scaled, 1), partial(_scaled, -1))
    yield each("offset values", lambda _, x: 4 * x + 1000, lambda _, x: 4 * x - 1000)
    yield each("constant lines", _constant_lines)
    yield each("one high value", _one_high_value)
    yield Recipe("many small terms", sizes, _many_small_terms)
    yield each("NaN", partial(_planted, np.nan, -1), partial(_planted, np.nan, 0))
    yield each("infinities", partial(_planted, np.inf, -1), partial(_planted, -np.inf, 0))
    yield each("lines that open with -inf", _masked_opening)
    roomy = _roomy(interface, sizes)
    yield Recipe("every value", roomy, partial(_every_value, 24))
    yield Recipe("every extreme value", roomy, partial(_every_value, 150), is_extreme=True)
    yield each("huge", lambda d, x: x * 2.0 ** (d.dtype.max_exponent - 3), is_extreme=True)
    yield each("subnormal", lambda d, x: x * d.dtype.smallest_normal / 8, is_extreme=True)
    yield Recipe("masks", sizes, _masks)
    yield Recipe("the ends of whole numbers' ranges", sizes, _whole_numbers)


def _named(draw: Draw, kind: str = "float") -> list[str]:
    return [name for name, operand in draw.operands.items() if operand.type == kind]


def _each_operand(changes: tuple[Change, ...], draw: Draw) -> Iterator[Chosen]:
    for name in _named(draw):
        for change in changes:
            yield {name: change(draw, draw.values(name))}


def _all_operands(change: Change, draw: Draw) -> Iterator[Chosen]:
    yield {name: change(draw, draw.values(name)) for name in _named(draw)}


def _scaled(direction: int, draw: Draw, x: Doubles) -> Doubles:
    """Values outside f16's range, unless the dtype is f16."""
    return np.ldexp(x, direction * (12 if draw.dtype is F16 else 20))


def _constant_lines(draw: Draw, x: Doubles) -> Any:
    lines = (*x.shape[:-1], 1)
    sizes = np.minimum(10 ** draw.random.uniform(-1, 8, lines), draw.dtype.largest)
    sizes.flat[-1] = 1234  # Its squares do not sum exactly, so a one-pass variance is negative.
    return np.broadcast_to(np.copysign(sizes, x[..., :1]), x.shape)


def _one_high_value(draw: Draw, x: Doubles) -> Doubles:
    """It overflows `exp` if a maximum skips its position, and its square overflows f16."""
    return with_peaks(x, 500)


def _small_values(draw: Draw) -> Iterator[Chosen]:
    """Smaller and smaller values, so that some are near any `eps` or threshold."""
    for exponent in range(-9, max(draw.dtype.subnormal_exponent, -50), -6):
        yield {name: np.ldexp(draw.values(name), exponent) for name in _named(draw)}


def _many_small_terms(draw: Draw) -> Iterator[Chosen]:
    for name in _named(draw)[:1]:
        yield from ({name: scores} for scores in long_tails(draw, draw.shapes[name]))


def _planted(value: float, place: int, draw: Draw, x: Doubles) -> Doubles:
    x.flat[place] = value
    return x


def _masked_opening(draw: Draw, x: Doubles) -> Doubles:
    return np.where(np.arange(x.shape[-1]) < x.shape[-1] * 3 // 4, -np.inf, x)


def _few_terms(interface: Interface, draw: Draw) -> Iterator[Chosen]:
    """Along each axis that may be summed, only a few positions count. Each does in some line.

    In a long sum of similar terms, one term would move a 16-bit output by far less than a step.
    """
    seen = set(interface.independent)
    for name in _named(draw):
        axes = interface.axes_of(name)
        for position, axis in reversed(list(enumerate(axes))):
            if axis not in seen:
                seen.add(axis)
                for active in _turns(draw, draw.shapes[name], position):
                    others = {
                        n: 1 + draw.random.integers(2, size=draw.shapes[n]) for n in _named(draw)
                    }
                    yield others | {name: np.where(active, 2.0, 0.0)}
                    if position == len(axes) - 1 and axis in interface.axes_of(OUT):
                        yield {name: np.where(active, 0.0, _NEGLIGIBLE_SCORE)}


def _turns(draw: Draw, shape: tuple[int, ...], axis: int) -> Iterator[NDArray[np.bool_]]:
    """Masks in which each line along the axis has one group of positions."""
    length, elements = shape[axis], sum(map(math.prod, draw.shapes.values()))
    groups = min(max(-(-length // _MOST_VISIBLE_TERMS[draw.dtype.name]), 2), length)
    lines = math.prod(shape) // length
    wanted = max(-(-groups // lines), _USUAL_ELEMENTS // elements)
    calls = max(min(groups, wanted, _MOST_CALLS, _MOST_ELEMENTS // elements), 1)
    groups = min(groups, calls * lines)  # Larger groups are better than positions left out.
    group_of, others = draw.random.permutation(length) % groups, np.delete(shape, axis)
    for call in range(calls):
        turns = (call + calls * np.arange(lines)) % groups
        yield np.moveaxis((turns[:, None] == group_of).reshape(*others, length), -1, axis)


def _roomy(interface: Interface, sizes: Sizes) -> Sizes:
    """More rows, if it would take many calls to hold every 16-bit value."""
    rows = [name for name in interface.independent if name in interface.dimensions]
    calls = PATTERNS // math.prod(interface.shape_of(OUT, sizes))
    return sizes.but(**{rows[0]: sizes[rows[0]] * (calls // 4)}) if rows and calls > 8 else sizes


def _every_value(most_exponent: int, draw: Draw) -> Iterator[Chosen]:
    """Every 16-bit value of at most that exponent, or in float32 one for each of its high halves.

    They go in each operand that has the output's shape, so that a hole in a table shows.
    """
    values = draw.dtype.values(draw.patterns())
    values = values[np.isfinite(values) & (np.abs(np.frexp(values)[1]) <= most_exponent)]
    for name in _named(draw):
        if (shape := draw.shapes[name]) == draw.out_shape:
            calls = min(-(-len(values) // math.prod(shape)), _MOST_CALLS)
            yield from ({name: each} for each in np.resize(values, (calls, *shape)))


def _masks(draw: Draw) -> Iterator[Chosen]:
    for name in _named(draw, "bool"):
        shape = draw.shapes[name]
        places, lines = np.arange(shape[-1]), math.prod(shape[:-1])
        turns = spread(shape[-1], lines).reshape(*shape[:-1], 1)
        is_kept = (np.arange(lines) % 3 > 0).reshape(turns.shape)
        emptied = draw.values(name) & is_kept
        for mask in (
            emptied,
            True,
            places >= len(places) * 3 // 4,
            places <= turns,
            places == turns,
        ):
            yield {name: mask}


def _whole_numbers(draw: Draw) -> Iterator[Chosen]:
    """The ends of the range, and both sides of each power of two, at which a narrow type fails."""
    for name in _named(draw, "int32"):
        low, high = draw.operands[name].limits(draw.sizes)
        edges = [2**power + step for power in range(31, -1, -1) for step in (1, -1)]
        values = [high, low, *(each for each in edges if low < each < high)]
        shape = draw.shapes[name]
        calls = -(-len(values) // math.prod(shape))
        yield from ({name: each} for each in np.resize(np.array(values, np.int64), (calls, *shape)))
