"""The operands for which a specification prescribes the very result, such as cos(0) = 1.

C's Annex F has a list of them. OpenCL and CUDA each differ from it in a few entries.
"""

from collections.abc import Callable

import numpy as np

from ...floats import F32, Doubles, Mask
from .exact_value import Exact
from .profile import Rules


def _is_one(x: Doubles, *_: Doubles) -> Mask:
    is_one: Mask = x == 1
    return is_one


def _multiple_of(step: float, offset: float = 0) -> Callable[[Doubles], Mask]:
    return lambda x: np.fmod(np.abs(x), step) == offset


_AT_ONE = dict.fromkeys(("ln", "log2", "log10", "acos", "acosh", "powf"), _is_one)
_AT_HALF_TURNS = {
    "sinpi": _multiple_of(1),
    "cospi": _multiple_of(1, 0.5),
    "tanpi": _multiple_of(0.5),
}
#: The operands that each list has besides zeros, infinities and NaNs.
_POINTS: dict[str, dict[str, Callable[..., Mask]]] = {
    "Annex F": {**_AT_ONE, **_AT_HALF_TURNS},
    "OpenCL": {**_AT_ONE, **_AT_HALF_TURNS},
    "CUDA": {**_AT_ONE},
}

#: OpenCL prescribes -0 for these when a negative operand rounds to zero.
_ROUND_TO_MINUS_ZERO = ("ceil", "trunc", "roundeven", "roundaway", "round")
#: The other functions in OpenCL's list whose prescribed result would change if an operand were
#: flushed: log(x < 0) is a NaN, for example, and log(-0) is not.
_CHANGED_BY_FLUSHING = ("ln", "log2", "log10", "powf", "atan2", "fmod")


def is_prescribed(exact: Exact, rules: Rules) -> Mask:
    """Where only the reference passes. If the result is no float, as pi/2, the bound holds."""
    prescribed: Mask = _is_listed(exact, rules) & (exact.value == F32.values(exact.ref_bits))
    return prescribed


def forbids_flushing(exact: Exact, rules: Rules) -> Mask:
    """OpenCL's allowance for flushing does not apply where it prescribes a result.

    A prescribed result that is itself subnormal, as in fmod(x, inf) = x, may still be flushed,
    because a device without subnormals has no such value to return.
    """
    name = exact.kernel.name
    if (rules.prescribed, rules.specials) == ("OpenCL", "required"):
        if name in _ROUND_TO_MINUS_ZERO:
            is_minus_zero: Mask = exact.ref_bits == F32.sign
            return is_minus_zero
        if name in _CHANGED_BY_FLUSHING:
            is_listed = _is_listed(exact, rules) | F32.is_nan(exact.ref_bits)
            return is_listed & ~F32.is_subnormal(exact.ref_bits)
    return np.zeros(len(exact.value), bool)


def _is_listed(exact: Exact, rules: Rules) -> Mask:
    name, operands = exact.kernel.name, exact.operands
    if rules.prescribed == "none" or rules.specials == "undefined":
        return np.zeros(len(exact.value), bool)
    if exact.kernel.operands != "float" or (rules.prescribed, name) == ("OpenCL", "rsq"):
        return np.zeros(len(exact.value), bool)
    listed: Mask = np.logical_or.reduce(~np.isfinite(operands))
    # No list gives erfc(0). OpenCL follows C99, which has no exp10, and adds only its infinities.
    if name != "erfc" and (rules.prescribed, name) != ("OpenCL", "exp10"):
        listed |= (operands == 0).any(axis=0)
    if is_point := _POINTS[rules.prescribed].get(name):
        listed |= is_point(*operands)
    return listed
