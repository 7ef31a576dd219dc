"""A profile's limit as an error, to draw beside a device's errors."""

import functools

import numpy as np

from ...catalogue import Kernel
from ...floats import F32, Doubles
from ...floats.mode import default_mode
from .allowed_outputs import allowed
from .exact_value import Exact, value_at
from .profile import Clause, Profile

_BINADES = 512
_MANTISSAS = np.array([0x00_0001, 0x2A_AAAB, 0x55_5555, 0x7F_FFFF], np.uint32)


def by_binade(profile: Profile, kernel: Kernel) -> Doubles:
    """The largest error allowed at a few operands of each sign and exponent; NaN if none is judged.

    For several operands there is a limit only where it does not depend on them.
    """
    clauses = profile.clauses.get(kernel.name, ())
    if not (clauses and kernel.is_float) or (kernel.arity > 1 and not all(map(_is_flat, clauses))):
        return np.full(_BINADES, np.nan)
    with default_mode():
        exact = _probes(kernel)
        found = allowed(profile, exact)
        reach = np.maximum(value_at(found.high) - exact.value, exact.value - value_at(found.low))
        limits = reach / exact.gap
        for number, clause in enumerate(clauses):
            # The range ends at floats, and so falls short of the stated number.
            if _is_flat(clause):
                lanes = found.clause == number
                limits[lanes] = _stated(clause, exact.operands[:, lanes])
    limits[found.unjudged | exact.is_special] = np.nan
    return np.array(np.fmax.reduce(limits.reshape(_BINADES, -1), axis=1))


@functools.lru_cache(maxsize=1)
def _probes(kernel: Kernel) -> Exact:
    first = (
        np.arange(_BINADES, dtype=np.uint32)[:, None] << F32.fraction_width | _MANTISSAS
    ).ravel()
    others = [np.full_like(first, 0x3FAA_AAAB)] * (kernel.arity - 1)
    return Exact.of(kernel, np.array([first, *others]))


def _is_flat(clause: Clause) -> bool:
    return not clause.inherited and clause.limits.keys() <= {"ulp", "steps"}


def _stated(clause: Clause, operands: Doubles) -> Doubles:
    limits = np.full(operands.shape[1], 0.5 if clause.rules.rounding == "nearest" else 1.0)
    for kind, formula in clause.limits.items():
        limits = np.maximum(limits, formula(operands) + 0.5 * (kind == "steps"))
    return limits
