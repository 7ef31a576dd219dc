"""Which outputs would be explained by treating a subnormal operand or result as zero."""

import itertools

import numpy as np

from ..catalogue import Kernel
from ..floats import F32, Bits, Mask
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
    subsets = _subsets(kernel.arity) if kernel.operands == "float" else []
    outputs = np.zeros((1 + len(subsets), count), np.uint32)
    applies = np.zeros(outputs.shape, bool)
    applies[0] = _is_tiny(right)
    subnormal = F32.is_subnormal(operand_bits)
    for row, subset in enumerate(subsets, start=1):
        lanes = np.flatnonzero(subnormal[subset].all(axis=0))
        if not lanes.size:
            continue
        zeroed = operand_bits[:, lanes]
        zeroed[subset] = F32.flush(zeroed[subset])
        changed = reference(kernel, zeroed)
        outputs[row, lanes] = F32.canonical(changed.bits)
        applies[row, lanes] = True
        applies[0, lanes] |= _is_tiny(changed)
    lanes = np.flatnonzero(applies.any(axis=0))
    differs = outputs[:, lanes] != F32.canonical(right.bits[lanes])
    applies[:, lanes] &= differs & right.defined[lanes]
    return outputs, applies


def _is_tiny(result: Reference) -> Mask:
    """Which results are subnormal, either before or after rounding."""
    is_smallest_normal = result.bits & F32.magnitude_mask == F32.smallest_normal_bits
    tiny: Mask = F32.is_subnormal(result.bits) | is_smallest_normal & (result.residual < 0)
    return tiny


def _subsets(arity: int) -> list[list[int]]:
    sizes = range(1, arity + 1)
    return [list(s) for size in sizes for s in itertools.combinations(range(arity), size)]
