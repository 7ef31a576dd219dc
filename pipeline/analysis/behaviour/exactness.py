"""Which kernels are exact, and which flush subnormals."""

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

# An approximate kernel gives no prediction exactly, so a lane rules out only far ones.
_FAR_ULP = 1 << 12


def questions(kernel: Kernel) -> Iterator[Question]:
    last = "approximate" if kernel.is_float else "different"
    rungs = ("exact", "exact but for flushing", "exact but for special cases", last)
    yield Question(
        ("accuracy",),
        [(rung,) for rung in rungs],
        lambda sample: sample.right.defined,
        _rungs,
        is_ladder=True,
        weight=_strength,
    )
    if kernel.is_float and kernel.operands == "float":
        yield Question(
            ("subnormal_operands", "subnormal_results"),
            [
                (operands, results)
                for operands in ("kept", "flushed")
                for results in ("kept", "flushed")
            ],
            lambda s: F32.is_subnormal(s.operand_bits).any(axis=0) | F32.is_subnormal(s.right.bits),
            _flushings,
        )


def _rungs(sample: Sample) -> list[Mask]:
    kernel, out, ref = sample.kernel, sample.out_bits, sample.right.bits
    exact = (out == ref) | (F32.is_nan(out) & F32.is_nan(ref) & kernel.is_float)
    special = choices.is_left_to_the_device(sample)
    if kernel.is_float:
        outputs, applies = oracle.flushed_outputs(kernel, sample.operand_bits, sample.right)
        flushed = (applies & (outputs == F32.canonical(out))).any(axis=0)
        flushed |= (
            F32.is_zero(out) & F32.is_zero(ref) & F32.is_subnormal(sample.operand_bits).any(axis=0)
        )
        special |= (F32.is_zero(out) & F32.is_zero(ref)) | (
            ref & F32.magnitude_mask >= F32.infinity
        )
    else:
        flushed = oracle.reference(kernel, F32.flush(sample.operand_bits)).bits == out
        flushed &= kernel.operands == "float"
        special |= F32.is_zero(out) & F32.is_zero(ref) & kernel.whole_float
    if kernel.operands == "float":
        special |= (~np.isfinite(sample.operands) | (sample.operands == 0)).any(axis=0)
    return [exact, exact | flushed, exact | flushed | special, np.ones(len(out), bool)]


def _strength(sample: Sample) -> NDArray[np.float64]:
    """The most wrong lane; or of right ones, that which was hardest to round."""
    if not sample.kernel.is_float:
        return np.array(sample.out_bits != sample.right.bits, np.float64)
    is_ordinary = np.isfinite(sample.out) & (np.abs(sample.out) >= 1)
    hardness = (np.abs(sample.right.residual) + is_ordinary / 2) / RESIDUAL_UNITS
    strength: NDArray[np.float64] = _apart(sample, sample.right.bits) + hardness
    return strength


def _flushings(sample: Sample) -> list[Mask]:
    zeroed = oracle.reference(sample.kernel, F32.flush(sample.operand_bits)).bits
    results = [form for bits in (sample.right.bits, zeroed) for form in (bits, F32.flush(bits))]
    is_exact = sample.kernel.kind is Kind.EXACT and sample.kernel.arity == 1
    far = 0 if is_exact else _FAR_ULP
    fits = np.array([_apart(sample, bits) <= far for bits in results])
    # An output that is simply wrong says something only where the operands' flushing would show.
    would_show = F32.ulp(sample.right.bits, zeroed) > far
    is_mute = ~fits.any(axis=0) & ~would_show
    # Nor does a normal output show that a subnormal one would have been kept.
    is_normal = sample.out_bits & F32.magnitude_mask >= F32.smallest_normal_bits
    is_mute |= F32.is_subnormal(sample.right.bits) & is_normal & fits[0]
    return list(fits | is_mute)


def _apart(sample: Sample, bits: Bits) -> NDArray[np.float64]:
    steps = F32.ulp(sample.out_bits, bits)
    apart: NDArray[np.float64] = np.where(steps == INCOMPARABLE, np.inf, steps)
    return apart
