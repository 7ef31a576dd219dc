"""Comparing each lane's output with what a profile allows."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ....floats import Bits, Doubles, Mask, distance
from ....floats.mode import default_mode
from ....oracle import Sample
from ...error_limit import ErrorLimit
from ..profiles.profile import Profile
from . import conversions, limit_ranges
from .allowed_outputs import Allowed, allowed, evaluated, zeroings
from .exact_value import Exact, bits_at


@dataclass(frozen=True)
class Judged:
    sample: Sample
    #: The `error` of `stats`: NaN between a NaN and a number. It is 0 for an integer kernel.
    error: Doubles
    #: At most one of these holds for a lane. With neither, it passes.
    violates: Mask
    unjudged: Mask
    #: Whether the lane passes only because flushing is allowed.
    flushed: Mask
    #: The range that is allowed with no flushing.
    low_bits: Bits
    high_bits: Bits

    def spread_over(self, sample: Sample, places: NDArray[np.intp]) -> "Judged":
        """The verdicts of a sample whose lanes are equal to the lanes at these places here."""
        arrays = {
            name: array.take(places) for name, array in vars(self).items() if name != "sample"
        }
        return Judged(sample, **arrays)


@dataclass(frozen=True)
class _Comparison:
    """Outputs compared with what is allowed for their operands, with no operand flushed."""

    allowed: Allowed
    passes: Mask
    #: Whether the lane passes if the result may be flushed as well.
    passes_flushed: Mask
    low_bits: Bits
    high_bits: Bits


def judge(profile: Profile, sample: Sample) -> Judged:
    kernel, operand_bits, out_bits = sample.kernel, sample.operand_bits, sample.out_bits
    profile.require_loaded_for(kernel)
    if profile.limit and kernel.is_float:
        return _by_limit(profile.limit, sample)
    with default_mode():
        exact = Exact.of(kernel, operand_bits, sample.right)
        first = _compare(profile, exact, out_bits, signed=True)
        found, plain, passes = first.allowed, first.passes, first.passes_flushed
        unjudged = found.unjudged
        flushable = kernel.subnormal_operands(operand_bits) & found.may_flush & ~passes
        flippable = kernel.operand_dtype.is_zero(operand_bits) & found.may_flip & ~passes
        flippable[kernel.float_operands :] = False
        # A lane that passes only by changing the sign of a zero operand is not counted as flushed.
        plain |= flippable.any(axis=0) & ~flushable.any(axis=0)
        for lanes, zeroed in zeroings(kernel.operand_dtype, operand_bits, flushable | flippable):
            after = _compare(profile, Exact.of(kernel, zeroed), out_bits[lanes], signed=False)
            passes[lanes] |= after.passes_flushed & ~after.allowed.unjudged
            # If nothing is promised for the flushed operands, any output could be legal.
            unjudged[lanes] |= after.allowed.unjudged & ~passes[lanes]
        unjudged |= _has_optional_nan(profile, exact, found, ~passes)
    ref = sample.right.bits
    violates, flushed = ~passes & ~unjudged, passes & ~plain & ~unjudged
    error = (
        distance.error(kernel.dtype, out_bits, ref, exact.residual)
        if kernel.is_float
        else np.zeros(len(ref))
    )
    return Judged(sample, error, violates, unjudged, flushed, first.low_bits, first.high_bits)


def _by_limit(limit: ErrorLimit, sample: Sample) -> Judged:
    right, is_judged = sample.right, limit_ranges.is_judged(limit, sample)
    with default_mode():
        error = distance.error(sample.kernel.dtype, sample.out_bits, right.bits, right.residual)
        violates = is_judged & ~limit_ranges.is_within(limit, sample, error)
        ends = limit_ranges.allowed_ends(limit, sample)
    return Judged(sample, error, violates, ~is_judged, np.zeros_like(violates), *ends)


def unjudged_if_right(profile: Profile, sample: Sample) -> Mask:
    """The lanes that would be unjudged if every output were the reference."""
    kernel, right = sample.kernel, sample.right
    if profile.limit:
        return ~limit_ranges.is_judged(profile.limit, sample)
    clauses = profile.clauses.get(kernel.name, ())
    doubtful = np.ones(len(sample), bool)
    if clauses and clauses[0].judges_all_finite_lanes:
        doubtful = ~right.defined | (right.bits & kernel.dtype.magnitude_mask >= kernel.dtype.top)
        doubtful |= ~kernel.operand_dtype.is_finite(sample.operand_bits).all(axis=0)
    unjudged = np.zeros(len(sample), bool)
    if doubtful.any():
        unjudged[doubtful] = judge(profile, replace(sample, out_bits=right.bits)[doubtful]).unjudged
    return unjudged


def compared_at_point(
    profile: Profile, exact: Exact, out_bits: Bits, *, after_flush: bool
) -> tuple[Mask, Mask, Mask]:
    """Which lanes pass, which pass if the result may be flushed, and which have no bound.

    No operand is flushed here. If `after_flush`, the operands are zeros in place of subnormals.
    """
    found = _compare(profile, exact, out_bits, signed=not after_flush)
    return found.passes, found.passes_flushed, found.allowed.unjudged


def _compare(profile: Profile, exact: Exact, out_bits: Bits, signed: bool) -> _Comparison:
    """`signed` is false after an operand was flushed, since the sign of a zero is then free."""
    kernel, dtype, ref = exact.kernel, exact.kernel.dtype, exact.ref_bits
    out = dtype.ordinal(out_bits)
    found = allowed(profile, exact, out)
    passes = out_bits == ref
    if kernel.is_float:
        in_range = (found.low <= out) & (out <= found.high) & ~dtype.is_nan(out_bits)
        wrong_zero = found.signed & signed & dtype.is_zero(out_bits) & ~passes
        passes = np.where(dtype.is_nan(ref), dtype.is_nan(out_bits), in_range & ~wrong_zero)
        passes |= exact.overflows_to_nan & dtype.is_nan(out_bits)
    is_flushed = found.may_be_zero & dtype.is_zero(out_bits)
    is_single = dtype.is_nan(ref) | (found.low == found.high) | (not kernel.is_float)
    low_bits, high_bits = (
        np.where(is_single, ref, bits_at(dtype, e)) for e in (found.low, found.high)
    )

    for number, clause in enumerate(profile.clauses.get(kernel.name, ())):
        lanes = np.flatnonzero((found.clause == number) & (~passes | clause.may_reject_reference))
        operand_bits, outputs = exact.operand_bits[:, lanes], out_bits[lanes]
        passes[lanes] = clause.rules.outcome == "observed"
        if choices := conversions.choices(clause, kernel, operand_bits):
            passes[lanes] |= choices.allow(outputs, flushed=False)
            is_flushed[lanes] |= choices.allow(outputs, flushed=True)
            if not clause.limits and not clause.inherited:
                low_bits[lanes], high_bits[lanes] = choices.ends
        elif kernel.whole_float and clause.rules.zero_sign == "free":
            passes[lanes] |= dtype.is_zero(outputs) & dtype.is_zero(ref[lanes])
        for term in clause.either:
            other = evaluated(dtype, term, operand_bits)
            if signed and clause.rules.zero_sign == "required":
                passes[lanes] |= (outputs == other) | (dtype.is_nan(outputs) & dtype.is_nan(other))
            else:
                passes[lanes] |= dtype.canonical(outputs) == dtype.canonical(other)
    return _Comparison(found, passes, passes | is_flushed, low_bits, high_bits)


def _has_optional_nan(profile: Profile, exact: Exact, found: Allowed, among: Mask) -> Mask:
    """Which lanes of `among` have a signalling NaN operand that the device need not support.

    Such a lane passes if it has the result of a quiet NaN, and is otherwise unjudged.
    """
    clauses = profile.clauses.get(exact.kernel.name, ())
    numbers = [n for n, clause in enumerate(clauses) if clause.rules.signalling_nans == "optional"]
    if not numbers or exact.kernel.operands != "float" or not among.any():
        return np.zeros_like(among)
    dtype, bits = exact.kernel.operand_dtype, exact.operand_bits[: exact.kernel.float_operands]
    is_signalling = dtype.is_nan(bits) & (bits & dtype.quiet_nan != dtype.quiet_nan)
    optional: Mask = among & is_signalling.any(axis=0) & np.isin(found.clause, numbers)
    return optional
