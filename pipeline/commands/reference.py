"""`reference`: the oracle's results for plain arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import catalogue
from ..analysis.user_arrays import operands_as_bits, reference_bits
from ..floats import F32, format_named


def reference(kernel: str, *operands: object, dtype: object = "f32") -> NDArray[Any]:
    """A kernel's exact results, rounded once to `dtype` and returned as float32s.

    The operands are broadcast, and any that are wider than float32 are rounded to it first.
    An integer kernel gives uint32.
    """
    (chosen,), target = catalogue.select([kernel]), format_named(dtype)
    operand_bits = operands_as_bits(chosen, operands)
    bits = reference_bits(chosen, operand_bits.reshape(chosen.arity, -1), target)
    if chosen.is_float:
        bits = F32.round(target.values(bits))
    result: NDArray[Any] = bits.view(np.float32) if chosen.is_float or chosen.whole_float else bits
    return result.reshape(operand_bits.shape[1:])
