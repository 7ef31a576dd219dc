"""An op's exact result, rounded once. Where float64 leaves the rounding in doubt, it is redone."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import mpmath
import numpy as np

from ..floats.bits import Bits, Doubles
from ..floats.dtypes import DTYPES
from ..floats.mode import default_mode
from ..routines.metrics import Exact
from .estimates import ESTIMATES
from .key import Key

# Enough to add a row of squares of float32s with no rounding at all.
_MP = mpmath.MPContext()
_MP.prec = 640


class Reference(NamedTuple):
    bits: Bits
    exact: Exact


def reference(key: Key, operands: Mapping[str, Doubles]) -> Reference:
    dtype, settings = DTYPES[key.dtype], key.settings
    axis = settings.pop("axis", -1)
    rows = [np.ascontiguousarray(np.swapaxes(array, axis, -1)) for array in operands.values()]
    with default_mode():
        exact, doubt = ESTIMATES[key.op_name](*rows, **settings)
        value = np.array(exact.value, np.float64)
        doubtful = dtype.ulp(dtype.round(value - doubt), dtype.round(value + doubt)) > 0
        for batch, i, j in np.argwhere(doubtful):
            if key.op_name == "matmul":
                value[batch, i, j] = _dot(rows[0][batch, i], rows[1][batch, :, j])
            else:
                precise = _precise(key.op_name, rows[0][batch, i], j, **settings)
                value[batch, i, j] = _to_odd(float(precise), precise - float(precise))
    bound = np.broadcast_to(np.asarray(exact.bound), value.shape)
    value, bound = (np.ascontiguousarray(np.swapaxes(array, axis, -1)) for array in (value, bound))
    return Reference(dtype.round(value), Exact(value, bound))


def _dot(left: Doubles, right: Doubles) -> float:
    products = (left * right).tolist()
    total = math.fsum(products)
    return _to_odd(total, math.fsum([*products, -total]))


def _precise(op: str, row: Doubles, j: int, eps: float = 0, form: str = "") -> Any:
    x = _MP.mpf(row[j])
    if op == "silu":
        return x / (1 + _MP.exp(-x))
    if form == "erf":
        return x * _MP.erfc(-x / _MP.sqrt(2)) / 2
    if form == "tanh":
        return x / (1 + _MP.exp(-_MP.sqrt(8 / _MP.pi) * (x + _MP.mpf("0.044715") * x**3)))
    items = [_MP.mpf(item) for item in row.tolist()]
    if op == "softmax":
        return 1 / _MP.fsum(_MP.exp(item - x) for item in items)
    mean = _MP.fsum(items) / len(items) if op == "layer_norm" else 0
    return (x - mean) / _MP.sqrt(_MP.fsum((item - mean) ** 2 for item in items) / len(items) + eps)


def _to_odd(nearest: float, rest: Any) -> float:
    """A float64 that rounds to any narrower format as `nearest + rest` does: it is no false tie."""
    if rest == 0 or np.float64(nearest).view(np.uint64) & 1:
        return nearest
    return math.nextafter(nearest, math.inf if rest > 0 else -math.inf)
