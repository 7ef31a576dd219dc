"""Telling an output that the device wrote from one that it left alone."""

from collections.abc import Callable

from ..exceptions import SystemFailure
from ..floats import Bits

# What the output buffer holds before a launch. No lane can truly give both.
_POISONS = (0x7FA5_C3E1, 0xFF9A_3C1E)


def written_outputs(launch: Callable[[int], Bits]) -> Bits:
    """The outputs of `launch`, which first fills its buffer with the bits that it is given."""
    first, second = _POISONS
    out_bits = launch(first)
    suspect = out_bits == first
    if suspect.any() and (launch(second)[suspect] == second).any():
        raise SystemFailure("the device left some outputs unwritten")
    return out_bits
