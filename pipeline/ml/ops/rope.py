"""The op `rope`: rotary position embedding."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from msgspec import structs

from .derived.bounded import constant
from .derived.declaration import op
from .derived.elementwise import may_round
from .interface import Operand
from .recipes import Chosen, Draw, Recipe
from .sizes import Sizes


def _positions_past_100_000(draw: Draw) -> dict[str, Any]:
    """A narrow position, or a table that ends too soon, gives another angle here."""
    return {"positions": 100_001 + np.arange(draw.sizes.m)}


@op(
    x="batch, m, heads, d", positions=Operand("batch, m", "int32", low=0, high=2**20 - 1),
    independent="m, heads", constraints="d % 2 == 0", cases=[_positions_past_100_000],
)  # fmt: skip
def rope(
    x: Any,
    positions: Any,
    base: float = 10_000,
    pairs: Literal["interleaved", "halves"] = "interleaved",
) -> Any:
    d = x.shape[-1]
    frequencies = constant(base ** (-np.arange(0, d, 2) / d), x.context)
    angles = positions[..., None, None] * frequencies
    cos, sin = may_round(np.cos(angles)), may_round(np.sin(angles))
    a, b = (x[..., 0::2], x[..., 1::2]) if pairs == "interleaved" else np.split(x, 2, -1)
    turned = may_round(a * cos) - may_round(b * sin), may_round(b * cos) + may_round(a * sin)
    return np.stack(turned, -1 if pairs == "interleaved" else -2).reshape(x.shape)


def _recipes(sizes: Sizes) -> Iterator[Recipe]:
    yield Recipe("the first positions", sizes, _first_positions, is_random=True)
    yield from rope.recipes(sizes)


def _first_positions(draw: Draw) -> Iterator[Chosen]:
    """Here float32's angles are accurate, so the statistics of the errors are limited tightly."""
    shape = draw.shapes["positions"]
    for call in draw.random_calls:
        yield {"positions": (1 + call + np.arange(math.prod(shape)).reshape(shape)) % 16}


_BASE, _PAIRS = rope.interface.settings
_SETTINGS = structs.replace(_BASE, least=1.0, allowed="a number of 1 or more"), _PAIRS

OPS = (
    replace(rope, recipes=_recipes, interface=structs.replace(rope.interface, settings=_SETTINGS)),
)
