"""The operands for which C's Annex F, and OpenCL after it, prescribe the very result."""

from collections.abc import Callable

import numpy as np

from ..floats.bits import Doubles, Mask, to_doubles
from .exact_value import Exact


def _is_one(x: Doubles, *_: Doubles) -> Mask:
    is_one: Mask = x == 1
    return is_one


def _multiple_of(step: float, offset: float = 0) -> Callable[[Doubles], Mask]:
    return lambda x: np.fmod(np.abs(x), step) == offset


#: Beside zeros, infinities and NaNs.
_POINTS: dict[str, Callable[..., Mask]] = {
    **dict.fromkeys(("ln", "log2", "log10", "acos", "acosh", "powf"), _is_one),
    "sinpi": _multiple_of(1),
    "cospi": _multiple_of(1, 0.5),
    "tanpi": _multiple_of(0.5),
}


def is_prescribed(exact: Exact) -> Mask:
    """Where the result is not a float, as atan(inf) is not, the usual bound holds."""
    name, operands = exact.kernel.name, exact.operands
    if exact.kernel.operands != "float":
        return np.zeros(operands.shape[1], bool)
    # Of the functions at zero, erfc alone is given no result.
    chosen = (~np.isfinite(operands) | (operands == 0) & (name != "erfc")).any(axis=0)
    if name in _POINTS:
        chosen |= _POINTS[name](*operands)
    prescribed: Mask = chosen & (exact.value == to_doubles(exact.ref_bits))
    return prescribed
