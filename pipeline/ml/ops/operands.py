"""Operands as a kernel finds them: floats as their bits, and weights in quantised blocks."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...floats import F16, Doubles, FloatFormat
from .dtypes import DTYPES
from .key import Key
from .sizes import Sizes

#: Arrays by name. A float is stored as a uint32 or uint16, and a quantised weight as an int8 or
#: uint8.
StoredOperands = Mapping[str, NDArray[Any]]


def element_types(key: Key) -> dict[str, str]:
    """The element type of each array, in the order of the call, with `out` last."""
    declared = {name: key.interface.operands[name].type for name in key.operands}
    types = {name: key.dtype if kind == "float" else kind for name, kind in declared.items()}
    if key.quant_bits:
        types |= {"b": "int8" if key.quant_bits == 8 else "uint8", "scales": "f16"}
    return types | {"out": key.dtype}


def stored_shapes(key: Key, sizes: Sizes) -> dict[str, tuple[int, ...]]:
    shapes = key.operand_shapes(sizes)
    if key.quant_bits:
        batch, _, n, k = sizes.values()
        shapes["b"] = (batch, -(-k * key.quant_bits // 8), n)
        shapes["scales"] = (batch, -(-k // key.block), n)
    return shapes


def stored(
    key: Key, values: Mapping[str, NDArray[Any]], *, has_whole_weights: bool = False
) -> dict[str, NDArray[Any]]:
    """Round each float to the key's dtype, or quantise it. Unsigned integers are bits already.

    With `has_whole_weights`, whole numbers within the range of a code are quantised with no loss.
    """
    arrays = {}
    for name, array in values.items():
        kind = key.interface.operands[name].type
        is_float = kind == "float"
        arrays[name] = _narrowed(DTYPES[key.dtype], array) if is_float else array.astype(kind, "C")
    if key.quant_bits:
        weights = values["b"]
        scales = (_signs if has_whole_weights else _fitted_scales)(weights, key)
        arrays["b"], arrays["scales"] = _codes(weights, scales, key), scales
    return arrays


def values_of(key: Key, arrays: StoredOperands) -> dict[str, NDArray[Any]]:
    """The values of stored operands. A weight has at most 19 bits, so float32 holds it exactly."""
    dtype = DTYPES[key.dtype]
    if not key.quant_bits:
        return {n: dtype.values(a) if a.dtype.kind == "u" else a for n, a in arrays.items()}
    codes, k = arrays["b"], arrays["a"].shape[-1]
    if key.quant_bits == 4:
        pairs = np.stack([codes & 15, codes >> 4], axis=2).astype(np.int8) - 8
        codes = pairs.reshape(len(codes), -1, codes.shape[-1])[:, :k]
    scales = F16.values(arrays["scales"])[:, np.arange(k) // key.block]
    return {"a": dtype.values(arrays["a"]), "b": codes * scales}


def turned(key: Key, array: NDArray[Any]) -> NDArray[Any]:
    """Convert an array between the key's orientation and the declaration's, in either direction."""
    return np.swapaxes(array, -2, -1) if key.axis == -2 and array.ndim > 1 else array


def _narrowed(dtype: FloatFormat, values: NDArray[Any]) -> NDArray[Any]:
    bits = values if values.dtype.kind == "u" else dtype.round(values)
    return np.ascontiguousarray(bits, f"uint{dtype.width}")


def _fitted_scales(weights: Doubles, key: Key) -> NDArray[Any]:
    """A block's largest weight gets the lowest code, so scales have either sign."""
    half = 1 << key.quant_bits - 1
    high, low = (
        extreme.reduceat(weights, np.arange(0, weights.shape[1], key.block), axis=1)
        for extreme in (np.maximum, np.minimum)
    )
    sizes = (np.maximum(high, -low) / half).clip(F16.smallest_subnormal, F16.largest)
    return _narrowed(F16, np.where(high > -low, -sizes, sizes))


def _signs(weights: Doubles, key: Key) -> NDArray[Any]:
    """Scales of 1 and -1, which differ from block to block as the weights do."""
    return _narrowed(F16, np.copysign(1.0, weights[:, :: key.block]))


def _codes(weights: Doubles, scales: NDArray[Any], key: Key) -> NDArray[Any]:
    k, half = weights.shape[1], 1 << key.quant_bits - 1
    steps = np.rint(weights / F16.values(scales)[:, np.arange(k) // key.block])
    codes = steps.clip(-half, half - 1).astype(np.int8)
    if key.quant_bits == 8:
        return np.ascontiguousarray(codes)
    nibbles = np.pad(codes + 8, ((0, 0), (0, k % 2), (0, 0))).astype(np.uint8)
    return np.ascontiguousarray(nibbles[:, 0::2] | nibbles[:, 1::2] << 4)
