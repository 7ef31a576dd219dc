"""The ops `add` and `concat`, whose outputs must be right bit for bit."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ...floats import Doubles
from .interface import AXIS, Limit, Operand, row_interface
from .op import Context, Estimate, Op
from .recipes import Draw, Operands, Recipe, from_normal, trimmed
from .sizes import Sizes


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


_ROWS = Operand("batch, m, n")
_BIT_FOR_BIT = dict.fromkeys(("strict", "practical"), Limit(0, bits=True))

ADD = Op(
    row_interface("add", operands={"a": _ROWS, "b": _ROWS}, **_BIT_FOR_BIT),
    version=2, estimate=_add, recipes=_recipes,
)  # fmt: skip
CONCAT = Op(
    row_interface(
        "concat", dimensions=("m", "n", "k"), operands={"a": _ROWS, "b": Operand("batch, m, k")},
        out="batch, m, n + k", settings=(AXIS,), last_defaults_to="n", **_BIT_FOR_BIT,
        usage="ROWSxCOLUMNS, then xLENGTH if the second operand's length differs",
    ),
    version=2, estimate=_concat, recipes=_recipes,
)  # fmt: skip
OPS = (ADD, CONCAT)
