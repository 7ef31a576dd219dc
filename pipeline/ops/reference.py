"""An op's exact result, rounded once. Where float64 leaves the rounding in doubt, it is redone."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import mpmath
import numpy as np

from ..floats.bits import Bits, Doubles, Mask
from ..floats.dtypes import DTYPES
from ..floats.mode import default_mode
from .estimates import ESTIMATES, Setting
from .key import Key

# Enough to add a row of squares of float32s with no rounding at all.
_MP = mpmath.MPContext()
_MP.prec = 640


@dataclass(frozen=True)
class Reference:
    """Every array has the output's shape. `Estimate` says what the bounds and the masks mean."""

    bits: Bits
    value: Doubles
    bound: Doubles
    #: Only for random operands.
    typical: Doubles | None = None
    #: Each is None if it holds nowhere.
    may_be_nan: Mask | None = None
    may_overflow: Mask | None = None
    is_masked: Mask | None = None


def reference(
    key: Key, operands: Mapping[str, Doubles], *, is_exact: bool = False, is_random: bool = False
) -> Reference:
    dtype, settings = DTYPES[key.dtype], key.settings
    axis = settings.pop("axis", -1)
    rows = [np.ascontiguousarray(np.swapaxes(array, axis, -1)) for array in operands.values()]
    with default_mode():
        setting = Setting(dtype, bool(key.quant_bits), is_exact)
        estimate = ESTIMATES[key.op_name](setting, *rows, **settings)
        value, doubt = np.array(estimate.value, np.float64), np.nan_to_num(estimate.doubt, posinf=0)
        doubtful = dtype.ulp(dtype.round(value - doubt), dtype.round(value + doubt)) > 0
        settled: dict[tuple[int, int, float], float] = {}  # A line's equal inputs share a result.
        for batch, i, j in np.argwhere(doubtful):
            if key.op_name == "matmul":
                value[batch, i, j] = _dot(rows[0][batch, i], rows[1][batch, :, j])
                continue
            if (place := (batch, i, rows[0][batch, i, j])) not in settled:
                precise = _precise(key.op_name, rows[0][batch, i], j, **settings)
                settled[place] = _to_odd(float(precise), precise - float(precise))
            value[batch, i, j] = settled[place]

    def turned(array: Any) -> Any:
        return np.ascontiguousarray(np.swapaxes(np.broadcast_to(array, value.shape), axis, -1))

    # Where a bound is infinite or NaN, so is an operand or the result. That allows no error.
    bound = np.nan_to_num(estimate.bound, posinf=0)
    typical = bound if estimate.typical is None else estimate.typical
    masks = estimate.may_be_nan, estimate.may_overflow, estimate.is_masked
    return Reference(
        dtype.round(turned(value)), turned(value), turned(bound),
        turned(typical) if is_random else None,
        *(turned(mask) if np.any(mask) else None for mask in masks),
    )  # fmt: skip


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
