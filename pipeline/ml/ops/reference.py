"""An op's exact result, rounded once to the key's dtype."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import mpmath
import numpy as np

from ...floats import Bits, Doubles, Mask
from ...floats.mode import default_mode
from .dtypes import DTYPES
from .key import Key
from .op import Context

# This precision adds a row of squares of float32s with no rounding at all.
_MP = mpmath.MPContext()
_MP.prec = 640


@dataclass(frozen=True)
class Reference:
    """Every array has the output's shape. `Estimate` says what the bounds and the masks mean."""

    bits: Bits
    value: Doubles
    bound: Doubles
    #: Computed only for random operands.
    typical: Doubles | None = None
    #: A mask is None if it is false everywhere.
    may_be_nan: Mask | None = None
    may_overflow: Mask | None = None
    is_masked: Mask | None = None


def reference(
    key: Key, operands: Mapping[str, Doubles], *, is_exact: bool = False, is_random: bool = False
) -> Reference:
    """Round the op's estimate. Elements that its uncertainty leaves open are computed precisely."""
    op, dtype, settings = key.declaration, DTYPES[key.dtype], key.settings
    axis = settings.pop("axis", -1)
    arrays = [np.ascontiguousarray(np.swapaxes(array, axis, -1)) for array in operands.values()]
    with default_mode():
        estimate = op.estimate(Context(dtype, bool(key.quant_bits), is_exact), *arrays, **settings)
        value = np.array(estimate.value, np.float64)
        margin = np.nan_to_num(estimate.uncertainty, posinf=0)
        is_open = dtype.ulp(dtype.round(value - margin), dtype.round(value + margin)) > 0
        for batch, row in np.argwhere(is_open.any(-1)):
            if op.precise is None:
                raise TypeError(f"the estimate of {op.name} is uncertain, so it needs `precise`")
            matrices, columns = [a[batch] for a in arrays], np.flatnonzero(is_open[batch, row])
            value[batch, row, columns] = op.precise(_MP, matrices, row, columns, **settings)

    def oriented(array: Any) -> Any:
        return np.ascontiguousarray(np.swapaxes(np.broadcast_to(array, value.shape), axis, -1))

    # A bound is infinite or NaN only if an operand or the result is. No error is allowed there.
    bound = np.nan_to_num(estimate.bound, posinf=0)
    typical = bound if estimate.typical is None else estimate.typical
    masks = estimate.may_be_nan, estimate.may_overflow, estimate.is_masked
    return Reference(
        dtype.round(oriented(value)), oriented(value), oriented(bound),
        oriented(typical) if is_random else None,
        *(oriented(mask) if np.any(mask) else None for mask in masks),
    )  # fmt: skip
