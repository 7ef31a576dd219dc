"""PyTorch's own ops, as a model would call them."""

import torch
from torch.nn import functional
from torch.nn.attention.bias import causal_lower_right


def apply(
    x, other=None, value=None, *, op, weight=None, bias=None, mask=None, axis=-1, eps=0.0,
    form="erf", base=0.0, pairs="interleaved", causal=False,
):  # fmt: skip
    match op:
        case "matmul":
            return x @ other
        case "add":
            return x + other
        case "concat":
            return torch.cat([x, other], axis)
        case "softmax":
            return torch.softmax(x, axis)
        case "log_softmax":
            return torch.log_softmax(x, axis)
        case "silu":
            return functional.silu(x)
        case "swiglu":
            return functional.silu(x) * other
        case "gelu":
            return functional.gelu(x, approximate="tanh" if form == "tanh" else "none")
        case "rope":
            return rope(x, other, base, pairs)
        case "attention":
            return attention(x, other, value, mask, causal)
    rows, optional = x.transpose(axis, -1), [weight] if op == "rms_norm" else [weight, bias]
    return getattr(functional, op)(rows, rows.shape[-1:], *optional, eps).transpose(axis, -1)


def rope(x, positions, base, pairs):
    """The angles are float32, and the rest is in the dtype of `x`."""
    d = x.shape[-1]
    frequencies = 1 / base ** (torch.arange(0, d, 2, device=x.device, dtype=torch.float32) / d)
    angles = positions[..., None, None].float() * frequencies
    cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
    a, b = x.chunk(2, -1) if pairs == "halves" else (x[..., ::2], x[..., 1::2])
    turned = a * cos - b * sin, b * cos + a * sin
    return torch.stack(turned, -2 if pairs == "halves" else -1).flatten(-2)


def attention(query, key, value, mask=None, causal=False):
    """PyTorch's `is_causal` lines up the first query with the first key, so it needs m = n."""
    m, n = query.shape[2], key.shape[2]
    visible = None if mask is None else mask[:, None]
    if causal and mask is not None:
        visible = visible & torch.ones(m, n, dtype=torch.bool, device=mask.device).tril(n - m)
    elif causal and 1 < m < n:
        visible = causal_lower_right(m, n)
    return functional.scaled_dot_product_attention(
        query, key, value, visible, is_causal=causal and m > 1 and visible is None, enable_gqa=True
    )
