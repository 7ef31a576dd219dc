"""A profile's limit as an error, to draw beside a device's errors."""

import functools

import numpy as np

from ....catalogue import Kernel
from ....floats import Doubles, Mask
from ....floats.mode import default_mode
from ..judging.allowed_outputs import allowed
from ..judging.exact_value import Exact, value_at
from ..profiles.clauses import Clause
from ..profiles.profile import Profile


def by_binade(profile: Profile, kernel: Kernel) -> Doubles:
    """The largest error allowed at a few operands of each sign and exponent; NaN if none is judged.

    A kernel of several operands has a limit only if all of its bounds are in ulp or steps.
    """
    if limit := profile.limit:
        return np.full(kernel.operand_dtype.binades, min(limit.max_ulp + 0.5, limit.max_error))
    dtype, clauses = kernel.dtype, profile.clauses.get(kernel.name, ())
    has_limit = kernel.arity == 1 or all(map(_is_in_ulp, clauses))
    if not (clauses and kernel.is_float and has_limit):
        return np.full(kernel.operand_dtype.binades, np.nan)
    with default_mode():
        exact = _probes(kernel)
        found = allowed(profile, exact)
        reach = np.maximum(
            value_at(dtype, found.high) - exact.value, exact.value - value_at(dtype, found.low)
        )
        limits = reach / exact.gap
        for number, clause in enumerate(clauses):
            # The range ends at floats, and so falls short of the stated number.
            if _is_in_ulp(clause):
                lanes = found.clause == number
                limits[lanes] = _stated(clause, exact.operands[:, lanes])
            if clause.allows_any_number:
                limits[found.clause == number] = np.nan
    limits[found.unjudged | exact.is_special] = np.nan
    return np.array(np.fmax.reduce(limits.reshape(kernel.operand_dtype.binades, -1), axis=1))


def unjudged_binades(profile: Profile, kernel: Kernel) -> Mask:
    """Where any number passes for some operand. None is marked if there are several operands."""
    if profile.limit or kernel.arity > 1 or not kernel.is_float:
        return np.zeros(kernel.operand_dtype.binades, bool)
    with default_mode():
        found = allowed(profile, _probes(kernel))
    clauses = enumerate(profile.clauses.get(kernel.name, ()))
    is_free = np.isin(found.clause, [number for number, each in clauses if each.allows_any_number])
    return np.array((found.unjudged | is_free).reshape(kernel.operand_dtype.binades, -1).any(1))


@functools.lru_cache(maxsize=1)
def _probes(kernel: Kernel) -> Exact:
    dtype = kernel.operand_dtype
    third = dtype.fraction_mask // 3 + 1
    fractions = np.array([1, third, 2 * third - 1, dtype.fraction_mask], np.uint32)
    binades = np.arange(dtype.binades, dtype=np.uint32)[:, None] << dtype.fraction_width
    first = (binades | fractions).ravel()
    other = 1 if kernel.ends_with_integer else dtype.round(4 / 3)
    others = [np.full_like(first, other)] * (kernel.arity - 1)
    return Exact.of(kernel, np.array([first, *others]))


def _is_in_ulp(clause: Clause) -> bool:
    return not clause.inherited and clause.limits.keys() <= {"ulp", "steps"}


def _stated(clause: Clause, operands: Doubles) -> Doubles:
    limits = np.full(operands.shape[1], 0.5 if clause.rules.rounding == "nearest" else 1.0)
    for kind, formula in clause.limits.items():
        limits = np.maximum(limits, formula(operands) + 0.5 * (kind == "steps"))
    return limits
