"""Which outputs would be explained by treating a subnormal operand or result as zero."""

import itertools

import numpy as np

from ..catalogue import Kernel
from ..floats import Bits, FloatFormat, Mask
from .reference import Reference, reference


def flushed_outputs(kernel: Kernel, operand_bits: Bits, right: Reference) -> tuple[Bits, Mask]:
    """Rows of canonical outputs, and the lanes of each row on which flushing gives that output.

    The first row is zero, for a flushed result. Each other row is the correctly rounded result
    with some of the subnormal operands zeroed. An output that is right anyway is left out.
    """
    count = operand_bits.shape[1]
    if not kernel.is_float:
        return np.zeros((0, count), np.uint32), np.zeros((0, count), bool)
    operand_bits = operand_bits[: kernel.arity]
    subsets = _subsets(kernel.float_operands)
    outputs = np.zeros((1 + len(subsets), count), np.uint32)
    applies = np.zeros(outputs.shape, bool)
    applies[0] = _is_tiny(kernel.dtype, right)
    subnormal = kernel.subnormal_operands(operand_bits)
    for row, subset in enumerate(subsets, start=1):
        lanes = np.flatnonzero(subnormal[subset].all(axis=0))
        if not lanes.size:
            continue
        zeroed = operand_bits[:, lanes]
        zeroed[subset] = kernel.operand_dtype.flush(zeroed[subset])
        changed = reference(kernel, zeroed)
        outputs[row, lanes] = kernel.dtype.canonical(changed.bits)
        applies[row, lanes] = changed.defined
        applies[0, lanes] |= _is_tiny(kernel.dtype, changed) & changed.defined
    lanes = np.flatnonzero(applies.any(axis=0))
    differs = outputs[:, lanes] != kernel.dtype.canonical(right.bits[lanes])
    applies[:, lanes] &= differs & right.defined[lanes]
    return outputs, applies


def _is_tiny(dtype: FloatFormat, result: Reference) -> Mask:
    """Which results are subnormal, either before or after rounding."""
    is_smallest_normal = result.bits & dtype.magnitude_mask == dtype.smallest_normal_bits
    tiny: Mask = dtype.is_subnormal(result.bits) | is_smallest_normal & (result.residual < 0)
    return tiny


def _subsets(arity: int) -> list[list[int]]:
    sizes = range(1, arity + 1)
    return [list(s) for size in sizes for s in itertools.combinations(range(arity), size)]
