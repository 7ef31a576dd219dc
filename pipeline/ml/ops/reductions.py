"""The inputs that judge softmax and the norms, which each reduce a line to a sum."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ...floats import Doubles
from .key import Sizes
from .recipe import Draw, Operands, Recipe, from_normal, spread, trimmed

_MOST_PEAKED = 1 << 18
#: How many equal terms a sum may have, if one more or less is to move an output past its limit.
_MOST_VISIBLE_TERMS = {"f32": 1024, "f16": 192, "bf16": 24}
#: `_sparse` takes at most the first to give each position a turn in some line, and goes on up to
#: the second to give it a turn in every line.
_MOST_SPARSE_ELEMENTS, _USUAL_SPARSE_ELEMENTS = 1 << 24, 1 << 19
_BLOCK = 256
_CONSTANTS = 32


def softmax_recipes(sizes: Sizes) -> Iterator[Recipe]:
    few_rows, n = trimmed(sizes), sizes.n
    yield Recipe("few terms at a time", sizes, partial(_sparse, 0, -60), is_exact=True)
    yield from_normal("large scores", sizes, lambda _, x: x * 4 + 1000)
    yield from_normal("very negative scores", sizes, lambda _, x: x * 4 - 1000)
    yield from_normal("wide scores", sizes, lambda _, x: x * 30)
    yield Recipe("equal scores", few_rows, _equal_scores)
    yield from_normal(
        "rows under a finite mask", sizes, lambda d, x: x - min(1e9, d.largest * 0.95)
    )
    peaks = min(n, 256, max(2, _MOST_PEAKED // n))
    yield Recipe("one high score", Sizes(1, peaks, n), partial(_peaked, peaks))
    yield from_normal("masked opening", sizes, partial(_masked_opening, 3 / 4))
    yield from_normal(
        "long masked opening", Sizes(1, 2, 1100), partial(_masked_opening, 1030 / 1100)
    )
    yield from_normal("causal mask", sizes, lambda _, x: np.where(np.tri(*x.shape[1:]), x, -np.inf))
    # Kernels have other code for lengths that fill their tiles.
    for its_sizes in (few_rows, Sizes(1, 3, 37), Sizes(1, 3, 256), Sizes(1, 3, 2048)):
        yield Recipe("fully masked row", its_sizes, _fully_masked)
    yield Recipe("NaN and infinity", few_rows, partial(_not_finite, (np.nan, np.inf)))
    yield from_normal("huge", sizes, lambda d, x: np.tanh(x) * d.largest * 0.95, is_extreme=True)
    yield from_normal("lowest", Sizes(1, 1, n), lambda d, x: 0 * x - d.largest, is_extreme=True)


def norm_recipes(sizes: Sizes) -> Iterator[Recipe]:
    few_rows = trimmed(sizes)
    yield Recipe("few terms at a time", sizes, partial(_sparse, 2, 0), is_exact=True)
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


def _sparse(active: float, idle: float, draw: Draw) -> Iterator[Operands]:
    """Only a few equal terms of each sum count, and the positions take turns to be among them.

    In a long line of like values, one term moves a 16-bit output by far less than a step.
    """
    batch, m, n, _ = draw.sizes
    lines = batch * m
    terms = _MOST_VISIBLE_TERMS[draw.key.dtype]
    if draw.key.op_name == "layer_norm":  # Its bound grows with n, since no centred term is zero.
        terms = max(min(terms, 2**19 // n), 2)
    groups = min(max(-(-n // terms), 2), n, max(_MOST_SPARSE_ELEMENTS // n, lines))
    calls = min(groups, max(-(-groups // lines), min(_USUAL_SPARSE_ELEMENTS // (lines * n), 64)))
    yield from _taking_turns(draw, draw.random.permutation(n) % groups, calls, active, idle)
    if groups * terms < n:
        # The groups are too large to show one term. A kernel is most likely to lose one at the edge
        # of a block, so those also take turns in groups that are small enough.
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
    sizes = np.minimum([3, 0.1, 1e4, 1e7, 1e10, 3e10, 1e12, 1e15], draw.largest)
    return _constant_lines(draw, np.concatenate([sizes, -sizes]))


def _constant(draw: Draw) -> Iterator[Operands]:
    """Their squares do not sum exactly, so a difference of mean squares can come out negative."""
    drawn = draw.random.choice([-1, 1], _CONSTANTS) * 10 ** draw.random.uniform(-1, 4, _CONSTANTS)
    return _constant_lines(draw, np.concatenate([[3, 0.1, 1234], drawn]))


def _nearly_constant(draw: Draw) -> Iterator[Operands]:
    """One element is a step above the rest. In 16 bits, only so can a variance cancel badly."""
    dtype, n, count = draw.dtype, draw.sizes.n, _CONSTANTS // 4
    bits = dtype.round(draw.random.uniform(100, 2000, count))
    lines = np.repeat(dtype.values(bits)[:, None], n, axis=1)
    lines[np.arange(count), spread(n, count)] = dtype.values(bits + 1)
    one_hot = np.eye(1, n, n // 2) * 100  # It gives the largest output that a norm can have.
    return draw.among_normal(np.concatenate([lines, one_hot]))


def _large(draw: Draw, x: Doubles) -> Doubles:
    """Far past f16's range, unless that is the dtype. Their squares still sum within float32's."""
    return np.ldexp(x, min(40, draw.dtype.max_exponent - 4))


def _not_finite(values: tuple[float, ...], draw: Draw) -> Iterator[Operands]:
    """Each value at the start, in the middle and at the end of a line of its own."""
    lines = draw.random.standard_normal((len(values), 3, draw.sizes.n))
    lines[:, np.arange(3), spread(draw.sizes.n, 3)] = np.array(values)[:, None]
    return draw.among_normal(lines.reshape(-1, draw.sizes.n))


def _peaked(count: int, draw: Draw) -> Iterator[Operands]:
    """In each line another score is so high that a maximum which skips it overflows `exp`."""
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
    """As far as a serial sum still resolves the spread. A long line's bound allows any result at
    the larger offset, but here a variance that cancels shows in the errors' statistics.
    """
    offset = min(_offset(draw), 2**22 / draw.sizes.n)
    return ((offset + draw.normal()[0],) for _ in draw.random_calls)


def _offset_steps(draw: Draw, x: Doubles) -> Doubles:
    return np.broadcast_to(_offset(draw) + np.arange(draw.sizes.n) % 4, x.shape)


def _with_outliers(draw: Draw, x: Doubles) -> Doubles:
    """Their squares overflow f16."""
    scales = np.where(draw.random.random(x.shape) < 0.02, 2000, 1)
    x[:, 0, -1], scales[:, 0, -1] = 1, 2000
    return x * scales
