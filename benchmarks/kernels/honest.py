"""The ways in which careful people compute each op in float32. KERNEL names one."""

import numpy as np
from floats16 import F32, narrowed, rounded, weights, widened
from scipy.special import erf, erfc

LOG2_E = F32(1.4426950408889634)
#: For each op, its kernels.
KERNELS: dict[str, list[str]] = {}


def apply(x, other=None, scales=None, *, op, KERNEL, eps=0.0, block=0):
    with np.errstate(all="ignore"):
        operands = [widened(x)]
        if op == "matmul":
            b = weights(other, scales, x.shape[2], block)
            # The usual recipe for quantised weights: make them the dtype, then multiply as ever.
            operands.append(b if scales is None else rounded(b, x.dtype))
        if op.endswith("norm"):
            operands.append(F32(eps))
        return narrowed(globals()[KERNEL](*operands), x.dtype)


def of(op):
    def register(function):
        KERNELS.setdefault(op, []).append(function.__name__)
        return function

    return register


def serial_sum(terms):
    return np.cumsum(terms, -1, dtype=F32)[..., -1:]


def blocks(a, b, size):
    return (a[..., p : p + size] @ b[:, p : p + size] for p in range(0, a.shape[2], size))


@of("matmul")
def blas(a, b):
    return a @ b


@of("matmul")
def serial(a, b):
    return sum(a[..., p, None] * b[:, None, p] for p in range(a.shape[2]))


@of("matmul")
def split_k(a, b):
    return sum(reversed(list(blocks(a, b, 512))))


@of("matmul")
def kahan(a, b):
    total = lost = F32(0)
    for part in blocks(a, b, 64):
        term = part - lost
        larger = total + term
        total, lost = larger, (larger - total) - term
    return total


@of("matmul")
def tensor_core(a, b):
    """An H100's: 16 products and the accumulator are cut to 25 bits, and the sum is truncated."""
    total = np.zeros((len(a), a.shape[1], b.shape[2]), F32)
    for p in range(0, a.shape[2], 16):
        products = a[:, :, p : p + 16, None].astype(np.float64) * b[:, None, p : p + 16]
        terms = np.concatenate([products, total[:, :, None]], 2)
        unit = np.ldexp(1.0, np.frexp(np.abs(terms).max(2, keepdims=True))[1] - 26)
        exact = (np.trunc(terms / unit) * unit).sum(2)
        total = exact.astype(F32)
        went_out = (np.abs(total) > np.abs(exact)) & np.isfinite(total)
        total = np.where(went_out, np.nextafter(total, F32(0)), total)
    return total


def shifted(x):
    return x - x.max(-1, keepdims=True)


@of("softmax")
def three_passes(x):
    powers = np.exp(shifted(x))
    return powers / powers.sum(-1, keepdims=True)


@of("softmax")
def serial_with_reciprocal(x):
    powers = np.exp(shifted(x))
    return powers * (1 / serial_sum(powers))


@of("softmax")
def by_exp2(x):
    powers = np.exp2(shifted(x) * LOG2_E)
    return powers / powers.sum(-1, keepdims=True)


@of("softmax")
def online(x):
    top, total = np.full_like(x[..., :1], np.finfo(F32).min), F32(0)
    for start in range(0, x.shape[-1], 64):
        tile = x[..., start : start + 64]
        higher = np.fmax(top, np.fmax.reduce(tile, -1, keepdims=True))
        total = total * np.exp(top - higher) + np.exp(tile - higher).sum(-1, keepdims=True)
        top = higher
    return np.exp(x - top) / total


@of("softmax")
def by_log_sum_exp(x):
    below = shifted(x)
    return np.exp(below - np.log(np.exp(below).sum(-1, keepdims=True)))


@of("softmax")
def zeros_if_masked(x):
    return np.where(np.isneginf(x).all(-1, keepdims=True), F32(0), three_passes(x))


@of("layer_norm")
def two_passes(x, eps):
    centred = x - x.mean(-1, keepdims=True)
    return centred / np.sqrt((centred * centred).mean(-1, keepdims=True) + eps)


@of("layer_norm")
def two_serial_passes(x, eps):
    share = F32(1 / x.shape[-1])
    centred = x - serial_sum(x) * share
    return centred * (1 / np.sqrt(serial_sum(centred * centred) * share + eps))


@of("layer_norm")
def welford(x, eps):
    mean = squares = np.zeros_like(x[..., 0])
    for count, column in enumerate(np.moveaxis(x, -1, 0), 1):
        apart = column - mean
        mean = mean + apart / F32(count)
        squares = squares + apart * (column - mean)
    return (x - mean[..., None]) / np.sqrt(squares[..., None] / F32(x.shape[-1]) + eps)


@of("layer_norm")
def scale_and_shift(x, eps):
    mean = x.mean(-1, keepdims=True)
    scale = 1 / np.sqrt(((x - mean) ** 2).mean(-1, keepdims=True) + eps)
    return x * scale - mean * scale


@of("rms_norm")
def mean_square(x, eps):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + eps)


@of("rms_norm")
def serial_mean_square(x, eps):
    return x * (1 / np.sqrt(serial_sum(x * x) / F32(x.shape[-1]) + eps))


@of("rms_norm")
def scaled_by_the_largest(x, eps):
    scale = np.maximum(np.abs(x).max(-1, keepdims=True), F32(1))
    small = x / scale
    return small / np.sqrt((small * small).mean(-1, keepdims=True) + eps / scale / scale)


@of("silu")
def by_division(x):
    return x / (1 + np.exp(-x))


@of("silu")
def times_sigmoid(x):
    return x * (1 / (1 + np.exp2(-x * LOG2_E)))


@of("silu")
def with_a_branch(x):
    small = np.exp(-np.abs(x))
    return x * np.where(x < 0, small, F32(1)) / (1 + small)


@of("gelu")
def by_erf(x):
    return x * (1 + erf(x * F32(0.70710678))) * F32(0.5)


@of("gelu")
def by_erfc(x):
    return x * F32(0.5) * erfc(x * F32(-0.70710678))


def cubic(x):
    return F32(0.7978845608) * (x + F32(0.044715) * x * x * x)


@of("gelu_tanh")
def by_tanh(x):
    return F32(0.5) * x * (1 + np.tanh(cubic(x)))


@of("gelu_tanh")
def by_sigmoid(x):
    return x / (1 + np.exp(-2 * cubic(x)))
