"""An op's exact result, rounded once. Where float64 leaves the rounding in doubt, it is redone."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import mpmath
import numpy as np

from ...floats import FORMATS, Bits, Doubles, Mask
from ...floats.mode import default_mode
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
    dtype, settings = FORMATS[key.dtype], key.settings
    axis = settings.pop("axis", -1)
    rows = [np.ascontiguousarray(np.swapaxes(array, axis, -1)) for array in operands.values()]
    with default_mode():
        setting = Setting(dtype, bool(key.quant_bits), is_exact)
        estimate = ESTIMATES[key.op_name](setting, *rows, **settings)
        value, doubt = np.array(estimate.value, np.float64), np.nan_to_num(estimate.doubt, posinf=0)
        doubtful = dtype.ulp(dtype.round(value - doubt), dtype.round(value + doubt)) > 0
        for batch, i in np.argwhere(doubtful.any(-1)):
            line, columns = rows[0][batch, i], np.flatnonzero(doubtful[batch, i])
            if key.op_name == "matmul":
                value[batch, i, columns] = [_dot(line, rows[1][batch, :, j]) for j in columns]
                continue
            function = _precisely(key.op_name, line, **settings)
            inputs, which = np.unique(line[columns], return_inverse=True)
            results = (function(_MP.mpf(x)) for x in inputs.tolist())
            settled = np.array([_to_odd(float(y), y - float(y)) for y in results])
            value[batch, i, columns] = settled[which]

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


def _precisely(op: str, line: Doubles, eps: float = 0, form: str = "") -> Callable[[Any], Any]:
    """The op's result for an element of this line. The line's sums are made once."""
    if op == "silu":
        return lambda x: x / (1 + _MP.exp(-x))
    if form == "erf":
        return lambda x: x * _MP.erfc(-x / _MP.sqrt(2)) / 2
    if form == "tanh":
        scale, cubic = _MP.sqrt(8 / _MP.pi), _MP.mpf("0.044715")
        return lambda x: x / (1 + _MP.exp(-scale * (x + cubic * x**3)))
    if op == "softmax":
        scores, counts = (each.tolist() for each in np.unique(line, return_counts=True))
        top = _MP.mpf(scores[-1])
        total = _MP.fdot(counts, (_MP.exp(score - top) for score in scores))
        return lambda x: _MP.exp(x - top) / total
    count, total = len(line), _exact_sum(line) if op == "layer_norm" else _MP.zero
    # A float64 holds a float32's square exactly, so this difference does not cancel to noise.
    variance = (count * _exact_sum(line * line) - total * total) / count**2
    deviation = _MP.sqrt(variance + eps)
    return lambda x: (x * count - total) / count / deviation


def _exact_sum(terms: Doubles) -> Any:
    """Each round of `fsum` takes the next 53 bits."""
    rest, total = terms.tolist(), _MP.zero
    while part := math.fsum(rest):
        total += part
        rest.append(-part)
    return total


def _to_odd(nearest: float, rest: Any) -> float:
    """A float64 that rounds to any narrower format as `nearest + rest` does: it is no false tie."""
    if rest == 0 or np.float64(nearest).view(np.uint64) & 1:
        return nearest
    return math.nextafter(nearest, math.inf if rest > 0 else -math.inf)
