"""The size and the bias of a kernel's errors over many elements of random inputs.

A bound on one element must allow for the worst case, in which every rounding goes the same way.
Careful arithmetic stays far inside that, so these limits are much tighter.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...floats import F32, Bits, Doubles
from ...floats.mode import default_mode
from ..ops.reference import Reference
from .golden import Allowance, share_text

#: Rounding in one direction has a bias of half a step, and rounding to nearest has none.
_LEAST_BIAS_STEPS = 0.25
_BIAS_STEPS_PER_ULP = 1 / 8
#: A bias counts only if it is over its limit by this many standard errors.
_STANDARD_ERRORS = 4
_LEAST_ELEMENTS, _LEAST_SAMPLES = 16, 8

#: The words for a mean error that is negative and positive, in each direction that is measured.
_DIRECTIONS = (("toward zero", "away from zero"), ("downward", "upward"))


class ErrorSums(NamedTuple):
    """Sums over one call's errors, each in units of its own limit. Calls' sums can be added."""

    elements: float
    squares: float
    #: How many independent errors there are: one for each element, or for each line.
    samples: float
    #: For each of `_DIRECTIONS`, the sum of those errors and of their squares.
    totals: Doubles
    total_squares: Doubles
    #: The sum of the biases that are allowed. Each is 1, or less beside 16-bit roundings' noise.
    limits: float


def error_sums(
    output: Bits, reference: Reference, allowance: Allowance, line_axis: int | None
) -> ErrorSums:
    """The elements of a line share its sum's error, so along `line_axis` they count as one."""
    assert reference.typical is not None
    dtype, limit = allowance.dtype, allowance.limit
    with default_mode():
        found, step = dtype.values(output), allowance.step_at(reference.bits)
        typical = limit.factor * F32.epsilon * reference.typical
        noise = 0 if reference.noise is None else limit.factor * F32.epsilon * reference.noise
        size_limit = np.maximum((limit.ulp + 0.5) * step, typical + noise + step / 2)
        bias_limit = max(_LEAST_BIAS_STEPS, limit.ulp * _BIAS_STEPS_PER_ULP) * step + typical
        rounded = dtype.values(reference.bits)
        # Where either side overflowed or is a NaN, only the element's own limit applies.
        counts = np.isfinite(found) & np.isfinite(rounded)
        if reference.is_undefined is not None:
            counts &= ~reference.is_undefined
        sizes = np.where(counts, (found - reference.value) / size_limit, 0)
        # A noisy element says little about a bias, so it is given less weight.
        biases = np.where(counts, (found - rounded) / (bias_limit + noise), 0)
        limits = np.where(counts, bias_limit / (bias_limit + noise), 1)
        directed = np.stack([np.where(reference.value < 0, -biases, biases), biases])
        # An exact value needs no rounding, and a tie may go either way, so neither shows a bias.
        rest = np.abs(rounded - reference.value)
        shows_bias = counts & (rest != 0) & (rest != step / 2)
    samples = (
        directed[:, shows_bias] if line_axis is None else directed.mean(line_axis).reshape(2, -1)
    )
    return ErrorSums(
        sizes.size, float(np.square(sizes).sum()), samples.shape[1], samples.sum(1),
        np.square(samples).sum(1),
        float((limits[shows_bias] if line_axis is None else limits.mean(line_axis)).sum()),
    )  # fmt: skip


def failure(calls: Sequence[ErrorSums]) -> str | None:
    """Why these calls' errors are too large or too biased, or None if they are not."""
    sums = ErrorSums._make(map(sum, zip(*calls, strict=True)))
    elements, squares, samples, totals, total_squares, limits = sums
    if elements >= _LEAST_ELEMENTS and not (size := np.sqrt(squares / elements)) <= 1:
        return (
            f"each element is within its bound, but the root mean square of {elements:,} errors "
            f"is {share_text(size)}"
        )
    if samples < _LEAST_SAMPLES:
        return None
    for words, total, total_square in zip(_DIRECTIONS, totals, total_squares, strict=True):
        spread = np.sqrt(max(total_square / samples - (total / samples) ** 2, 0) / (samples - 1))
        mean, standard_error = total / limits, spread * samples / limits
        if not abs(mean) - _STANDARD_ERRORS * standard_error <= 1:
            return (
                f"each element is within its limit, but the errors have a bias "
                f"{words[int(mean > 0)]}: the mean of {elements:,} is {share_text(abs(mean))}"
            )
    return None
