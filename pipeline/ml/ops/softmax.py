"""The ops `softmax` and `log_softmax`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...floats import F32, Doubles
from .derived.declaration import derived
from .interface import AXIS, Limit, row_interface
from .lines import UNCERTAINTY, constant_lines, not_finite, sparse, sum_errors
from .op import FLUSH_ERROR, Context, Estimate, Op, any_along, by_element
from .recipes import Draw, Operands, Recipe, from_normal, long_tails, trimmed, with_peaks
from .sizes import Sizes

_MOST_PEAKED = 1 << 18


def _softmax(context: Context, x: Doubles) -> Estimate:
    below = x - x.max(-1, keepdims=True)
    powers = np.exp(below)
    y = powers / powers.sum(-1, keepdims=True)
    worst, typical = sum_errors(x)
    # Most terms are too small to cause rounding. The 32 allows for a logarithm.
    if context.is_exact:
        worst = min(worst, int((powers > F32.epsilon**2).sum(-1).max()) + 32)
    bound = np.where(np.isneginf(x), 0, y * (worst + 2 * np.abs(below)) + FLUSH_ERROR)
    is_masked = ~any_along(~np.isneginf(x), -1)
    return Estimate(y, y * UNCERTAINTY, bound, y * (typical + np.abs(below)), is_masked=is_masked)


def _precise_softmax(mp: Any, line: Doubles) -> Callable[[Any], Any]:
    scores, counts = (each.tolist() for each in np.unique(line, return_counts=True))
    top = mp.mpf(scores[-1])
    total = mp.fdot(counts, (mp.exp(score - top) for score in scores))
    return lambda x: mp.exp(x - top) / total


def _log_softmax(x: Any) -> Any:
    below = x - x.max(-1, keepdims=True)
    return below - np.log(np.exp(below).sum(-1, keepdims=True))


def _recipes(sizes: Sizes) -> Iterator[Recipe]:
    few_rows, n = trimmed(sizes), sizes.n
    yield Recipe("few terms at a time", sizes, partial(sparse, 0, -60), is_exact=True)
    yield from_normal("large scores", sizes, lambda _, x: x * 4 + 1000)
    yield from_normal("very negative scores", sizes, lambda _, x: x * 4 - 1000)
    yield from_normal("wide scores", sizes, lambda _, x: x * 30)
    yield Recipe("equal scores", few_rows, _equal_scores)
    yield from_normal(
        "rows under a finite mask", sizes, lambda d, x: x - min(1e9, d.dtype.largest * 0.95)
    )
    peaks = min(n, 256, max(2, _MOST_PEAKED // n))
    yield Recipe("one high score", Sizes(m=peaks, n=n), partial(_peaked, peaks))
    yield from_normal("masked opening", sizes, partial(_masked_opening, 3 / 4))
    yield from_normal(
        "long masked opening", Sizes(m=2, n=1100), partial(_masked_opening, 1030 / 1100)
    )
    yield from_normal("causal mask", sizes, lambda _, x: np.where(np.tri(*x.shape[1:]), x, -np.inf))
    # Kernels have other code for lengths that fill their tiles.
    for row_sizes in (few_rows, Sizes(m=3, n=37), Sizes(m=3, n=256), Sizes(m=3, n=2048)):
        yield Recipe("fully masked row", row_sizes, _fully_masked)
    yield Recipe("NaN and infinity", few_rows, partial(not_finite, (np.nan, np.inf)))
    yield from_normal(
        "huge", sizes, lambda d, x: np.tanh(x) * d.dtype.largest * 0.95, is_extreme=True
    )
    yield from_normal(
        "lowest", Sizes(m=1, n=n), lambda d, x: 0 * x - d.dtype.largest, is_extreme=True
    )


def _equal_scores(draw: Draw) -> Iterator[Operands]:
    """A kernel that scales the scores before it subtracts their maximum fails on the large ones."""
    sizes = np.minimum([3, 0.1, 1e4, 1e7, 1e10, 3e10, 1e12, 1e15], draw.dtype.largest)
    return constant_lines(draw, np.concatenate([sizes, -sizes]))


def _peaked(count: int, draw: Draw) -> Iterator[Operands]:
    """Each line has one high score, which overflows `exp` if the maximum skips its position."""
    scores = draw.random.standard_normal((count, draw.sizes.n))
    return draw.among_normal(with_peaks(scores, 1000))


def _masked_opening(share: float, draw: Draw, x: Doubles) -> Doubles:
    return np.where(np.arange(draw.sizes.n) < int(draw.sizes.n * share), -np.inf, x)


def _fully_masked(draw: Draw) -> Iterator[Operands]:
    return constant_lines(draw, np.array([-np.inf]))


def _log_softmax_recipes(sizes: Sizes) -> Iterator[Recipe]:
    yield Recipe("few terms at a time", sizes, _few_terms, is_exact=True)
    yield from (each for each in _recipes(sizes) if not each.is_exact)
    yield Recipe("many small terms", sizes, lambda d: zip(long_tails(d, d.shapes["x"])))
    # Adding the logarithm to the maximum loses it. The result must be -ln 2, and is then 0.
    yield from_normal(
        "two equal, huge scores", Sizes(m=1, n=2), lambda d, x: 0 * x + min(1e8, d.dtype.largest)
    )


def _few_terms(draw: Draw) -> Iterator[Operands]:
    """The logarithm of a sum hides a lost term better than the sum does, so it takes fewer."""
    return sparse(0, -60, draw, share=1 / 4)


SOFTMAX = Op(
    row_interface("softmax", settings=(AXIS,), strict=Limit(2), practical=Limit(2, factor=1)),
    version=2, estimate=_softmax, precise=by_element(_precise_softmax), recipes=_recipes,
    reduces_lines=True,
)  # fmt: skip
LOG_SOFTMAX = replace(
    derived(row_interface("log_softmax", settings=(AXIS,)), _log_softmax),
    recipes=_log_softmax_recipes,
)
OPS = (SOFTMAX, LOG_SOFTMAX)
