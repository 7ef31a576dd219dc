"""Which kernels flush subnormals, and to which zero."""

import itertools
from collections.abc import Iterator

import numpy as np

from ...catalogue import Kernel, Kind
from ...floats import F32, INCOMPARABLE, Bits, Mask
from ...oracle import Sample
from . import choices, predictions
from .elimination import Question
from .predictions import DIRECTIONS, FLUSHED_ZEROS, possible_outputs, with_flushed_operands

# An approximate kernel matches no predicted output exactly. So a lane rules out a prediction only
# if the output is further than this from it.
_FAR_ULP = 1 << 12
# An estimate such as a reciprocal's may have only 8 bits, and so be off by far more steps.
_FAR_RATIO = 1 / 16
#: As in Direct3D 9, these may take zero times anything to be +0, whatever the signs.
_PRODUCTS = ("mul", "fmaf")


def questions(kernel: Kernel) -> Iterator[Question]:
    if kernel.is_float and kernel.operands == "float":
        yield Question(
            ("subnormal_operands", "subnormal_results"),
            list(itertools.product(("kept", "flushed"), repeat=2)),
            _has_a_subnormal,
            _what_is_flushed,
        )
        answers = [(name,) for name in FLUSHED_ZEROS for _ in DIRECTIONS]
        answers *= 2 if kernel.name in _PRODUCTS else 1
        yield Question(("flushed_zero_sign",), answers, _may_be_a_flushed_zero, _flushed_zeros)


def _has_a_subnormal(sample: Sample) -> Mask:
    """A lane with a NaN is left out, since the device's rule for NaNs decides it."""
    right = sample.right.bits
    has_nan = F32.is_nan(predictions.float_operands(sample)).any(axis=0) | F32.is_nan(right)
    found: Mask = (predictions.has_subnormal_operand(sample) | F32.is_subnormal(right)) & ~has_nan
    return found


def _what_is_flushed(sample: Sample) -> list[Mask]:
    kernel, out, right = sample.kernel, sample.out_bits, sample.right.bits
    zeroed = [with_flushed_operands(sample, kept_bits) for kept_bits in FLUSHED_ZEROS.values()]
    kept = possible_outputs(sample, None, F32.sign)
    with_zeros = (possible_outputs(each, None, F32.sign) for each in zeroed)
    answers = [*kept, *map(np.vstack, zip(*with_zeros, strict=True))]

    far = 0 if kernel.kind is Kind.EXACT and kernel.arity == 1 else _FAR_ULP
    fits = np.array([_is_near(rows, out, far).any(axis=0) for rows in answers])
    roughly = np.array([_is_roughly(rows, out).any(axis=0) for rows in answers])
    fits |= roughly & (~fits.any(axis=0) | (kernel.kind is Kind.APPROXIMATE))
    # Flushing may make the operation invalid, and some devices then have zero in place of a NaN.
    # In `fmaf` that zero is then added to.
    changed = answers[2][0]
    could_be_term = F32.is_finite(out) | F32.is_infinite(sample.operand_bits[2:]).any(axis=0)
    has_no_nan = F32.is_zero(out) | F32.is_infinite(right) & could_be_term
    fits[2:] |= F32.is_nan(changed) & has_no_nan

    # An output that fits no answer is evidence only if flushing the operands changes the result
    # to another number, and if no infinity is involved, which a device may treat in its own way.
    would_show = F32.ulp(right, changed) > far
    would_show &= F32.is_finite(predictions.float_operands(sample)).all(axis=0)
    is_uninformative = ~fits.any(axis=0) & ~would_show
    # Nor does a normal output show that a subnormal one would have been kept.
    is_normal = out & F32.magnitude_mask >= F32.smallest_normal_bits
    is_uninformative |= F32.is_subnormal(right) & is_normal & fits[0]
    return list(fits | is_uninformative)


def _is_near(rows: Bits, out: Bits, most_ulp: int) -> Mask:
    steps = F32.ulp(rows, out)
    return np.asarray((steps != INCOMPARABLE) & (steps <= most_ulp))


def _is_roughly(rows: Bits, out: Bits) -> Mask:
    predicted, found = (np.clip(F32.values(b), -F32.overflow, F32.overflow) for b in (rows, out))
    return np.asarray(np.abs(found - predicted) <= np.abs(predicted) * _FAR_RATIO)


def _may_be_a_flushed_zero(sample: Sample) -> Mask:
    """The output is a zero, or what dividing by one gives."""
    size = sample.out_bits & F32.magnitude_mask
    found = _has_a_subnormal(sample) & np.isin(size, (0, F32.largest_bits, F32.infinity))
    if sample.kernel.name in choices.MIN_AND_MAX:  # Their rule for two zeros would decide.
        found &= ~F32.is_zero(F32.flush(sample.operand_bits)).all(axis=0)
    return found


def _flushed_zeros(sample: Sample) -> list[Mask]:
    """For each zero and each direction, since that decides the sign of a sum of zeros too.

    A product has all those answers again, for a device on which a zero factor always gives +0.
    """

    def gives(outputs: list[Bits], compared_bits: int) -> Mask:
        rows = np.hstack([each.reshape(len(DIRECTIONS), -1, len(sample)) for each in outputs])
        apart = _unsaturated(rows) ^ _unsaturated(sample.out_bits)
        return np.asarray((apart & compared_bits == 0).any(axis=1))

    unflushed, *results = possible_outputs(sample, None, *FLUSHED_ZEROS.values())
    answers = [
        [of_results, *possible_outputs(with_flushed_operands(sample, kept_bits), None, kept_bits)]
        for of_results, kept_bits in zip(results, FLUSHED_ZEROS.values(), strict=True)
    ]
    was_flushed = gives([*itertools.chain(*answers)], F32.magnitude_mask).any(axis=0)
    was_flushed &= ~gives([unflushed], F32.magnitude_mask).any(axis=0)
    if sample.kernel.name in _PRODUCTS:
        answers += [
            [of_results, *possible_outputs(_with_unsigned_zero_products(sample, kept), None, kept)]
            for of_results, kept in zip(results, FLUSHED_ZEROS.values(), strict=True)
        ]
    every_bit = F32.sign | F32.magnitude_mask
    return [fits | ~was_flushed for outputs in answers for fits in gives(outputs, every_bit)]


def _with_unsigned_zero_products(sample: Sample, kept_bits: int) -> Sample:
    """With the operands flushed, and with both factors +0 if either is then a zero."""
    operand_bits = with_flushed_operands(sample, kept_bits).operand_bits.copy()
    operand_bits[:2, F32.is_zero(operand_bits[:2]).any(axis=0)] = 0
    return predictions.with_operands(sample, operand_bits)


def _unsaturated(bits: Bits) -> Bits:
    """With an infinity in place of the largest float."""
    raised: Bits = bits + (bits & F32.magnitude_mask == F32.largest_bits)
    return raised
