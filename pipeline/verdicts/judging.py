"""Holding outputs against what a profile allows."""

from dataclasses import dataclass

import numpy as np

from ..catalogue import Kernel
from ..floats import distance, float16
from ..floats.bits import Bits, Doubles, Mask, canonical, is_nan, is_subnormal, is_zero, ordinal
from ..floats.mode import default_mode
from ..oracle import Sample
from .allowing import Allowed, allowed, evaluated, zeroings
from .exact_value import Exact, bits_at
from .profile import Profile


@dataclass(frozen=True)
class Judged:
    sample: Sample
    #: As `stats` has it: NaN between a NaN and a number. It is 0 for an integer kernel.
    error: Doubles
    #: At most one of these holds for a lane. With neither, it passes.
    violates: Mask
    unjudged: Mask
    #: Whether it passes only because flushing is allowed.
    flushed: Mask
    #: The range that is allowed with no flushing.
    low_bits: Bits
    high_bits: Bits


def judge(profile: Profile, sample: Sample) -> Judged:
    kernel, operand_bits, out_bits = sample.kernel, sample.operand_bits, sample.out_bits
    with default_mode():
        exact = Exact.of(kernel, operand_bits, sample.right)
        plain, found = _passes(profile, exact, out_bits, signed=True)
        passes = plain | (found.may_be_zero & is_zero(out_bits))
        unjudged = found.unjudged
        flushable = is_subnormal(operand_bits) & found.may_flush & ~passes
        flippable = is_zero(operand_bits) & found.may_flip & ~passes
        plain |= flippable.any(axis=0) & ~flushable.any(axis=0)  # If it passes, not by flushing.
        for lanes, zeroed in zeroings(operand_bits, flushable | flippable):
            outputs = out_bits[lanes]
            also, after = _passes(profile, Exact.of(kernel, zeroed), outputs, signed=False)
            passes[lanes] |= ~after.unjudged & (also | (after.may_be_zero & is_zero(outputs)))
            # If flushing leads to where nothing is promised, a wrong output may have gone there.
            unjudged[lanes] |= after.unjudged & ~passes[lanes]
    ref = exact.ref_bits
    is_single = is_nan(ref) | (found.low == found.high) | (not kernel.is_float)
    low_bits, high_bits = (np.where(is_single, ref, bits_at(e)) for e in (found.low, found.high))
    violates, flushed = ~passes & ~unjudged, passes & ~plain & ~unjudged
    error = distance.error(out_bits, ref, exact.residual) if kernel.is_float else np.zeros(len(ref))
    return Judged(sample, error, violates, unjudged, flushed, low_bits, high_bits)


def _passes(profile: Profile, exact: Exact, out_bits: Bits, signed: bool) -> tuple[Mask, Allowed]:
    """After a flush, the sign of a zero is free."""
    kernel, ref, out = exact.kernel, exact.ref_bits, ordinal(out_bits)
    found = allowed(profile, exact, out)
    passes = out_bits == ref
    if kernel.is_float:
        in_range = (found.low <= out) & (out <= found.high) & ~is_nan(out_bits)
        wrong_zero = found.signed & signed & is_zero(out_bits) & ~passes
        passes = np.where(is_nan(ref), is_nan(out_bits), in_range & ~wrong_zero)
    for number, clause in enumerate(profile.clauses.get(kernel.name, ())):
        lanes = np.flatnonzero((found.clause == number) & ~passes)
        operand_bits, outputs = exact.operand_bits[:, lanes], out_bits[lanes]
        passes[lanes] = clause.outcome == "observed"
        if kernel.whole_float and clause.rules.zero_sign == "free":
            passes[lanes] |= is_zero(outputs) & is_zero(ref[lanes])
        for term in clause.either:
            other = evaluated(term, operand_bits)
            if signed and clause.rules.zero_sign == "required":
                passes[lanes] |= (outputs == other) | (is_nan(outputs) & is_nan(other))
            else:
                passes[lanes] |= canonical(outputs) == canonical(other)
        if clause.any_direction:
            passes[lanes] |= _is_either_half(kernel, operand_bits, outputs)
    return passes, found


def _is_either_half(kernel: Kernel, operand_bits: Bits, out_bits: Bits) -> Mask:
    halves = float16.unpacked(out_bits, kernel.arity)
    fits = np.ones(len(out_bits), bool)
    for operand, half in zip(operand_bits, halves, strict=True):
        inward, outward = float16.neighbours(operand)
        fits &= np.where(is_nan(operand), is_nan(half), (half == inward) | (half == outward))
    return fits
