"""Which kernels are exact, and which flush subnormals."""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ... import oracle
from ...catalogue import Kernel, Kind
from ...floats import F32, INCOMPARABLE, Bits, Mask
from ...floats.rounding import RESIDUAL_UNITS
from ...oracle import Sample
from . import choices
from .elimination import Question

# An approximate kernel matches no predicted output exactly. So a lane rules out a prediction only
# if the output is further than this from it.
_FAR_ULP = 1 << 12

_ONE_BITS = F32.max_exponent << F32.fraction_width


def questions(kernel: Kernel) -> Iterator[Question]:
    last = "approximate" if kernel.is_float else "different"
    levels = ("exact", "exact but for flushing", "exact but for special cases", last)
    yield Question(
        ("accuracy",),
        [(level,) for level in levels],
        lambda sample: sample.right.defined,
        _accuracy_levels,
        is_nested=True,
        weight=_witness_weight,
    )
    if kernel.is_float and kernel.operands == "float":
        yield Question(
            ("subnormal_operands", "subnormal_results"),
            list(itertools.product(("kept", "flushed"), repeat=2)),
            lambda s: _has_subnormal_operand(s) | F32.is_subnormal(s.right.bits),
            _flushing_answers,
        )


def _has_subnormal_operand(sample: Sample) -> Mask:
    return np.asarray(sample.kernel.subnormal_operands(sample.operand_bits).any(axis=0))


def _accuracy_levels(sample: Sample) -> list[Mask]:
    differs = ~sample.is_right
    levels = np.ones((4, len(sample)), bool)
    levels[:-1, differs] = _exact_levels(sample[differs])
    return list(levels)


def _exact_levels(sample: Sample) -> list[Mask]:
    kernel, out, ref = sample.kernel, sample.out_bits, sample.right.bits
    exact = (out == ref) | (F32.is_nan(out) & F32.is_nan(ref) & kernel.is_float)
    special = choices.is_left_to_the_device(sample)
    both_zero = F32.is_zero(out) & F32.is_zero(ref)
    if kernel.is_float:
        outputs, applies = oracle.flushed_outputs(kernel, sample.operand_bits, sample.right)
        flushed = (applies & (outputs == F32.canonical(out))).any(axis=0)
        flushed |= both_zero & _has_subnormal_operand(sample)
        special |= both_zero | (ref & F32.magnitude_mask >= F32.infinity)
    else:
        flushed = oracle.reference(kernel, F32.flush(sample.operand_bits)).bits == out
        flushed &= kernel.operands == "float"
        special |= both_zero & kernel.whole_float
    if kernel.operands == "float":
        floats = sample.operands[: kernel.float_operands]
        special |= (~np.isfinite(floats) | (floats == 0)).any(axis=0)
    return [exact, exact | flushed, exact | flushed | special]


def _witness_weight(sample: Sample) -> NDArray[np.float64]:
    """Prefer the most wrong lane. Among right lanes, prefer the one that is hardest to round."""
    if not sample.kernel.is_float:
        return np.array(sample.out_bits != sample.right.bits, np.float64)
    size, differs = sample.out_bits & F32.magnitude_mask, ~sample.is_right
    is_ordinary = (size >= _ONE_BITS) & (size < F32.infinity)
    weight: NDArray[np.float64] = (np.abs(sample.right.residual) + is_ordinary / 2) / RESIDUAL_UNITS
    others = sample[differs]
    weight[differs] += _apart(others, others.right.bits)
    return weight


def _flushing_answers(sample: Sample) -> list[Mask]:
    is_flushed = sample.kernel.subnormal_operands(sample.operand_bits)
    operand_bits = np.where(is_flushed, sample.operand_bits & F32.sign, sample.operand_bits)
    zeroed = oracle.reference(sample.kernel, operand_bits).bits
    results = [form for bits in (sample.right.bits, zeroed) for form in (bits, F32.flush(bits))]
    is_exact = sample.kernel.kind is Kind.EXACT and sample.kernel.arity == 1
    far = 0 if is_exact else _FAR_ULP
    fits = np.array([_apart(sample, bits) <= far for bits in results])
    # An output that fits no answer is evidence only if flushing the operands changes the result.
    would_show = F32.ulp(sample.right.bits, zeroed) > far
    is_uninformative = ~fits.any(axis=0) & ~would_show
    # Nor does a normal output show that a subnormal one would have been kept.
    is_normal = sample.out_bits & F32.magnitude_mask >= F32.smallest_normal_bits
    is_uninformative |= F32.is_subnormal(sample.right.bits) & is_normal & fits[0]
    return list(fits | is_uninformative)


def _apart(sample: Sample, bits: Bits) -> NDArray[np.float64]:
    steps = F32.ulp(sample.out_bits, bits)
    apart: NDArray[np.float64] = np.where(steps == INCOMPARABLE, np.inf, steps)
    return apart
