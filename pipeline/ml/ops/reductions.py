"""The ops that reduce each line to a sum: `softmax`, `layer_norm` and `rms_norm`."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...floats import F32, Doubles
from .op import AXIS, EPS, FLUSH_ERROR, Context, Estimate, Limit, Op, any_along, by_element
from .recipes import Draw, Operands, Recipe, Sizes, from_normal, spread, trimmed

#: The relative error of the float64 estimates, as 2^9 roundings. That is more than a pairwise sum
#: can lose, or an exponent that is off in its last place.
_UNCERTAINTY = 2.0**-44

_MOST_PEAKED = 1 << 18
#: The most equal terms that a sum may have, so that losing one moves an output past its limit.
_MOST_VISIBLE_TERMS = {"f32": 1024, "f16": 192, "bf16": 24}
#: The elements that `_sparse` may spend to make each position active in some line, and those that
#: it may spend to make each position active in every line.
_MOST_SPARSE_ELEMENTS, _USUAL_SPARSE_ELEMENTS = 1 << 24, 1 << 19
_BLOCK = 256
_CONSTANTS = 32


def _softmax(context: Context, x: Doubles) -> Estimate:
    below = x - x.max(-1, keepdims=True)
    powers = np.exp(below)
    y = powers / powers.sum(-1, keepdims=True)
    worst, typical = _sum_errors(x)
    # Most terms are too small to cause rounding. The 32 allows for a logarithm.
    if context.is_exact:
        worst = min(worst, int((powers > F32.epsilon**2).sum(-1).max()) + 32)
    bound = np.where(np.isneginf(x), 0, y * (worst + 2 * np.abs(below)) + FLUSH_ERROR)
    is_masked = ~any_along(~np.isneginf(x), -1)
    return Estimate(y, y * _UNCERTAINTY, bound, y * (typical + np.abs(below)), is_masked=is_masked)


def _layer_norm(context: Context, x: Doubles, eps: float) -> Estimate:
    centred = x - _mean(x)
    centred -= _mean(centred)  # What the first mean lost to a large offset.
    deviation = np.sqrt(_mean(centred**2) + eps)
    y = centred / deviation
    size, (worst, typical) = np.abs(y), _sum_errors(x)
    condition = _mean(np.abs(x)) / deviation
    of_mean = condition * (1 + size)
    uncertainty = (size + _mean(size)) * _UNCERTAINTY
    of_offset = np.abs(_mean(x)) / deviation * np.sqrt(x.shape[-1]) / 4
    bound = worst * (size + of_mean)
    if context.is_exact:  # Only a running mean can be far off, which hardly moves the variance.
        bound = np.minimum(bound, worst * (size + condition) + 16 * of_mean)
    return Estimate(y, uncertainty, bound, typical * size + 4 * of_mean + of_offset)


def _rms_norm(context: Context, x: Doubles, eps: float) -> Estimate:
    y = x / np.sqrt(_mean(x**2) + eps)
    size, (_, typical) = np.abs(y), _sum_errors(x)
    # Beside an infinity the formula gives 0, and a kernel that scales by the maximum gives NaN.
    has_infinity = any_along(np.isinf(x), -1)
    bound = size * (np.count_nonzero(x, -1, keepdims=True) / 2 + 8)
    return Estimate(y, size * _UNCERTAINTY, bound, size * typical, may_be_nan=has_infinity)


def _sum_errors(x: Doubles) -> tuple[float, float]:
    """The worst and the typical relative error of a sum of positive terms, and a few more steps.

    A serial sum typically loses an eighth of the root of its length. A very long one loses small
    terms whole, which grows faster.
    """
    length = x.shape[-1]
    return length + 8, 4 + np.sqrt(length) / 2 + length / 512


def _mean(x: Doubles) -> Doubles:
    means: Doubles = x.mean(-1, keepdims=True)
    return means


def _precise_softmax(mp: Any, line: Doubles) -> Callable[[Any], Any]:
    scores, counts = (each.tolist() for each in np.unique(line, return_counts=True))
    top = mp.mpf(scores[-1])
    total = mp.fdot(counts, (mp.exp(score - top) for score in scores))
    return lambda x: mp.exp(x - top) / total


def _precise_norm(mp: Any, line: Doubles, eps: float, *, centred: bool) -> Callable[[Any], Any]:
    count, total = len(line), _exact_sum(mp, line) if centred else mp.zero
    # A float64 holds a float32's square exactly, so this difference does not cancel to noise.
    variance = (count * _exact_sum(mp, line * line) - total * total) / count**2
    deviation = mp.sqrt(variance + eps)
    return lambda x: (x * count - total) / count / deviation


def _exact_sum(mp: Any, terms: Doubles) -> Any:
    """Each round of `fsum` takes the next 53 bits of the sum."""
    rest, total = terms.tolist(), mp.zero
    while part := math.fsum(rest):
        total += part
        rest.append(-part)
    return total


def _softmax_recipes(sizes: Sizes) -> Iterator[Recipe]:
    few_rows, n = trimmed(sizes), sizes.n
    yield Recipe("few terms at a time", sizes, partial(_sparse, 0, -60), is_exact=True)
    yield from_normal("large scores", sizes, lambda _, x: x * 4 + 1000)
    yield from_normal("very negative scores", sizes, lambda _, x: x * 4 - 1000)
    yield from_normal("wide scores", sizes, lambda _, x: x * 30)
    yield Recipe("equal scores", few_rows, _equal_scores)
    yield from_normal(
        "rows under a finite mask", sizes, lambda d, x: x - min(1e9, d.dtype.largest * 0.95)
    )
    peaks = min(n, 256, max(2, _MOST_PEAKED // n))
    yield Recipe("one high score", Sizes(1, peaks, n), partial(_peaked, peaks))
    yield from_normal("masked opening", sizes, partial(_masked_opening, 3 / 4))
    yield from_normal(
        "long masked opening", Sizes(1, 2, 1100), partial(_masked_opening, 1030 / 1100)
    )
    yield from_normal("causal mask", sizes, lambda _, x: np.where(np.tri(*x.shape[1:]), x, -np.inf))
    # Kernels have other code for lengths that fill their tiles.
    for row_sizes in (few_rows, Sizes(1, 3, 37), Sizes(1, 3, 256), Sizes(1, 3, 2048)):
        yield Recipe("fully masked row", row_sizes, _fully_masked)
    yield Recipe("NaN and infinity", few_rows, partial(_not_finite, (np.nan, np.inf)))
    yield from_normal(
        "huge", sizes, lambda d, x: np.tanh(x) * d.dtype.largest * 0.95, is_extreme=True
    )
    yield from_normal(
        "lowest", Sizes(1, 1, n), lambda d, x: 0 * x - d.dtype.largest, is_extreme=True
    )


def _norm_recipes(sizes: Sizes, *, centred: bool) -> Iterator[Recipe]:
    few_rows, sparse = trimmed(sizes), partial(_sparse, 2, 0, centred=centred)
    yield Recipe("few terms at a time", sizes, sparse, is_exact=True)
    yield from_normal("offset row of 4", Sizes(1, 1, 4), _offset_steps)
    yield from_normal("offset rows", sizes, lambda draw, x: _offset(draw) + 2 * x)
    yield Recipe("slightly offset rows", few_rows, _slightly_offset, is_random=True)
    yield Recipe("constant rows", few_rows, _constant)
    yield Recipe("nearly constant rows", few_rows, _nearly_constant, is_exact=True)
    yield from_normal("large values", few_rows, _large)
    yield from_normal("zeros", sizes, lambda _, x: np.zeros_like(x))
    yield from_normal("variance near eps", sizes, lambda _, x: x / 512)
    yield from_normal("outliers", sizes, _with_outliers)
    yield Recipe("NaN and infinities", few_rows, partial(_not_finite, (np.nan, np.inf, -np.inf)))
    yield from_normal(
        "huge", sizes, lambda d, x: x * 2.0 ** (d.dtype.max_exponent - 3), is_extreme=True
    )
    yield from_normal(
        "subnormal", sizes, lambda d, x: x * d.dtype.smallest_normal / 8, is_extreme=True
    )


def _sparse(active: float, idle: float, draw: Draw, *, centred: bool = False) -> Iterator[Operands]:
    """Lines in which only a few equal terms count. Each position is among them in some line.

    In a long line of similar values, one term would move a 16-bit output by far less than a step.
    """
    batch, m, n, _ = draw.sizes
    lines = batch * m
    terms = _MOST_VISIBLE_TERMS[draw.dtype.name]
    if centred:  # The error bound then grows with n, since no centred term is zero.
        terms = max(min(terms, 2**19 // n), 2)
    groups = min(max(-(-n // terms), 2), n, max(_MOST_SPARSE_ELEMENTS // n, lines))
    calls = min(groups, max(-(-groups // lines), min(_USUAL_SPARSE_ELEMENTS // (lines * n), 64)))
    yield from _taking_turns(draw, draw.random.permutation(n) % groups, calls, active, idle)
    if groups * terms < n:
        # The groups are too large to show the loss of one term. A kernel is most likely to lose a
        # term at the edge of a block, so those positions are also put in smaller groups.
        places = np.arange(n)
        is_edge = ((places + 1) % _BLOCK < 2) | (places < _BLOCK // 8) | (places >= n - _BLOCK // 8)
        groups = min(-(-int(is_edge.sum()) // terms), max(_MOST_SPARSE_ELEMENTS // 2 // n, lines))
        group_of = np.where(is_edge, is_edge.cumsum() % groups, -1)
        yield from _taking_turns(draw, group_of, -(-groups // lines), active, idle)


def _taking_turns(
    draw: Draw, group_of: NDArray[np.int64], calls: int, active: float, idle: float
) -> Iterator[Operands]:
    """In each line of each call, the positions of one group are active."""
    batch, m, n, _ = draw.sizes
    for call in range(calls):
        turns = (call + calls * np.arange(batch * m)) % (group_of.max() + 1)
        x = np.where(group_of == turns[:, None], float(active), float(idle))
        yield (x.reshape(batch, m, n),)


def _constant_lines(draw: Draw, values: Doubles) -> Iterator[Operands]:
    return draw.among_normal(np.repeat(values[:, None], draw.sizes.n, axis=1))


def _equal_scores(draw: Draw) -> Iterator[Operands]:
    """A kernel that scales the scores before it subtracts their maximum fails on the large ones."""
    sizes = np.minimum([3, 0.1, 1e4, 1e7, 1e10, 3e10, 1e12, 1e15], draw.dtype.largest)
    return _constant_lines(draw, np.concatenate([sizes, -sizes]))


def _constant(draw: Draw) -> Iterator[Operands]:
    """Rows whose squares do not sum exactly, so that a one-pass variance can be negative."""
    drawn = draw.random.choice([-1, 1], _CONSTANTS) * 10 ** draw.random.uniform(-1, 4, _CONSTANTS)
    return _constant_lines(draw, np.concatenate([[3, 0.1, 1234], drawn]))


def _nearly_constant(draw: Draw) -> Iterator[Operands]:
    """One element is a step above the rest. No other 16-bit row makes a variance cancel badly."""
    dtype, n, count = draw.dtype, draw.sizes.n, _CONSTANTS // 4
    bits = dtype.round(draw.random.uniform(100, 2000, count))
    lines = np.repeat(dtype.values(bits)[:, None], n, axis=1)
    lines[np.arange(count), spread(n, count)] = dtype.values(bits + 1)
    one_hot = np.eye(1, n, n // 2) * 100  # This gives a norm's largest possible output.
    return draw.among_normal(np.concatenate([lines, one_hot]))


def _large(draw: Draw, x: Doubles) -> Doubles:
    """Values far past f16's range, unless the dtype is f16. Their squares still sum in float32."""
    return np.ldexp(x, min(40, draw.dtype.max_exponent - 4))


