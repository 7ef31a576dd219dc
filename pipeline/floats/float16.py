"""float16 values, held as the float32 bits that equal them."""

import numpy as np

from .bits import Bits, to_bits, to_doubles

SMALLEST_NORMAL, LARGEST = 2.0**-14, 65504.0


def neighbours(bits: Bits) -> tuple[Bits, Bits]:
    """The float16 on the side of zero, and the one on the other side. Both, if it is one."""
    value = to_doubles(bits)
    size = np.abs(value)
    gap = np.ldexp(1.0, np.frexp(np.clip(size, SMALLEST_NORMAL, LARGEST))[1] - 11)
    inward, outward = np.floor(size / gap) * gap, np.ceil(size / gap) * gap
    inward = np.where(np.isinf(size), size, np.minimum(inward, LARGEST))
    outward = np.where(outward > LARGEST, np.inf, outward)
    return to_bits(np.copysign(inward, value)), to_bits(np.copysign(outward, value))


def unpacked(out_bits: Bits, count: int) -> Bits:
    """A row for each float16 in an output: one that was widened again, or two that were packed."""
    if count == 1:
        return out_bits[None]
    return to_bits(np.array([out_bits, out_bits >> 16]).astype(np.uint16).view(np.float16))
