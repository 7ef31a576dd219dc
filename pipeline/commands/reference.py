"""`reference`: the oracle's results for plain arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import oracle
from ..analysis.user_arrays import rounded_to, with_definitions, with_operands
from ..catalogue import Define
from ..exceptions import InputError
from ..floats import F32, format_named


def reference(
    kernel: str, *operands: object, dtype: object = "f32", define: Define = None
) -> NDArray[Any]:
    """A kernel's exact results, rounded once to `dtype` and returned as float32s.

    `kernel` is a name, or a definition such as `"cube=x**3"`. The operands are broadcast, and any
    that are wider than float32 are rounded to it first. An integer kernel gives uint32.
    """
    named = rounded_to(format_named(dtype), *with_definitions(kernel, define))
    chosen, operand_bits = with_operands(named, operands)
    rows = operand_bits.reshape(chosen.arity, -1)
    right = oracle.reference(chosen, rows)
    if not right.defined.all():
        first = chosen.operand_values(rows[:, ~right.defined][:, 0]).tolist()
        raise InputError(
            f"{chosen.name} has no reference for {int((~right.defined).sum()):,} of "
            f"{rows.shape[1]:,} elements, such as {chosen.name}({', '.join(map(str, first))})"
        )
    bits = right.bits if chosen.dtype == F32 else F32.round(chosen.dtype.values(right.bits))
    result: NDArray[Any] = bits.view(np.float32) if chosen.is_float or chosen.whole_float else bits
    return result.reshape(operand_bits.shape[1:])