def _not_finite(values: tuple[float, ...], draw: Draw) -> Iterator[Operands]:
    """Each value at the start, in the middle and at the end of a line of its own."""
    lines = draw.random.standard_normal((len(values), 3, draw.sizes.n))
    lines[:, np.arange(3), spread(draw.sizes.n, 3)] = np.array(values)[:, None]
    return draw.among_normal(lines.reshape(-1, draw.sizes.n))


def _peaked(count: int, draw: Draw) -> Iterator[Operands]:
    """Each line has one high score, which overflows `exp` if the maximum skips its position."""
    scores = draw.random.standard_normal((count, draw.sizes.n))
    scores[np.arange(count), spread(draw.sizes.n, count)] = 1000
    return draw.among_normal(scores)


def _masked_opening(share: float, draw: Draw, x: Doubles) -> Doubles:
    return np.where(np.arange(draw.sizes.n) < int(draw.sizes.n * share), -np.inf, x)


def _fully_masked(draw: Draw) -> Iterator[Operands]:
    return _constant_lines(draw, np.array([-np.inf]))


def _offset(draw: Draw) -> float:
    return min(40000, 2.0**draw.dtype.fraction_width)


def _slightly_offset(draw: Draw) -> Iterator[Operands]:
    """The largest offset at which a serial sum still resolves the spread.

    At the larger `_offset`, a long line's bound allows any result. At this one, a variance that
    cancels shows in the statistics of the errors.
    """
    offset = min(_offset(draw), 2**22 / draw.sizes.n)
    return ((offset + draw.normal()[0],) for _ in draw.random_calls)


