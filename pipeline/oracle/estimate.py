"""float64 estimates of real functions, and the audit that decides whether to trust libm."""

import functools
import itertools
import logging
from collections.abc import Callable
from math import inf, nan

import numpy as np

from ..catalogue import Kernel, RealFunction
from ..floats import F32, Doubles
from . import exact

log = logging.getLogger(__name__)

#: The assumed bound on an estimate's error, in float64 steps: 2^-20 of a float32 gap. Common
#: libms stay within 4, and SciPy's erfc within about 20.
ERROR_BOUND_STEPS = 512

#: The relative error that the audit allows.
AUDITED_ERROR = ERROR_BOUND_STEPS / 8 * 2.0**-53
_AUDIT_POINTS = 16
_SPECIALS = (0.0, -0.0, inf, -inf, nan, 1.0, -1.0, 0.5, -3.0)


@functools.cache
def estimator(kernel: Kernel, real: RealFunction) -> Callable[..., Doubles]:
    """The kernel's `evaluate` if this host computes it accurately enough, or else mpmath."""

    def precise(*operands: Doubles) -> Doubles:
        lanes = zip(*(operand.tolist() for operand in operands), strict=True)
        return np.array([exact.estimate(real, lane) for lane in lanes], np.float64)

    operands = _audit_operands(kernel)
    if _agree(kernel.evaluate(*operands), precise(*operands)):
        return kernel.evaluate
    log.warning(
        "this host's float64 %s is not accurate enough for the oracle, "
        "so every lane is computed in mpmath, which is slow",
        kernel.name,
    )
    return precise


def _audit_operands(kernel: Kernel) -> Doubles:
    """Every combination of special values, and points across the domain and all magnitudes."""
    columns = []
    for position in range(kernel.arity):
        low, high = kernel.domain_of(position)
        # Steps of the golden ratio cover a circle evenly, whatever their number.
        spread = (np.arange(1, _AUDIT_POINTS + 1) * (position + 1) * 0x9E3779B9).astype(np.uint32)
        dense = F32.cast(low + (high - low) * (spread / 2**32))
        columns.append(F32.values(np.concatenate([dense, spread])))
    specials = np.array(list(itertools.product(_SPECIALS, repeat=kernel.arity))).T
    return np.hstack([specials, columns])


def _agree(found: Doubles, expected: Doubles) -> bool:
    found, expected = np.clip([found, expected], -F32.overflow, F32.overflow)
    close = np.abs(found - expected) <= AUDITED_ERROR * np.abs(expected).clip(F32.smallest_normal)
    same_sign = np.signbit(found) == np.signbit(expected)
    return bool(np.where(np.isnan(expected), np.isnan(found), close & same_sign).all())
