"""The ops `add` and `concat`, whose outputs must be right bit for bit."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ...floats import Doubles
from .op import AXIS, Context, Estimate, Limit, Op, Shapes
from .recipes import Draw, Operands, Recipe, Sizes, from_normal, trimmed


def _add(context: Context, a: Doubles, b: Doubles) -> Estimate:
    """Rounding the sum to float64 first does no harm, since float64 is over twice as precise."""
    return Estimate(a + b, 0.0, np.abs(a + b))


def _concat(context: Context, a: Doubles, b: Doubles) -> Estimate:
    return Estimate(np.concatenate([a, b], -1), 0.0, 0.0)


def _recipes(sizes: Sizes) -> Iterator[Recipe]:
    few_rows = trimmed(sizes)
    yield Recipe("ties, zeros, NaN and overflow", few_rows, partial(_every_pair, False))
    yield from_normal("unlike sizes", sizes, lambda _, a, b: (a * 256, b))
    yield Recipe("subnormal and huge", few_rows, partial(_every_pair, True), is_extreme=True)


def _every_pair(is_extreme: bool, draw: Draw) -> Iterator[Operands]:
    gap, tiny = draw.dtype.epsilon, draw.dtype.smallest_normal
    sizes = [0, 1, 1 + gap, gap / 2, draw.dtype.largest, np.inf, np.nan]
    if is_extreme:
        sizes = [tiny * gap, tiny * (1 - gap), tiny, draw.dtype.largest]
    signed = np.array([sizes, np.negative(sizes)]).ravel()
    return draw.packed(*(grid.ravel() for grid in np.meshgrid(signed, signed)))


ADD = Op(
    "add", version=2, shapes=Shapes({"a": "mn", "b": "mn"}), estimate=_add, recipes=_recipes,
    strict=Limit(0, bits=True), practical=Limit(0, bits=True),
)  # fmt: skip
CONCAT = Op(
    "concat", version=2, settings=(AXIS,), estimate=_concat, recipes=_recipes,
    shapes=Shapes(
        {"a": "mn", "b": "mk"}, "ROWSxCOLUMNS, then xLENGTH if the second operand's length differs",
        output=lambda sizes: (sizes.m, sizes.n + sizes.k), k_defaults_to_n=True,
    ),
    strict=Limit(0, bits=True), practical=Limit(0, bits=True),
)  # fmt: skip
OPS = (ADD, CONCAT)