def _offset_steps(draw: Draw, x: Doubles) -> Doubles:
    return np.broadcast_to(_offset(draw) + np.arange(draw.sizes.n) % 4, x.shape)


def _with_outliers(draw: Draw, x: Doubles) -> Doubles:
    """Outliers whose squares overflow f16."""
    scales = np.where(draw.random.random(x.shape) < 0.02, 2000, 1)
    x[:, 0, -1], scales[:, 0, -1] = 1, 2000
    return x * scales


SOFTMAX = Op(
    "softmax", version=2, settings=(AXIS,), estimate=_softmax, precise=by_element(_precise_softmax),
    recipes=_softmax_recipes, strict=Limit(2), practical=Limit(2, factor=1), reduces_lines=True,
)  # fmt: skip
LAYER_NORM = Op(
    "layer_norm", version=2, settings=(AXIS, EPS), aliases={"layernorm": "layer_norm"},
    estimate=_layer_norm, precise=by_element(partial(_precise_norm, centred=True)),
    recipes=partial(_norm_recipes, centred=True),
    strict=Limit(1), practical=Limit(1, factor=1), reduces_lines=True,
)  # fmt: skip
RMS_NORM = Op(
    "rms_norm", version=2, settings=(AXIS, EPS), aliases={"rmsnorm": "rms_norm"},
    estimate=_rms_norm, precise=by_element(partial(_precise_norm, centred=False)),
    recipes=partial(_norm_recipes, centred=False),
    strict=Limit(1), practical=Limit(1, factor=1), reduces_lines=True,
)  # fmt: skip
OPS = (SOFTMAX, LAYER_NORM, RMS_NORM)
