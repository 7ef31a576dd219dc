"""Each op in float64, in a form that neither cancels nor overflows, and its two error bounds.

`Exact.bound` is what careful float32 arithmetic may lose, in units of 2^-23: docs/tolerances.md
states each. `doubt` is what this float64 may have lost.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from ..floats.bits import Doubles
from ..routines.metrics import EPS, Exact

#: 2^9 roundings: more than a pairwise sum, or an exponent that is off in its last place, can cost.
_ROW_DOUBT = 2.0**-44
#: An exponent of up to 120, itself off by a few roundings, and erfc's own few hundred.
_TAIL_DOUBT = 2.0**-40
#: As a bound, what flushing one subnormal costs.
_FLUSH = 2.0**-126 / EPS


class Estimate(NamedTuple):
    exact: Exact
    doubt: Doubles | float


def matmul(a: Doubles, b: Doubles) -> Estimate:
    """The products are exact, so a sum of them in any order is off by under 2^-53 a term."""
    size = np.abs(a) @ np.abs(b)
    # Adding a zero rounds nothing. That is what makes an identity matrix a sharp probe.
    terms = (a != 0).astype(np.float32) @ (b != 0).astype(np.float32)
    bound = (terms + 1) * size
    return Estimate(Exact(a @ b, bound + _FLUSH * terms), bound * 2.0**-52)


def softmax(x: Doubles) -> Estimate:
    below = x - x.max(-1, keepdims=True)
    powers = np.exp(below)
    y = powers / powers.sum(-1, keepdims=True)
    bound = y * (x.shape[-1] + 8 + 2 * np.abs(below)) + _FLUSH
    return Estimate(Exact(y, np.where(np.isneginf(x), 0, bound)), y * _ROW_DOUBT)


def layer_norm(x: Doubles, eps: float) -> Estimate:
    centred = x - _mean(x)
    centred -= _mean(centred)  # What the first mean lost to a large offset.
    deviation = np.sqrt(_mean(centred**2) + eps)
    y = centred / deviation
    condition = _mean(np.abs(x)) / deviation
    bound = (x.shape[-1] + 8) * (np.abs(y) + condition * (1 + np.abs(y)))
    return Estimate(Exact(y, bound), (np.abs(y) + _mean(np.abs(y))) * _ROW_DOUBT)


def rms_norm(x: Doubles, eps: float) -> Estimate:
    y = x / np.sqrt(_mean(x**2) + eps)
    return Estimate(Exact(y, np.abs(y) * (x.shape[-1] / 2 + 8)), np.abs(y) * _ROW_DOUBT)


def silu(x: Doubles) -> Estimate:
    y = x * _sigmoid(x)
    bound = np.abs(y) * (8 + 2 * np.abs(x) * _sigmoid(-x)) + _FLUSH * np.maximum(np.abs(x) / 2, 1)
    return Estimate(Exact(y, bound), np.abs(y) * _TAIL_DOUBT)


def gelu(x: Doubles, form: str) -> Estimate:
    if form == "tanh":
        y = x * _sigmoid(np.sqrt(8 / np.pi) * (x + 0.044715 * x**3))
    else:
        from scipy.special import erfc

        y = x * erfc(-x / np.sqrt(2)) / 2
    return Estimate(Exact(y, 8 * np.abs(x) + _FLUSH), np.abs(y) * _TAIL_DOUBT)


def add(a: Doubles, b: Doubles) -> Estimate:
    """Rounding a sum twice does no harm where the first format is over twice as precise."""
    return Estimate(Exact(a + b, np.abs(a + b)), 0.0)


def concat(a: Doubles, b: Doubles) -> Estimate:
    return Estimate(Exact(np.concatenate([a, b], -1), 0.0), 0.0)


def _mean(x: Doubles) -> Doubles:
    means: Doubles = x.mean(-1, keepdims=True)
    return means


def _sigmoid(x: Doubles) -> Doubles:
    small = np.exp(-np.abs(x))
    gates: Doubles = np.where(x < 0, small, 1) / (1 + small)
    return gates


#: Each works along the last axis.
ESTIMATES: Mapping[str, Callable[..., Estimate]] = {
    op.__name__: op for op in (matmul, softmax, layer_norm, rms_norm, silu, gelu, add, concat)
}
