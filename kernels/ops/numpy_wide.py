"""Each op through float64, for the numpy backend."""

import numpy as np


def apply(*operands, op, axis=-1, eps=0.0, form="erf"):
    with np.errstate(all="ignore"):
        wide = [operand.astype(np.float64) for operand in operands]
        return _result(op, *wide, axis=axis, eps=eps, form=form).astype(operands[0].dtype)


def _result(op, x, other=None, *, axis, eps, form):
    if op in ("silu", "gelu"):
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
        case "silu":
            return x / (1 + np.exp(-x))
        case "gelu" if form == "tanh":
            return x / (1 + np.exp(-np.sqrt(8 / np.pi) * (x + 0.044715 * x**3)))
        case "gelu":
            from scipy.special import erfc

            return x / 2 * erfc(-x / np.sqrt(2))
        case "layer_norm":
            x = x - x.mean(axis, keepdims=True)
            x = x - x.mean(axis, keepdims=True)  # What the first mean lost to a large offset.
    return x / np.sqrt((x * x).mean(axis, keepdims=True) + eps)
