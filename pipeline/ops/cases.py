"""The inputs that a key's gates run. They are the same on every machine."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from ..exceptions import InputError
from ..floats.mode import default_mode
from .directed import Random, directed
from .key import MOST_ELEMENTS, Key, Sizes
from .storage import Stored, stored

CONTIGUOUS = "contiguous"
LAYOUTS = (CONTIGUOUS, "strided", "transposed", "broadcast")

_PREFILL_ROWS = 128


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    sizes: Sizes
    operands: Stored = field(repr=False)
    #: Each operand's, if it is strided or transposed. A broadcast one has strides of 0 already.
    layouts: Mapping[str, str] = field(default_factory=dict)
    is_extreme: bool = False

    def __str__(self) -> str:
        return f"{self.name}, {self.sizes}"


@dataclass(frozen=True)
class Cases:
    #: Random, contiguous, and of the key's shape. Every gate begins with it.
    plain: Case
    directed: list[Case]
    shapes: list[Case]
    layouts: Mapping[str, list[Case]]


def require_room(key: Key) -> None:
    shapes = (*key.operand_shapes(key.sizes).values(), key.out_shape(key.sizes))
    if (elements := max(map(math.prod, shapes))) > MOST_ELEMENTS:
        raise InputError(
            f"expected arrays of at most {MOST_ELEMENTS:,} elements; {key} has one of {elements:,}"
        )


def cases_for(key: Key) -> Cases:
    random = np.random.default_rng(0)
    names = key.operand_shapes(key.sizes)
    with default_mode():
        plain = _random(key, "random", key.sizes, random)
        aimed = [
            Case(name, sizes, stored(key, dict(zip(names, values, strict=True))), {}, is_extreme)
            for (name, values, is_extreme), sizes in directed(key, random)
        ]
        shapes = [_random(key, name, sizes, random) for name, sizes in _other_shapes(key.sizes)]
    layouts = {layout: list(_laid_out(plain, layout)) for layout in LAYOUTS}
    return Cases(plain, aimed, shapes, layouts)


def _random(key: Key, name: str, sizes: Sizes, random: Random) -> Case:
    shapes = key.operand_shapes(sizes)
    values = {operand: random.standard_normal(shape) for operand, shape in shapes.items()}
    return Case(name, sizes, stored(key, values))


def _other_shapes(sizes: Sizes) -> Iterator[tuple[str, Sizes]]:
    batch, m, n, k = sizes
    yield "ragged", Sizes(batch, m + 1 | 1, n + 1 | 1, k and k + 1 | 1)
    yield "small and ragged", Sizes(3, 5, 37, k and 19)
    rows = _PREFILL_ROWS * (2 if m == _PREFILL_ROWS else 1)
    yield "prefill", Sizes(1, max(2, min(rows, MOST_ELEMENTS // 4 // max(n, k))), n, k)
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
            yield Case(label, plain.sizes, plain.operands, dict.fromkeys(names, layout))
            continue
        for axis, across in enumerate(("the batch", "rows", "columns")):
            if plain.operands[names[0]].shape[axis] > 1:
                operands = {
                    name: np.broadcast_to(array.take([0], axis), array.shape)
                    for name, array in plain.operands.items()
                    if name in names
                }
                yield Case(f"{label} over {across}", plain.sizes, {**plain.operands, **operands})
