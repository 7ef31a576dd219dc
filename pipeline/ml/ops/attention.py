"""The op `attention`: its reference, and directed cases for the faults of fused kernels."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .derived.declaration import op
from .derived.elementwise import may_round
from .derived.sums import softmax
from .interface import Operand
from .recipes import Chosen, Draw, Recipe
from .sizes import Sizes

_SCORES_AT_ONCE = 1 << 17
#: The most scores that a directed case has, unless the key's lengths alone give more.
_MOST_DIRECTED_SCORES = 1 << 22
#: The most keys that may count in a row, so that losing one moves a bf16 output past its limit.
_MOST_VISIBLE_KEYS = 12
_MOST_CALLS = 32


@op(
    query="batch, heads, m, d", key="batch, kv_heads, n, d", value="batch, kv_heads, n, d",
    mask=Operand("batch, m, n", "bool"), shape="m, n, heads, kv_heads, d",
    constraints=["heads % kv_heads == 0", "m <= n or not causal"],
)  # fmt: skip
def attention(query: Any, key: Any, value: Any, mask: Any = None, causal: bool = False) -> Any:
    """The last query lines up with the last key, as it does when earlier keys are cached."""
    (batch, heads, m, d), (_, kv_heads, n, _) = query.shape, key.shape
    query = query.reshape(batch, kv_heads, heads // kv_heads, m, d)
    step = max(_SCORES_AT_ONCE * kv_heads // (batch * heads * n), 16)

    def attend(head: int, rows: slice) -> Any:
        newest = np.arange(m)[rows, None] + (n - m if causal else n)
        # Hidden keys are skipped to save time, unless a kernel that reads them may meet a NaN.
        keys = slice(newest[-1, 0] + 1 if key.is_finite and value.is_finite else n)
        is_visible = np.arange(n)[keys] <= newest
        if mask is not None:
            is_visible = is_visible & mask[:, None, rows, keys]
        scores = query[:, head, :, rows] @ key[:, head, None, keys].mT * d**-0.5
        visible: Any = np.where(is_visible, scores, -np.inf)
        return may_round(softmax(visible)) @ value[:, head, None, keys]

    parts = [slice(start, start + step) for start in range(0, m, step)]
    by_head = [np.concatenate([attend(h, rows) for rows in parts], -2) for h in range(kv_heads)]
    return np.concatenate(by_head, 1)


def _recipes(sizes: Sizes) -> Iterator[Recipe]:
    few_heads = _fewer_heads(sizes)
    yield Recipe("equal weights", sizes, _equal_weights, is_exact=True)
    yield Recipe("few keys at a time", few_heads, _few_keys, is_exact=True)
    for name, first, last in (
        ("rising scores", 0, 200), ("falling scores", 200, 0), ("very negative scores", -3e4, -3e4),
    ):  # fmt: skip
        yield Recipe(name, few_heads, partial(_ramp, first, last))
    yield Recipe("sharp scores", few_heads, lambda d: [{"query": 8 * d.values("query")}])
    yield Recipe("one key outweighs the rest", few_heads, _one_heavy_key)
    yield Recipe("large values", few_heads, _large_values)
    # Kernels have other code for lengths that fill their tiles.
    for each in (few_heads, few_heads.but(m=3, n=37), few_heads.but(m=128, n=256)):
        yield Recipe("fully masked row", each, _fully_masked)
    # Most of the general cases test arithmetic that is the same at any length.
    yield from (each for each in attention.recipes(few_heads) if each.name == "NaN")
    yield from attention.recipes(few_heads.but(m=min(sizes.m, 70), n=min(sizes.n, 200)))


def _fewer_heads(sizes: Sizes) -> Sizes:
    """Two heads of keys, with two of queries each, still show a wrong grouping."""
    if sizes.batch * sizes.heads * sizes.m * sizes.n <= _MOST_DIRECTED_SCORES:
        return sizes
    kv_heads = min(sizes.kv_heads, 2)
    return sizes.but(
        batch=1, heads=kv_heads * min(sizes.heads // sizes.kv_heads, 2), kv_heads=kv_heads
    )


def _equal_weights(draw: Draw) -> Iterator[Chosen]:
    """Each output is the mean of a few visible values, so one key too many or too few shows.

    That catches a causal mask that is off by one, in any row.
    """
    batch, kv_heads, n, d = draw.shapes["value"]
    columns = batch * kv_heads * d
    calls = min(-(-n // (_MOST_VISIBLE_KEYS * columns)), _MOST_CALLS)
    groups = min(max(-(-n // _MOST_VISIBLE_KEYS), min(n, d)), calls * columns)
    for call in range(calls):
        turns = (call * columns + np.arange(columns)).reshape(batch, kv_heads, 1, d) % groups
        is_active = np.arange(n)[:, None] % groups == turns
        yield {"query": 0.0, "value": is_active * 64.0 * draw.random.choice([1, 1.5], turns.shape)}


def _few_keys(draw: Draw) -> Iterator[Chosen]:
    """Each query picks one group of keys by one term of its products. The rest have no weight."""
    (batch, heads, m, d), n = draw.shapes["query"], draw.sizes.n
    rows, used = batch * heads * m, min(d, n)
    windows = -(-n // (_MOST_VISIBLE_KEYS * used))
    rounds = -(-used // rows)
    place, columns = draw.random.permutation(n), draw.random.permutation(d)
    for call in range(min(windows * rounds, _MOST_CALLS)):
        is_in_window = place // used % windows == call // rounds
        key = np.eye(d)[columns[place % used]] * is_in_window[:, None]
        picked = columns[(call * rows + np.arange(rows)) % used].reshape(batch, heads, m)
        query = np.eye(d)[picked] * 2 ** math.ceil(math.log2(120 * math.sqrt(d)))
        yield {"query": query, "key": key, "value": 2 + draw.values("value") / 2}


def _ramp(first: float, last: float, draw: Draw) -> Iterator[Chosen]:
    """Scores that move the running maximum in every tile, or never, or lie below a finite mask."""
    query, key, d = np.zeros(draw.shapes["query"]), draw.values("key"), draw.sizes.d
    query[..., -1], query[..., 0] = draw.values("query")[..., -1], 2 * math.sqrt(d)
    key[..., 0] = np.linspace(first, last, draw.sizes.n) / 2
    yield {"query": query, "key": key}


def _one_heavy_key(draw: Draw) -> Iterator[Chosen]:
    """The first key's value is 0, so the output comes only from keys that a kernel may skip."""
    for gap in (8, 12, 16):
        query, key = np.zeros(draw.shapes["query"]), np.zeros(draw.shapes["key"])
        value = 64 + 16 * draw.values("value")
        query[..., 0], key[:, :, 0, 0], value[:, :, 0] = math.sqrt(draw.sizes.d), gap, 0
        yield {"query": query, "key": key, "value": value}


def _large_values(draw: Draw) -> Iterator[Chosen]:
    """Their sum overflows f16 before it is divided, though their mean does not."""
    yield {"query": draw.values("query") / 8, "value": 30_000 + 1000 * draw.values("value")}


def _fully_masked(draw: Draw) -> Iterator[Chosen]:
    if "mask" in draw.shapes:
        mask = draw.values("mask")
        mask[:, :: max(draw.sizes.m - 1, 1)] = False
        yield {"mask": mask, "value": 2 + draw.values("value")}


OPS = (replace(attention, recipes=_recipes, cheaper=_fewer_heads),)
