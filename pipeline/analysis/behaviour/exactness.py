"""Which kernels are exact, in which direction they round, and what they give on overflow."""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ... import oracle
from ...catalogue import Kernel, Kind
from ...floats import F16, F32, INCOMPARABLE, Mask
from ...floats.rounding import RESIDUAL_UNITS
from ...oracle import Sample
from . import choices, predictions
from .elimination import OTHER, Question
from .predictions import DIRECTIONS, FLUSHED_ZEROS, Rounded, is_within

APPROXIMATE = "approximate"

_EXACT = ("exact", "exact toward zero", "exact upward", "exact downward")
_EXCEPTIONS = ("", " but for flushing", " but for special cases")

#: Their finite results need no rounding.
_NEVER_ROUNDED = (
    "double", "fmod", "absf", "floor", "ceil", "trunc", "roundaway", "signf", "minf", "maxf",
    "fmin", "fmax", "frexpmant", "unpackhalf",
)  # fmt: skip
#: For these, rounding down is the same as rounding toward zero.
_NEVER_NEGATIVE = (
    "sqrt", "sqrtrelaxed", "rsq", "fract", "hypot", "acos", "acosh", "exp", "exp2", "exp10", "cosh",
    "erfc", "unpackunorm", "sigmoid", "softplus",
)  # fmt: skip

#: Whether a positive overflow gives an infinity, and whether a negative one does.
_OVERFLOWS = {
    "infinity": (True, True),
    "largest float": (False, False),
    "infinity if positive": (True, False),
    "infinity if negative": (False, True),
}
#: Below this, an approximate kernel may give a finite result by its own error.
_CLEAR_OVERFLOW = F32.overflow * (1 + 1 / 16)


def questions(kernel: Kernel) -> Iterator[Question]:
    levels = [exact + exception for exception in _EXCEPTIONS for exact in _EXACT]
    yield Question(
        ("accuracy",),
        [(level,) for level in (*levels, APPROXIMATE if kernel.is_float else "different")],
        lambda sample: sample.right.defined,
        _accuracy_levels,
        is_ranked=True,
        weight=_witness_weight,
    )
    if kernel.name == "fmaf":
        answers = [(direction,) for direction in DIRECTIONS * 2]
        is_relevant = choices.is_ordinary_fma
        yield Question(("rounding",), answers, is_relevant, _fma_directions, weight=_is_readable)
    elif kernel.is_float and kernel.name not in _NEVER_ROUNDED:
        count = len(DIRECTIONS) - (kernel.name in _NEVER_NEGATIVE)
        yield Question(
            ("rounding",),
            [(direction,) for direction in DIRECTIONS[:count]],
            _shows_only_rounding,
            lambda sample: list(_directions(sample)[:count]),
            weight=_is_readable,
        )
    if kernel.name in predictions.OVERFLOWING:
        answers = [(answer,) for answer in (*_OVERFLOWS, OTHER)]
        yield Question(("overflow",), answers, _clearly_overflows, _overflows, is_ranked=True)


def _accuracy_levels(sample: Sample) -> list[Mask]:
    rounded = Rounded.of(sample)
    exact = _matches(sample, rounded)
    levels = np.stack([exact] * len(_EXCEPTIONS))
    # Only these lanes could be explained by an exception, and most samples have few of them.
    is_unusual = choices.is_left_to_the_device(sample) | ~predictions.has_normal_operands(sample)
    is_unusual |= ~is_within(rounded.bits, F32.min_exponent + 1, F32.max_exponent).all(axis=0)
    is_unusual &= ~exact.all(axis=0)
    if is_unusual.any():
        levels[1:, :, is_unusual] = _with_exceptions(sample[is_unusual], rounded[is_unusual])
    return [*levels.reshape(-1, len(sample)), np.ones(len(sample), bool)]


def _matches(sample: Sample, rounded: Rounded) -> Mask:
    both_nan = F32.is_nan(sample.out_bits) & F32.is_nan(rounded.bits[0])
    return rounded.give(sample.out_bits) | both_nan & sample.kernel.is_float


def _with_exceptions(sample: Sample, rounded: Rounded) -> list[Mask]:
    """For each direction, the lanes that it explains with flushing, and with special cases too."""
    kernel, flushed = sample.kernel, _matches_or_is_flushed(sample, rounded)
    special = choices.is_left_to_the_device(sample) | predictions.has_special_operand(sample)
    if kernel.is_float or kernel.whole_float:
        special |= F32.is_zero(sample.out_bits) & F32.is_zero(sample.right.bits)
    special = special | ~F32.is_finite(rounded.bits) & kernel.is_float
    special |= ~F32.is_finite(sample.right.bits) & kernel.is_float
    for lanes, some in _with_some_operands_flushed(sample):
        rounded = Rounded.of(some)
        flushed[:, lanes] |= _matches_or_is_flushed(some, rounded)
        if kernel.is_float:
            out = some.out_bits
            if kernel.name in choices.MIN_AND_MAX:  # It may compare zeros, and copy a subnormal.
                out = np.where((out == sample.operand_bits[:, lanes]).any(0), F32.flush(out), out)
            flushed[:, lanes] |= F32.is_zero(rounded.bits) & F32.is_zero(out)
            is_special = F32.is_zero(out) | (out & F32.magnitude_mask >= F32.largest_bits)
            special[:, lanes] |= ~F32.is_finite(rounded.bits) & is_special
    return [flushed, flushed | special]


