"""PyTorch's own ops, as a model would call them."""

import torch
from torch.nn import functional


def apply(x, other=None, *, op, axis=-1, eps=0.0, form="erf"):
    match op:
        case "matmul":
            return x @ other
        case "add":
            return x + other
        case "concat":
            return torch.cat([x, other], axis)
        case "softmax":
            return torch.softmax(x, axis)
        case "silu":
            return functional.silu(x)
        case "gelu":
            return functional.gelu(x, approximate="tanh" if form == "tanh" else "none")
    rows = x.transpose(axis, -1)
    return getattr(functional, op)(rows, rows.shape[-1:], eps=eps).transpose(axis, -1)
