"""The operands for which a specification prescribes an exact result, such as cos(0) = 1.

C's Annex F has a list of them. OpenCL and CUDA each differ from it in a few entries.
"""

from collections.abc import Callable

import numpy as np

from ....catalogue import Kernel
from ....floats import Doubles, Mask
from ..profiles.clauses import Rules, shipped_name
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
    is_exact = exact.value == exact.kernel.dtype.values(exact.ref_bits)
    prescribed: Mask = is_listed(exact.kernel, exact.operands, rules) & is_exact
    return prescribed


def forbids_flushing(exact: Exact, rules: Rules) -> Mask:
    """OpenCL's allowance for flushing does not apply where it prescribes a result.

    A prescribed result that is itself subnormal, as in fmod(x, inf) = x, may still be flushed,
    because a device without subnormals has no such value to return.
    """
    name, dtype = shipped_name(exact.kernel), exact.kernel.dtype
    if (rules.prescribed, rules.specials) == ("OpenCL", "required"):
        if name in ROUND_TO_MINUS_ZERO:
            is_minus_zero: Mask = exact.ref_bits == dtype.sign
            return is_minus_zero
        if name in CHANGED_BY_FLUSHING:
            listed = is_listed(exact.kernel, exact.operands, rules) | dtype.is_nan(exact.ref_bits)
            return listed & ~dtype.is_subnormal(exact.ref_bits)
    return np.zeros(len(exact.value), bool)


def has_list(kernel: Kernel, rules: Rules) -> bool:
    """Whether any result of the kernel is prescribed. No list has an activation or a user's."""
    if rules.prescribed == "none" or rules.specials == "undefined" or kernel.operands != "float":
        return False
    return not kernel.expression or shipped_name(kernel) in ("lgamma", "tgamma")


def prescribed_points(kernel: Kernel, rules: Rules) -> Callable[..., Mask] | None:
    """The test for finite operands other than zero that have a prescribed result, if any have."""
    if not has_list(kernel, rules) or (rules.prescribed == "CUDA" and kernel.name in NOT_IN_CUDA):
        return None
    return kernel.real.prescribed_at if kernel.real else None


def prescribed_operands(kernel: Kernel, rules: Rules) -> tuple[float, ...]:
    """The same for a kernel with no `real`: lgamma(1) and lgamma(2) are +0."""
    return (1.0, 2.0) if has_list(kernel, rules) and kernel.name == "lgamma" else ()


def is_listed(kernel: Kernel, operands: Doubles, rules: Rules) -> Mask:
    """Where the specification states the result, whether or not that is a float."""
    name = kernel.name
    if not has_list(kernel, rules) or (rules.prescribed, name) == ("OpenCL", "rsq"):
        return np.zeros(operands.shape[1], bool)
    listed: Mask = np.logical_or.reduce(~np.isfinite(operands))
    # No list gives erfc(0). OpenCL follows C99, which has no exp10, and adds only its infinities.
    if name != "erfc" and (rules.prescribed, name) != ("OpenCL", "exp10"):
        listed |= (operands == 0).any(axis=0)
    if is_point := prescribed_points(kernel, rules):
        listed |= is_point(*operands)
    for operand in prescribed_operands(kernel, rules):
        listed |= operands[0] == operand
    return listed
