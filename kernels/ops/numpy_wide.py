"""Each op through float64, for the numpy backend. bf16 comes and goes as uint16 bits."""

import numpy as np


def apply(
    *operands, op, weight=None, bias=None, mask=None, axis=-1, eps=0.0, form="erf", base=0.0,
    pairs="interleaved", causal=False,
):  # fmt: skip
    with np.errstate(all="ignore"):
        wide = [_widened(operand) for operand in operands]
        if op == "attention":
            y = _attention(*wide, mask, causal)
        elif op == "rope":
            y = _rope(*wide, base, pairs)
        else:
            y = _result(op, *wide, axis=axis, eps=eps, form=form)
        along = (-1, 1) if axis == -2 else -1
        y = y if weight is None else y * _widened(weight).reshape(along)
        y = y if bias is None else y + _widened(bias).reshape(along)
        return _narrowed(y, operands[0].dtype)


def _widened(x):
    if x.dtype == np.uint16:
        x = (x.astype(np.uint32) << 16).view(np.float32)
    return x.astype(np.float64)


def _narrowed(y, dtype):
    if dtype != np.uint16:
        return y.astype(dtype)
    step = np.ldexp(1.0, np.maximum(np.frexp(y)[1], -125) - 8)
    rounded = np.where(np.isnan(y), np.nan, np.rint(y / step) * step).astype(np.float32)
    return (rounded.view(np.uint32) >> 16).astype(np.uint16)


def _result(op, x, other=None, *, axis, eps, form):
    if op in ("silu", "gelu", "swiglu"):
        x = np.maximum(x, -1e30)  # At -inf the limit is -0, where the formula would give a NaN.
    match op:
        case "matmul":
            return x @ other
        case "add":
            return x + other
        case "concat":
            return np.concatenate([x, other], axis)
        case "softmax":
            powers = np.exp(x - x.max(axis, keepdims=True))
            return powers / powers.sum(axis, keepdims=True)
        case "log_softmax":
            below = x - x.max(axis, keepdims=True)
            return below - np.log(np.exp(below).sum(axis, keepdims=True))
        case "silu":
            return x / (1 + np.exp(-x))
        case "swiglu":
            return x / (1 + np.exp(-x)) * other
        case "gelu" if form == "tanh":
            return x / (1 + np.exp(-np.sqrt(8 / np.pi) * (x + 0.044715 * x**3)))
        case "gelu":
            from scipy.special import erfc

            return x / 2 * erfc(-x / np.sqrt(2))
        case "layer_norm":
            x = x - x.mean(axis, keepdims=True)
            x = x - x.mean(axis, keepdims=True)  # What the first mean lost to a large offset.
    return x / np.sqrt((x * x).mean(axis, keepdims=True) + eps)


def _rope(x, positions, base, pairs):
    d, out = x.shape[-1], np.empty(x.shape)
    angles = positions[..., None, None] * base ** (-np.arange(0, d, 2) / d)
    a, b = (np.s_[..., ::2], np.s_[..., 1::2])
    if pairs == "halves":
        a, b = np.s_[..., : d // 2], np.s_[..., d // 2 :]
    out[a] = x[a] * np.cos(angles) - x[b] * np.sin(angles)
    out[b] = x[b] * np.cos(angles) + x[a] * np.sin(angles)
    return out


def _attention(query, key, value, mask, causal):
    (_, heads, m, d), (_, kv_heads, n, _) = query.shape, key.shape
    is_visible = np.tri(m, n, n - m if causal else n, bool) & (True if mask is None else mask)
    out = np.empty(query.shape)
    for head in range(heads):
        shared = head // (heads // kv_heads)
        scores = np.where(is_visible, query[:, head] @ key[:, shared].mT / np.sqrt(d), -np.inf)
        powers = np.exp(scores - scores.max(-1, keepdims=True))
        out[:, head] = powers @ value[:, shared] / powers.sum(-1, keepdims=True)
    return out
