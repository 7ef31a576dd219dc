"""The operands for which a specification prescribes an exact result, such as cos(0) = 1.

C's Annex F has a list of them. OpenCL and CUDA each differ from it in a few entries.
"""

import numpy as np

from ....floats import F32, Mask
from ..profiles.clauses import Rules
from .exact_value import Exact

#: CUDA prescribes nothing for these at whole and half turns.
NOT_IN_CUDA = ("sinpi", "cospi", "tanpi")

#: For these, `RealFunction.prescribed_at` holds at just those finite operands, other than zero,
#: whose reference is a zero or an infinity. So the reference shows where a result is prescribed.
PRESCRIBED_AT_ZEROS = ("ln", "log2", "log10", "acos", "acosh", "sinpi", "cospi", "tanpi")

#: OpenCL prescribes -0 for these when a negative operand rounds to zero.
ROUND_TO_MINUS_ZERO = ("ceil", "trunc", "roundeven", "roundaway", "round")
#: The other functions in OpenCL's list whose prescribed result would change if an operand were
#: flushed: log(x < 0) is a NaN, for example, and log(-0) is not.
CHANGED_BY_FLUSHING = ("ln", "log2", "log10", "powf", "atan2", "fmod")


def is_prescribed(exact: Exact, rules: Rules) -> Mask:
    """Where only the reference passes. A listed result such as pi/2 keeps the usual bound."""
    prescribed: Mask = _is_listed(exact, rules) & (exact.value == F32.values(exact.ref_bits))
    return prescribed


def forbids_flushing(exact: Exact, rules: Rules) -> Mask:
    """OpenCL's allowance for flushing does not apply where it prescribes a result.

    A prescribed result that is itself subnormal, as in fmod(x, inf) = x, may still be flushed,
    because a device without subnormals has no such value to return.
    """
    name = exact.kernel.name
    if (rules.prescribed, rules.specials) == ("OpenCL", "required"):
        if name in ROUND_TO_MINUS_ZERO:
            is_minus_zero: Mask = exact.ref_bits == F32.sign
            return is_minus_zero
        if name in CHANGED_BY_FLUSHING:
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
    is_point = exact.kernel.real.prescribed_at if exact.kernel.real else None
    if is_point and not (rules.prescribed == "CUDA" and name in NOT_IN_CUDA):
        listed |= is_point(*operands)
    return listed
