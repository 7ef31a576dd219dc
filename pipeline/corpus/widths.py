"""How many bits each value of a lane may have, in a run of a narrow format."""

import numpy as np
from numpy.typing import NDArray

from ..catalogue import Catalogue, Kernel
from ..floats import F32, Mask
from ..lanes import MAX_ARITY, Lanes


def has_32_bits(kernel: Kernel, operand: int) -> bool:
    """Whether this operand is a float32, as a cast's is, or an int32, as ldexp's second is."""
    is_float = operand < kernel.float_operands
    return operand < kernel.arity and (kernel.operand_dtype == F32 or not is_float)


def operand_widths(catalogue: Catalogue, lanes: Lanes) -> NDArray[np.uint8]:
    """The width of each of `lanes.operand_bits`."""
    widths = np.full((MAX_ARITY, len(lanes.kernels)), catalogue.dtype.width, np.uint8)
    for code, (name, _) in enumerate(lanes.kernels):
        if kernel := catalogue.get(name):
            widths[[has_32_bits(kernel, operand) for operand in range(MAX_ARITY)], code] = F32.width
    return widths.take(lanes.codes, axis=1)


def are_too_wide(catalogue: Catalogue, lanes: Lanes) -> Mask:
    """The lanes that have a bit set outside their format."""
    if catalogue.dtype == F32:
        return np.zeros(len(lanes), bool)
    extra_bits = lanes.operand_bits.astype(np.uint64) >> operand_widths(catalogue, lanes)
    found: Mask = extra_bits.any(axis=0) | (lanes.out_bits >> catalogue.dtype.width > 0)
    return found
