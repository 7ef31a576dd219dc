"""Correct kernels for the ops whose limits are derived, in the forms that models really use."""

import numpy as np
from floats16 import F32, narrowed, rounded, widened

LOG2_E = F32(np.log2(np.e))
KERNELS = {
    "log_softmax": ["plain", "serial"],
    "rms_norm": ["plain", "serial", "in_16_bits"],
    "layer_norm": ["plain", "serial", "in_16_bits", "folded"],
    "add_rms_norm": ["plain", "serial", "folded"],
    "swiglu": ["plain", "in_16_bits", "folded"],
    "linear_silu": ["plain", "serial"],
    "rope": ["plain", "in_16_bits", "folded"],
    "attention": ["plain", "in_16_bits", "tiled", "tiled_with_rounded_total"],
}


def apply(x, *others, op, KERNEL, mask=None, eps=0.0, base=0.0, pairs="", causal=False):
    kind, x = x.dtype, widened(x)
    rest = [each if each.dtype == np.int32 else widened(each) for each in others]

    def cut(y):
        return rounded(y, kind) if KERNEL == "in_16_bits" or "tiled" in KERNEL else y

    def total(terms):
        return terms.cumsum(-1)[..., -1:] if KERNEL == "serial" else terms.sum(-1, keepdims=True)

    with np.errstate(all="ignore"):
        if op == "log_softmax":
            below = x - x.max(-1, keepdims=True)
            y = below - np.log(total(np.exp2(below * LOG2_E)))
        elif op.endswith("norm"):
            y = norm(KERNEL, op, x, rest, F32(eps), cut, total)
        elif op == "swiglu":
            gate = 1 / (1 + np.exp2(-x * LOG2_E))
            y = x * rest[0] * gate if KERNEL == "folded" else cut(x * gate) * rest[0]
        elif op == "linear_silu":
            h = total(x[:, None] * rest[0])[..., 0] + rest[1]
            y = h / (1 + np.exp(-h))
        elif op == "rope":
            y = rope(KERNEL, x, rest[0], F32(base), pairs, cut)
        else:
            y = attention(KERNEL, x, *rest, mask, causal, cut)
        return narrowed(y, kind)


def norm(kernel, op, x, rest, eps, cut, total):
    n = F32(x.shape[-1])
    if op == "add_rms_norm":
        h = x + rest[0]
        y = h * (1 / np.sqrt(total(h * h) / n + eps))
        return y + y * rest[1] if kernel == "folded" else y * (1 + rest[1])
    mean = total(x) / n if op == "layer_norm" else F32(0)
    scale = 1 / np.sqrt(total((x - mean) ** 2) / n + eps)
    y = cut(x * scale - mean * scale if kernel == "folded" else (x - mean) * scale) * rest[0]
    return cut(y) + rest[1] if op == "layer_norm" else y


def rope(kernel, x, positions, base, pairs, cut):
    shares = np.arange(0, x.shape[-1], 2, dtype=F32) / F32(x.shape[-1])
    frequencies = np.exp2(-np.log2(base) * shares) if kernel == "folded" else 1 / base**shares
    angles = positions[..., None, None].astype(F32) * frequencies
    cos, sin = cut(np.cos(angles)), cut(np.sin(angles))
    a, b = np.split(x, 2, -1) if pairs == "halves" else (x[..., ::2], x[..., 1::2])
    turned = cut(a * cos) - cut(b * sin), cut(b * cos) + cut(a * sin)
    return np.stack(turned, -2 if pairs == "halves" else -1).reshape(x.shape)


def attention(kernel, query, key, value, mask, causal, cut):
    (_, heads, m, d), n = query.shape, key.shape[2]
    key, value = (each.repeat(heads // each.shape[1], 1) for each in (key, value))
    is_visible = np.tri(m, n, n - m if causal else n, bool) & (
        True if mask is None else mask[:, None]
    )
    if "tiled" not in kernel:
        scores = (query * F32(d**-0.5)) @ key.mT + np.where(is_visible, F32(0), F32(-np.inf))
        powers = np.exp(scores - scores.max(-1, keepdims=True))
        return cut(powers / powers.sum(-1, keepdims=True)) @ value
    scores, scale = np.where(is_visible, query @ key.mT, F32(-np.inf)), F32(d**-0.5) * LOG2_E
    top, total, sums = F32(-np.inf), F32(0), F32(0)
    for start in range(0, n, 32):
        tile = scores[..., start : start + 32]
        higher = np.maximum(top, tile.max(-1, keepdims=True))
        origin = np.where(higher == -np.inf, F32(0), higher) * scale
        powers, rescale = np.exp2(tile * scale - origin), np.exp2(top * scale - origin)
        counted = cut(powers) if kernel.endswith("total") else powers
        top, total = higher, total * rescale + counted.sum(-1, keepdims=True)
        sums = sums * rescale + cut(powers) @ value[:, :, start : start + 32]
    return sums / np.where(total == 0, F32(1), total)