def _matches_or_is_flushed(sample: Sample, rounded: Rounded) -> Mask:
    """A device may flush a result that is subnormal either before or after it is rounded."""
    is_tiny = F32.is_subnormal(rounded.bits).any(axis=0) & ~F32.is_zero(rounded.bits)
    is_flushed = is_tiny & F32.is_zero(sample.out_bits) & sample.kernel.is_float
    return _matches(sample, rounded) | is_flushed


def _with_some_operands_flushed(sample: Sample) -> Iterator[tuple[Mask, Sample]]:
    """For each choice of operands, the lanes on which they are subnormal, and the result."""
    is_subnormal = sample.kernel.subnormal_operands(sample.operand_bits)
    positions = range(sample.kernel.float_operands)
    for size in positions:
        for chosen in map(list, itertools.combinations(positions, size + 1)):
            lanes = np.asarray(is_subnormal[chosen].all(axis=0))
            for kept_bits in FLUSHED_ZEROS.values() if lanes.any() else ():
                operand_bits = sample.operand_bits[:, lanes]
                operand_bits[chosen] &= kept_bits
                yield lanes, predictions.with_operands(sample[lanes], operand_bits)


def _witness_weight(sample: Sample) -> NDArray[np.float64]:
    """Prefer the most wrong lane. Among right lanes, prefer the one that is hardest to round."""
    if not sample.kernel.is_float:
        return np.array(sample.out_bits != sample.right.bits, np.float64)
    is_ordinary, differs = is_within(sample.out_bits, 0, 128), ~sample.is_right
    weight: NDArray[np.float64] = (np.abs(sample.right.residual) + is_ordinary / 2) / RESIDUAL_UNITS
    steps = F32.ulp(sample.out_bits[differs], sample.right.bits[differs])
    weight[differs] += np.where(steps == INCOMPARABLE, np.inf, steps)
    return weight


def _is_readable(sample: Sample) -> NDArray[np.int64]:
    """Prefer a witness whose operands are near 1, and then the one with the lowest bits."""
    is_near = is_within(sample.operand_bits, 0, 8).all(axis=0)
    weights: NDArray[np.int64] = (is_near.astype(np.int64) << F32.width) - sample.operand_bits[0]
    return weights


def _shows_only_rounding(sample: Sample) -> Mask:
    """Leave out what flushing, overflow or a choice could explain."""
    size = sample.right.bits & F32.magnitude_mask
    is_flushed = (size <= F32.smallest_normal_bits) & F32.is_zero(sample.out_bits)
    is_ordinary = (size < F32.largest_bits) & (size > 0) & ~is_flushed
    is_ordinary &= predictions.has_normal_operands(sample)
    return is_ordinary & ~choices.is_left_to_the_device(sample)


def _directions(sample: Sample) -> Mask:
    return Rounded.of(sample).give(sample.out_bits)


def _fma_directions(sample: Sample) -> list[Mask]:
    """Rounding once in each direction, and then twice."""
    twice = predictions.unfused(sample).diagonal().T
    return [*_directions(sample), *np.equal(twice, sample.out_bits)]


def _clearly_overflows(sample: Sample) -> Mask:
    found = predictions.has_overflowed(sample) & ~predictions.has_subnormal_operand(sample)
    if sample.kernel.kind is Kind.APPROXIMATE:
        exact = oracle.unrounded(sample.kernel, sample.operand_bits[:, found])
        found[found] = np.abs(exact) >= _CLEAR_OVERFLOW
    if sample.kernel.name == "powf":  # Many devices give NaN for any negative base.
        found &= sample.operand_bits[0] < F32.sign
    if sample.kernel.name == "fmaf":  # Unfused, an opposite term could shrink the largest float.
        a, b, c = sample.operand_bits
        found &= a ^ b ^ c < F32.sign
    return found


def _overflows(sample: Sample) -> list[Mask]:
    infinity = F32.values(sample.right.bits)
    size = sample.out * np.sign(infinity)
    is_largest = (size == F32.largest) | (size == F16.largest) & (sample.kernel.name == "half")
    gives_infinity = (np.where(infinity > 0, *signs) for signs in _OVERFLOWS.values())
    answers = [np.where(gives, size == np.inf, is_largest) for gives in gives_infinity]
    return [*answers, np.ones(len(sample), bool)]
