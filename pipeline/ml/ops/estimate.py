"""Each op in float64, in a form that neither cancels nor overflows, and what float32 may lose.

docs/reference/ml.md states each bound.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from ...floats import F16, F32, Doubles, FloatFormat, Mask

#: 2^9 roundings: more than a pairwise sum, or an exponent that is off in its last place, can cost.
_ROW_DOUBT = 2.0**-44
#: An exponent of up to 120, itself off by a few roundings, and erfc's own few hundred.
_TAIL_DOUBT = 2.0**-40
#: As a bound, what flushing one subnormal costs.
_FLUSH = 2.0**-126 / F32.epsilon


@dataclass(frozen=True)
class Setting:
    """What the bounds depend on, beside the operands."""

    dtype: FloatFormat
    is_quantised: bool = False
    #: Whether the operands are small whole numbers, chosen so that float32 sums them exactly.
    is_exact: bool = False


@dataclass(frozen=True)
class Estimate:
    value: Doubles
    #: What this float64 may have lost.
    doubt: Doubles | float
    #: What careful float32 arithmetic may lose at worst, in units of 2^-23.
    bound: Doubles | float
    #: The same for the root mean square of its errors on random operands. None for `bound`.
    typical: Doubles | float | None = None
    #: Where the op has no agreed value, and a NaN is as right as the reference.
    may_be_nan: Mask | bool = False
    #: Where float32 arithmetic overflows on the way, or meets an infinity that it cannot survive.
    may_overflow: Mask | bool = False
    #: The lines of a softmax that are all -inf.
    is_masked: Mask | bool = False


def matmul(setting: Setting, a: Doubles, b: Doubles) -> Estimate:
    """The products are exact, so a sum of them in any order is off by under 2^-53 a term."""
    finite_a, finite_b = (np.where(np.isfinite(array), array, 0) for array in (a, b))
    value, size = finite_a @ finite_b, np.abs(finite_a) @ np.abs(finite_b)
    may_overflow = size >= F32.overflow
    if not (np.isfinite(a).all() and np.isfinite(b).all()):
        special = _special_sums(a, b)
        value, may_overflow = value + special, may_overflow | np.isinf(special)
    if setting.is_exact and size.max() <= 1 / F32.epsilon:
        return Estimate(value, 0.0, 0.0)
    # Adding a zero rounds nothing. That is what makes an identity matrix a sharp probe.
    terms = _count(a != 0, b != 0)
    bound = (terms + 1) * size
    doubt = bound * 2.0**-52
    # Errors of random sign leave a serial sum off by about a quarter of eps times `size`, whatever
    # its length. The root allows for tensor cores, which truncate once for each block of terms.
    typical = size * (1 + np.sqrt(terms) / 32)
    if setting.is_quantised and setting.dtype is not F32:
        lost = _dequantising_error(setting.dtype, finite_b) / F32.epsilon
        bound, typical = bound + np.abs(finite_a) @ lost, typical + np.sqrt(finite_a**2 @ lost**2)
    return Estimate(value, doubt, bound + _FLUSH * terms, typical, may_overflow=may_overflow)


def _special_sums(a: Doubles, b: Doubles) -> Doubles:
    """0 where every term is finite. A BLAS library might skip a zero that meets an infinity."""

    def has_infinity(sign: int) -> Mask:
        by_a = _count(a == np.inf, sign * b > 0) + _count(a == -np.inf, sign * b < 0)
        by_b = _count(sign * a > 0, b == np.inf) + _count(sign * a < 0, b == -np.inf)
        return by_a + by_b > 0

    has_nan = _along(np.isnan(a), -1) | _along(np.isnan(b), -2)
    has_nan |= _count(np.isinf(a), b == 0) + _count(a == 0, np.isinf(b)) > 0
    infinities = np.where(has_infinity(1), np.inf, 0) - np.where(has_infinity(-1), np.inf, 0)
    return np.where(has_nan, np.nan, infinities)


def _count(left: Mask, right: Mask) -> Doubles:
    return np.array(left.astype(np.float32) @ right.astype(np.float32), np.float64)


def _dequantising_error(dtype: FloatFormat, weights: Doubles) -> Doubles:
    """The usual recipe rounds each weight to the dtype. In bf16 it rounds the f16 scale first."""
    half_step = 2.0 ** -(dtype.fraction_width + 1)
    if dtype is F16:
        return np.where(weights, np.maximum(np.abs(weights), dtype.smallest_normal) * half_step, 0)
    return np.abs(weights) * (2 + half_step) * half_step


def softmax(setting: Setting, x: Doubles) -> Estimate:
    below = x - x.max(-1, keepdims=True)
    powers = np.exp(below)
    y = powers / powers.sum(-1, keepdims=True)
    worst, typical = _sum_errors(x)
    if setting.is_exact:  # Most terms are too small to round anything. The rest is for a logarithm.
        worst = min(worst, int((powers > F32.epsilon**2).sum(-1).max()) + 32)
    bound = np.where(np.isneginf(x), 0, y * (worst + 2 * np.abs(below)) + _FLUSH)
    is_masked = ~_along(~np.isneginf(x), -1)
    return Estimate(y, y * _ROW_DOUBT, bound, y * (typical + np.abs(below)), is_masked=is_masked)


def layer_norm(setting: Setting, x: Doubles, eps: float) -> Estimate:
    centred = x - _mean(x)
    centred -= _mean(centred)  # What the first mean lost to a large offset.
    deviation = np.sqrt(_mean(centred**2) + eps)
    y = centred / deviation
    size, (worst, typical) = np.abs(y), _sum_errors(x)
    condition = _mean(np.abs(x)) / deviation
    of_mean = condition * (1 + size)
    doubt = (size + _mean(size)) * _ROW_DOUBT
    of_offset = np.abs(_mean(x)) / deviation * np.sqrt(x.shape[-1]) / 4
    bound = worst * (size + of_mean)
    if setting.is_exact:  # Only a running mean can be far off, and that hardly moves the variance.
        bound = np.minimum(bound, worst * (size + condition) + 16 * of_mean)
    return Estimate(y, doubt, bound, typical * size + 4 * of_mean + of_offset)


def rms_norm(setting: Setting, x: Doubles, eps: float) -> Estimate:
    y = x / np.sqrt(_mean(x**2) + eps)
    size, (_, typical) = np.abs(y), _sum_errors(x)
    # Beside an infinity the formula gives 0, and a kernel that scales by the maximum gives NaN.
    has_infinity = _along(np.isinf(x), -1)
    bound = size * (np.count_nonzero(x, -1, keepdims=True) / 2 + 8)
    return Estimate(y, size * _ROW_DOUBT, bound, size * typical, may_be_nan=has_infinity)


def _sum_errors(x: Doubles) -> tuple[float, float]:
    """The worst and the typical relative error of a sum of positive terms, and a few more steps.

    A serial sum typically loses an eighth of the root of its length. A very long one loses small
    terms whole, which grows faster.
    """
    length = x.shape[-1]
    return length + 8, 4 + np.sqrt(length) / 2 + length / 512


def silu(setting: Setting, x: Doubles) -> Estimate:
    y, size = _gated(x, _sigmoid(x)), np.abs(x)
    bound = np.abs(y) * (8 + 2 * size * _sigmoid(-x)) + _FLUSH * np.maximum(size / 2, 1)
    if setting.dtype is F16:  # Its range ends where x/2 (1 + tanh(x/2)) has cancelled to nothing.
        bound += np.where(size < 32, 2 * size, 0)
    return Estimate(y, np.abs(y) * _TAIL_DOUBT, bound, may_overflow=_defeats_float32(x))


def gelu(setting: Setting, x: Doubles, form: str) -> Estimate:
    if form == "tanh":
        y = _gated(x, _sigmoid(np.sqrt(8 / np.pi) * (x + 0.044715 * x**3)))
    else:
        from scipy.special import erfc

        y = _gated(x, erfc(-x / np.sqrt(2)) / 2)
    bound = 8 * np.abs(x) + _FLUSH
    # oneDNN, which PyTorch calls on CPUs with AVX-512, also gives NaN at +inf.
    return Estimate(
        y, np.abs(y) * _TAIL_DOUBT, bound, may_overflow=_defeats_float32(x) | np.isinf(x)
    )


def _gated(x: Doubles, gate: Doubles) -> Doubles:
    """At -inf the limit is -0, where the product would be a NaN."""
    return np.where(np.isneginf(x), -0.0, x * gate)


def _defeats_float32(x: Doubles) -> Mask:
    """-inf times a gate of 0 is a NaN, and x (1 + erf) overflows before it is halved."""
    return np.isneginf(x) | ((x >= F32.overflow / 2) & (x < np.inf))


def add(setting: Setting, a: Doubles, b: Doubles) -> Estimate:
    """Rounding a sum twice does no harm where the first format is over twice as precise."""
    return Estimate(a + b, 0.0, np.abs(a + b))


def concat(setting: Setting, a: Doubles, b: Doubles) -> Estimate:
    return Estimate(np.concatenate([a, b], -1), 0.0, 0.0)


def _along(holds: Mask, axis: int) -> Mask:
    """Whether it holds anywhere in each line."""
    return np.asarray(holds.any(axis, keepdims=True))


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
