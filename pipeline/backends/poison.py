"""Detecting outputs that a device left unwritten, by filling the buffer with poison first."""

from collections.abc import Callable

from ..exceptions import SystemFailure
from ..floats import Bits

# A real output may equal one poison, but it cannot equal both.
_POISONS = (0x7FA5_C3E1, 0xFF9A_3C1E)


def written_outputs(launch: Callable[[int], Bits]) -> Bits:
    """`launch(poison)` must fill its output buffer with `poison`, run, and return the buffer."""
    first, second = _POISONS
    out_bits = launch(first)
    suspect = out_bits == first
    if suspect.any() and (launch(second)[suspect] == second).any():
        raise SystemFailure("the device left some outputs unwritten")
    return out_bits
