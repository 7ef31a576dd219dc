"""An op's exact result, rounded once to the key's dtype."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import mpmath
import numpy as np
from numpy.typing import NDArray

from ...floats import Bits, Doubles, Mask
from ...floats.mode import default_mode
from .dtypes import DTYPES
from .interface import AXIS
from .key import Key
from .op import Context
from .operands import turned

# This precision adds a row of squares of float32s with no rounding at all.
_MP = mpmath.MPContext()
_MP.prec = 640


@dataclass(frozen=True)
class Reference:
    """Every array has the output's shape. `Estimate` says what the bounds and the masks mean."""

    bits: Bits
    value: Doubles
    bound: Doubles
    #: These two are computed only for random operands.
    typical: Doubles | None = None
    noise: Doubles | None = None
    #: A mask is None if it is false everywhere.
    may_be_nan: Mask | None = None
    may_overflow: Mask | None = None
    is_masked: Mask | None = None
    is_undefined: Mask | None = None

    def arrays(self) -> list[NDArray[Any] | None]:
        return [getattr(self, each.name) for each in fields(self)]

    def at(self, places: NDArray[np.intp]) -> "Reference":
        """The reference of some elements, by their indices in the flattened output."""
        taken: list[Any] = [None if each is None else each.take(places) for each in self.arrays()]
        return Reference(*taken)


def reference(
    key: Key,
    operands: Mapping[str, NDArray[Any]],
    *,
    is_exact: bool = False,
    is_random: bool = False,
) -> Reference:
    """Round the op's estimate. Elements that its uncertainty leaves open are computed precisely."""
    op, dtype, interface = key.declaration, DTYPES[key.dtype], key.interface
    settings = {
        each.name: key.settings[each.name]
        for each in interface.settings
        if each != AXIS and each.name not in interface.operands
    }
    arrays = {name: np.ascontiguousarray(turned(key, array)) for name, array in operands.items()}
    context = Context(dtype, bool(key.quant_bits), is_exact, is_random)
    with default_mode():
        estimate = op.estimate(context, **arrays, **settings)
        value = np.array(estimate.value, np.float64)
        if np.any(estimate.uncertainty):
            margin = np.nan_to_num(estimate.uncertainty, posinf=0)
            is_open = dtype.ulp(dtype.round(value - margin), dtype.round(value + margin)) > 0
            for batch, row in np.argwhere(is_open.any(-1)):
                if op.precise is None:
                    raise TypeError(f"the estimate of {op.name} is uncertain: it needs `precise`")
                matrices = [array[batch] for array in arrays.values()]
                columns = np.flatnonzero(is_open[batch, row])
                value[batch, row, columns] = op.precise(_MP, matrices, row, columns, **settings)

    def oriented(array: Any) -> Any:
        if array is None:
            return None
        return np.ascontiguousarray(turned(key, np.broadcast_to(array, value.shape)))

    # A bound is infinite or NaN only if an operand or the result is. No error is allowed there.
    bound = np.nan_to_num(estimate.bound, posinf=0)
    typical = bound if estimate.typical is None else estimate.typical
    masks = estimate.may_be_nan, estimate.may_overflow, estimate.is_masked, estimate.is_undefined
    return Reference(
        dtype.round(oriented(value)), oriented(value), oriented(bound),
        oriented(typical if is_random else None), oriented(estimate.noise),
        *(oriented(mask if np.any(mask) else None) for mask in masks),
    )  # fmt: skip
