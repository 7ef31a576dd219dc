"""Operands as a kernel finds them: floats as their bits, and weights in quantised blocks."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..floats.bits import Doubles
from ..floats.dtypes import DTYPES, F16, Dtype
from .key import Key, Sizes

#: By name, each with three dimensions. A float is a uint32 or uint16; a weight an int8 or uint8.
Stored = Mapping[str, NDArray[Any]]


def element_types(key: Key) -> dict[str, str]:
    """What each array of a call holds, in the order of the call, with `out` last."""
    types = dict.fromkeys(key.operand_shapes(key.sizes), key.dtype)
    if key.quant_bits:
        types |= {"b": "int8" if key.quant_bits == 8 else "uint8", "scales": "f16"}
    return types | {"out": key.dtype}


def stored_shapes(key: Key, sizes: Sizes) -> dict[str, tuple[int, int, int]]:
    shapes = key.operand_shapes(sizes)
    if key.quant_bits:
        batch, _, n, k = sizes
        shapes["b"] = (batch, -(-k * key.quant_bits // 8), n)
        shapes["scales"] = (batch, -(-k // key.block), n)
    return shapes


def stored(key: Key, values: Mapping[str, Doubles]) -> dict[str, NDArray[Any]]:
    """Each operand rounded to the key's dtype, or quantised."""
    arrays = {name: _narrowed(DTYPES[key.dtype], array) for name, array in values.items()}
    if key.quant_bits:
        arrays["b"], arrays["scales"] = _quantised(values["b"], key.quant_bits, key.block)
    return arrays


def values_of(key: Key, arrays: Stored) -> dict[str, Doubles]:
    """What stored operands stand for. A weight has 19 bits at most, so it is a float32 too."""
    dtype = DTYPES[key.dtype]
    if not key.quant_bits:
        return {name: dtype.values(array) for name, array in arrays.items()}
    codes, k = arrays["b"], arrays["a"].shape[-1]
    if key.quant_bits == 4:
        pairs = np.stack([codes & 15, codes >> 4], axis=2).astype(np.int8) - 8
        codes = pairs.reshape(len(codes), -1, codes.shape[-1])[:, :k]
    scales = F16.values(arrays["scales"])[:, np.arange(k) // key.block]
    return {"a": dtype.values(arrays["a"]), "b": codes * scales}


def _narrowed(dtype: Dtype, values: Doubles) -> NDArray[Any]:
    return dtype.round(values).astype(f"uint{dtype.width}")


def _quantised(weights: Doubles, bits: int, block: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """A block's largest weight gets the lowest code, so scales have either sign."""
    k, half, limits = weights.shape[1], 1 << bits - 1, np.finfo(np.float16)
    high, low = (
        extreme.reduceat(weights, np.arange(0, k, block), axis=1)
        for extreme in (np.maximum, np.minimum)
    )
    sizes = (np.maximum(high, -low) / half).clip(limits.smallest_subnormal, limits.max)
    scales = _narrowed(F16, np.where(high > -low, -sizes, sizes))
    steps = np.rint(weights / F16.values(scales)[:, np.arange(k) // block])
    codes = steps.clip(-half, half - 1).astype(np.int8)
    if bits == 8:
        return codes, scales
    nibbles = np.pad(codes + 8, ((0, 0), (0, k % 2), (0, 0))).astype(np.uint8)
    return nibbles[:, 0::2] | nibbles[:, 1::2] << 4, scales
