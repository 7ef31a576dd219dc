"""The inputs that judge the activations, add and concat."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ...floats import F32
from .key import Sizes
from .recipe import Draw, Operands, Recipe, from_normal, trimmed

_PATTERNS = 1 << 16
_MOST_CALLS = 32


def activation_recipes(sizes: Sizes) -> Iterator[Recipe]:
    yield from_normal("tails", sizes, lambda draw, x: draw.random.uniform(-16, 16, x.shape))
    yield Recipe("whole numbers", Sizes(1, 2, 110), lambda d: d.packed(np.arange(-110.0, 110)))
    special = np.array([0.0, -0.0, np.nan, 1, np.inf, -np.inf, -1])
    yield Recipe("zeros, NaN and infinities", trimmed(sizes), lambda draw: draw.packed(special))
    is_small = sizes.batch * sizes.m * sizes.n * _MOST_CALLS < _PATTERNS
    yield Recipe("every input", Sizes(1, 256, 256) if is_small else trimmed(sizes), _every_input)


def pair_recipes(sizes: Sizes) -> Iterator[Recipe]:
    few_rows = trimmed(sizes)
    yield Recipe("ties, zeros, NaN and overflow", few_rows, partial(_crossed, False))
    yield from_normal("unlike sizes", sizes, lambda _, a, b: (a * 256, b))
    yield Recipe("subnormal and huge", few_rows, partial(_crossed, True), is_extreme=True)


def _every_input(draw: Draw) -> Iterator[Operands]:
    """All 65,536 patterns of a 16-bit type. In float32, one for each value of the high 16 bits."""
    patterns = draw.random.permutation(_PATTERNS).astype(np.uint32)
    if draw.dtype is F32:
        patterns <<= 16
        patterns |= draw.random.integers(_PATTERNS, size=_PATTERNS, dtype=np.uint32)
    return draw.packed(patterns)


def _crossed(is_extreme: bool, draw: Draw) -> Iterator[Operands]:
    gap, tiny = 2.0**-draw.dtype.fraction_width, draw.dtype.smallest_normal
    sizes = [0, 1, 1 + gap, gap / 2, draw.largest, np.inf, np.nan]
    if is_extreme:
        sizes = [tiny * gap, tiny * (1 - gap), tiny, draw.largest]
    signed = np.array([sizes, np.negative(sizes)]).ravel()
    return draw.packed(*(grid.ravel() for grid in np.meshgrid(signed, signed)))
