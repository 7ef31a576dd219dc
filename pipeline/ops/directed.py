"""Inputs that are aimed at the faults which kernels are known to have."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..floats.bits import Doubles
from ..floats.dtypes import DTYPES, F16, Dtype
from .key import Key, Sizes


class Directed(NamedTuple):
    name: str
    #: In the order of a call. An op with an axis gets them as if that were the last.
    operands: tuple[Doubles, ...]
    #: Whether plain float32 arithmetic would overflow on the way, or need subnormals.
    is_extreme: bool = False


Random = np.random.Generator

_MOST_PEAKED = 1 << 18


def directed(key: Key, random: Random) -> Iterator[tuple[Directed, Sizes]]:
    axis = key.settings.get("axis", -1)
    shapes = key.operand_shapes(key.sizes).values()
    normal = [np.swapaxes(random.standard_normal(shape), axis, -1) for shape in shapes]
    for case in _FAMILIES[key.op_name](DTYPES[key.dtype], random, *normal):
        first, *others = operands = tuple(np.swapaxes(each, axis, -1) for each in case.operands)
        batch, m, n = first.shape
        if key.op_name == "matmul":
            sizes = Sizes(batch, m, others[0].shape[-1], n)
        else:
            sizes = Sizes(batch, m, n, others[0].shape[axis] if key.op_name == "concat" else 0)
        yield case._replace(operands=operands), sizes


def _matmul(dtype: Dtype, random: Random, a: Doubles, b: Doubles) -> Iterator[Directed]:
    def identity(like: Doubles) -> Doubles:
        """If it is not square, its ones are spread from corner to corner, to reach all of K."""
        _, rows, columns = like.shape
        ones, count = np.zeros((rows, columns)), min(rows, columns)
        ones[_spread(rows, count), _spread(columns, count)] = 1
        return np.broadcast_to(ones, like.shape)

    yield Directed("identity on the right", (a, identity(b)))
    yield Directed("identity on the left", (identity(a), b))
    for size in (1, 16, 128):  # A library chooses its arithmetic by size.
        probe = random.standard_normal((1, size, size))
        probe[0, 0, 0] = 1024.5
        yield Directed(f"identity of {size}", (probe, identity(probe)))
    left, right = a.copy(), b.copy()
    left[:, :4, 0] *= 1024
    left[:, :4, -1], right[:, -1] = -left[:, :4, 0], right[:, 0]
    yield Directed("cancelling", (left, right))
    # Outside f16's range, unless that is the dtype. Small weights have subnormal scales.
    rows, columns = ((4, -4), (-14, 0, 2)) if dtype is F16 else ((20, -20), (-20, 0, 20))
    for name, step in (("large and small", 1), ("small and large", -1)):
        left = np.ldexp(a, np.resize(rows[::step], (a.shape[1], 1)))
        yield Directed(name, (left, np.ldexp(b, np.resize(columns[::step], b.shape[2]))))
    small = a[:, :4, :64] * dtype.smallest_normal / 8
    yield Directed("subnormal", (small, b[:, :64, :64]), is_extreme=True)
    # Each product is finite, and so is the sum, but the first two together are not.
    huge = np.array([[[1.5, 1.5, -1.75]]]) * 2.0**dtype.max_exponent
    yield Directed("huge", (huge, np.ones((1, 3, 2))), is_extreme=True)


def _softmax(dtype: Dtype, random: Random, x: Doubles) -> Iterator[Directed]:
    def masked(scores: Doubles, count: int) -> Doubles:
        return np.where(np.arange(scores.shape[-1]) < count, -np.inf, scores)

    yield Directed("large scores", (x * 4 + 1000,))
    yield Directed("very negative scores", (x * 4 - 1000,))
    yield Directed("wide scores", (x * 30,))
    yield Directed("equal scores", (np.full_like(x, 3),))
    yield Directed("rows under a finite mask", (x - min(1e9, 1.9 * 2.0**dtype.max_exponent),))
    yield Directed("one high score", (_peaked(random, x.shape[-1]),))
    yield Directed("masked opening", (masked(x, x.shape[-1] * 3 // 4),))
    yield Directed("long masked opening", (masked(random.standard_normal((1, 2, 1100)), 1030),))
    yield Directed("causal mask", (np.where(np.tri(*x.shape[1:]), x, -np.inf),))
    with_dead_row = x.copy()
    with_dead_row[0, 0] = -np.inf
    yield Directed("fully masked row", (with_dead_row,))
    yield Directed("huge", (np.tanh(x) * 1.9 * 2.0**dtype.max_exponent,), is_extreme=True)
    yield Directed("lowest", (np.full_like(x[:1, :1], -_largest(dtype)),), is_extreme=True)


def _peaked(random: Random, length: int) -> Doubles:
    """In each row another column is so high that a maximum which skips it overflows `exp`."""
    count = min(length, 256, max(2, _MOST_PEAKED // length))
    scores = random.standard_normal((1, count, length))
    scores[0, np.arange(count), _spread(length, count)] = 1000
    return scores


def _norm(dtype: Dtype, random: Random, x: Doubles) -> Iterator[Directed]:
    offset = min(40000, 2**dtype.fraction_width)
    yield Directed("offset row of 4", (offset + np.arange(4.0).reshape(1, 1, 4),))
    yield Directed("offset rows", (offset + 2 * x,))
    yield Directed("constant rows", (np.full_like(x, 3),))
    yield Directed("zeros", (np.zeros_like(x),))
    yield Directed("variance near eps", (x / 512,))
    yield Directed("outliers", (x * np.where(random.random(x.shape) < 0.02, 2000, 1),))
    yield Directed("huge", (x * 2.0 ** (dtype.max_exponent - 3),), is_extreme=True)
    yield Directed("subnormal", (x * dtype.smallest_normal / 8,), is_extreme=True)


def _activation(dtype: Dtype, random: Random, x: Doubles) -> Iterator[Directed]:
    yield Directed("tails", (random.uniform(-16, 16, x.shape),))
    yield Directed("whole numbers", (np.arange(-110.0, 110).reshape(1, 2, -1),))
    yield Directed("zeros and NaN", (np.array([[[0.0, -0.0, np.nan, 1]]]),))
    top = dtype.max_exponent
    yield Directed("binades", (_binades(random, max(-30, 2 - top), min(30, top)),))
    every = _binades(random, 1 - top - dtype.fraction_width, top)
    yield Directed("every binade", (every,), is_extreme=True)


def _pair(dtype: Dtype, random: Random, a: Doubles, b: Doubles) -> Iterator[Directed]:
    def crossed(*values: float) -> tuple[Doubles, ...]:
        signed = np.array([values, np.negative(values)]).ravel()
        return tuple(grid[None] for grid in np.meshgrid(signed, signed))

    gap, tiny = 2.0**-dtype.fraction_width, dtype.smallest_normal
    yield Directed("ties, zeros and NaN", crossed(0, 1, 1 + gap, gap / 2, np.inf, np.nan))
    yield Directed("unlike sizes", (a * 256, b))
    edges = crossed(tiny * gap, tiny * (1 - gap), tiny, _largest(dtype))
    yield Directed("subnormal and huge", edges, is_extreme=True)


def _largest(dtype: Dtype) -> float:
    return (2 - 2.0**-dtype.fraction_width) * 2.0**dtype.max_exponent


def _spread(length: int, count: int) -> NDArray[np.intp]:
    """Evenly spaced indices, from the last down to the first."""
    return np.linspace(length - 1, 0, count).round().astype(np.intp)


def _binades(random: Random, least: int, most: int) -> Doubles:
    """Two floats of each sign from each binade."""
    powers = 2.0 ** np.arange(least, most + 1)
    signs = np.array([[1], [-1], [1], [-1]])
    values: Doubles = signs * powers * random.uniform(1, 1.99, (1, 4, len(powers)))
    return values


_FAMILIES: Mapping[str, Callable[..., Iterator[Directed]]] = {
    "matmul": _matmul,
    "softmax": _softmax,
    "layer_norm": _norm,
    "rms_norm": _norm,
    "silu": _activation,
    "gelu": _activation,
    "add": _pair,
    "concat": _pair,
}
