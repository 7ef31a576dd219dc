"""What a profile allows for given operands, before any operand is flushed."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .... import oracle
from ....catalogue import Kernel
from ....floats import F16, Bits, FloatFormat, Mask
from ..profiles.clauses import Clause, shipped_name
from ..profiles.formulas import Call, Term
from ..profiles.profile import Profile
from . import bounds
from .exact_value import Exact, Steps, at_least, at_most, bits_at, value_at
from .prescribed import forbids_flushing, is_prescribed

_DIVISIONS = ("divf", "rcp", "divrelaxed", "rcprelaxed")


@dataclass(frozen=True)
class Allowed:
    #: The range, as steps. It is unused where the reference is a NaN: only a NaN passes there.
    low: Steps
    high: Steps
    #: Where nothing is promised.
    unjudged: Mask
    #: The number of the clause that judges each lane, or -1.
    clause: Steps
    #: Whether subnormal operands may be flushed.
    may_flush: Mask
    #: Whether the result may be flushed.
    may_be_zero: Mask
    #: Whether a zero output must have the reference's sign.
    signed: Mask
    #: Whether a zero operand may be treated as the zero of the other sign.
    may_flip: Mask


def allowed(profile: Profile, exact: Exact, out: Steps | None = None) -> Allowed:
    """`out` does not change what is allowed. It shows which ends must be worked out exactly."""
    count = len(exact.value)
    low, high = np.zeros((2, count), np.int64)
    flags = np.zeros((4, count), bool)
    result = Allowed(low, high, np.ones(count, bool), np.full(count, -1), *flags)
    remaining = exact.defined.copy()
    for number, clause in enumerate(profile.clauses.get(exact.kernel.name, ())):
        fits = remaining & (clause.where(exact.operands) != 0) if clause.where else remaining
        lanes = np.flatnonzero(fits)
        remaining = remaining & ~fits
        if len(lanes) and clause.rules.outcome != "unjudged":
            part = exact if len(lanes) == len(fits) else exact[lanes]
            found = _by_clause(profile, clause, part, None if out is None else out[lanes])
            for name, values in vars(found).items():
                vars(result)[name][lanes] = values
            result.clause[lanes] = number
    return result


def zeroings(
    dtype: FloatFormat, operand_bits: Bits, eligible: Mask
) -> Iterator[tuple[Steps, Bits]]:
    """Each way to replace some of the eligible operands by zeros of either sign.

    Yields the lanes in which that replacement is possible, and their operands after it.
    """
    some = np.flatnonzero(eligible.any(axis=0))
    if not len(some):
        return
    for zeros in itertools.product((None, 0, dtype.sign), repeat=len(operand_bits)):
        rows = [row for row, zero in enumerate(zeros) if zero is not None]
        lanes = some[eligible[:, some][rows].all(axis=0)]
        if rows and len(lanes):
            zeroed = operand_bits[:, lanes]
            zeroed[rows] = np.array([[zeros[row]] for row in rows])
            yield lanes, zeroed


def _by_clause(profile: Profile, clause: Clause, exact: Exact, out: Steps | None) -> Allowed:
    rules, kernel, dtype = clause.rules, exact.kernel, exact.kernel.dtype
    nearest = dtype.ordinal(exact.ref_bits)
    unjudged = np.zeros(len(nearest), bool)
    spans = [(nearest, nearest)]
    for kind, formula in clause.limits.items():
        limit = formula(exact.operands)
        # A limit that is not a number promises nothing, unless the result is prescribed anyway.
        is_usable = (limit >= 0) & (limit < np.inf)
        unjudged |= ~is_usable & np.isfinite(exact.operands).all(axis=0)
        spans.append(bounds.limited(kind, np.where(is_usable, limit, 0), exact, rules, out))
    for term in clause.inherited:
        low, high, unbounded = _interval(profile, term, exact.operand_bits)
        if rules.inheritance == "symmetric":
            radius = np.maximum(
                value_at(dtype, high) - exact.value, exact.value - value_at(dtype, low)
            )
            spans.append(bounds.around(exact, np.nan_to_num(radius), rules, None))
        spans.append((low, high))
        unjudged |= unbounded
    is_rounded = len(spans) == 1
    if is_rounded and kernel.is_float:
        spans.append(bounds.rounded(exact, rules.rounding, out))
    low, high = np.min([s[0] for s in spans], axis=0), np.max([s[1] for s in spans], axis=0)

    fixed = is_prescribed(exact, rules)
    low, high = np.where(fixed, nearest, low), np.where(fixed, nearest, high)
    if rules.overflow == "undefined" and kernel.is_float:
        unjudged |= ((high >= dtype.infinity) | (low <= -dtype.infinity)) & np.isfinite(exact.value)
        unjudged |= exact.overflows_to_nan & np.isfinite(exact.value)
    if rules.specials == "undefined":
        unjudged |= exact.is_special
    else:
        unjudged &= ~(fixed | dtype.is_nan(exact.ref_bits))
    flushing = ~forbids_flushing(exact, rules) & (rules.flushing == "allowed")
    is_tiny = (np.abs(exact.value) < dtype.smallest_normal) & (exact.value != 0)
    reaches_subnormals = (low < dtype.smallest_normal_bits) & (high > -dtype.smallest_normal_bits)
    is_tiny |= reaches_subnormals & ((low != 0) | (high != 0))
    may_be_zero = flushing & is_tiny & ~dtype.is_nan(exact.ref_bits) & kernel.is_float
    if shipped_name(kernel) == "unpackhalf" and rules.half_flushing == "allowed":
        may_be_zero |= (np.abs(exact.value) < F16.smallest_normal) & (exact.value != 0)
    signed = dtype.is_zero(exact.ref_bits) & (fixed | is_rounded) & (rules.zero_sign == "required")
    may_flush = flushing & (kernel.operands == "float")
    may_flip = np.full(len(low), rules.zero_sign == "free" and kernel.operands == "float")
    return Allowed(low, high, unjudged, nearest, may_flush, may_be_zero, signed, may_flip)


def _interval(profile: Profile, term: Term, operand_bits: Bits) -> tuple[Steps, Steps, Mask]:
    """The range of an expression if each step is as wrong as the profile allows.

    The mask marks where a step could give a NaN or leave its domain, so any result is possible.
    """
    dtype, count = profile.catalogue.dtype, operand_bits.shape[1]
    if isinstance(term, int):
        point = dtype.ordinal(operand_bits[term])
        return point, point, dtype.is_nan(operand_bits[term])
    if not isinstance(term, Call):
        constant = np.full(count, term)
        below, above = at_most(dtype, constant), at_least(dtype, constant)
        return below, below if (below == above).all() else above, np.zeros(count, bool)
    given = [_interval(profile, argument, operand_bits) for argument in term.arguments]
    # Over such a narrow range every step is monotonic, except at the poles handled below.
    ends = [(low,) if low is high else (low, high) for low, high, _ in given]
    corners = np.hstack([bits_at(dtype, np.stack(corner)) for corner in itertools.product(*ends)])
    low, high, unbounded = _hull(profile, term.kernel, corners)
    unbounded = np.vstack([unbounded.reshape(-1, count), *(mask for *_, mask in given)]).max(axis=0)
    if term.kernel.name in _DIVISIONS:
        unbounded |= (given[-1][0] <= 0) & (given[-1][1] >= 0)
    return low.reshape(-1, count).min(axis=0), high.reshape(-1, count).max(axis=0), unbounded


def _hull(profile: Profile, kernel: Kernel, operand_bits: Bits) -> tuple[Steps, Steps, Mask]:
    """One range that holds all of a step's legal outcomes, flushed or not."""
    dtype = kernel.dtype

    def one(bits: Bits) -> tuple[Steps, Steps, Mask, Mask]:
        exact = Exact.of(kernel, bits)
        found = allowed(profile, exact)
        low = np.where(found.may_be_zero, np.minimum(found.low, 0), found.low)
        high = np.where(found.may_be_zero, np.maximum(found.high, 0), found.high)
        may_be_nan = dtype.is_nan(exact.ref_bits) | exact.overflows_to_nan
        return low, high, found.unjudged | may_be_nan, found.may_flush

    low, high, unbounded, may_flush = one(operand_bits)
    for lanes, zeroed in zeroings(
        dtype, operand_bits, dtype.is_subnormal(operand_bits) & may_flush
    ):
        its_low, its_high, its_unbounded, _ = one(zeroed)
        low[lanes], high[lanes] = np.minimum(low[lanes], its_low), np.maximum(high[lanes], its_high)
        unbounded[lanes] |= its_unbounded
    return low, high, unbounded


def evaluated(dtype: FloatFormat, term: Term, operand_bits: Bits) -> Bits:
    """An expression's result when every step is correctly rounded."""
    if isinstance(term, int):
        return np.array(operand_bits[term])
    if not isinstance(term, Call):
        return dtype.cast(np.full(operand_bits.shape[1], term))
    given = np.stack([evaluated(dtype, argument, operand_bits) for argument in term.arguments])
    return oracle.reference(term.kernel, given).bits
