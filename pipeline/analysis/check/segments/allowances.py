"""What `judging.allowed_outputs` gives, bounded over intervals of operands.

The functions here follow those of that module one for one. They speak only of lanes whose operands
and reference are finite.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from ....catalogue import CATALOGUE, Kernel
from ....floats import F32, Doubles, Mask
from ..judging.exact_value import UNCERTAINTY, at_least, at_most, value_at
from ..judging.prescribed import (
    CHANGED_BY_FLUSHING,
    PRESCRIBED_AT_ZEROS,
    ROUND_TO_MINUS_ZERO,
    has_list,
    prescribed_operands,
    prescribed_points,
)
from ..profiles.clauses import Clause, Rules
from ..profiles.formulas import Call, Formula, Term
from ..profiles.profile import Profile
from .identities import is_identity
from .intervals import Interval
from .kernel_ranges import DIVISIONS, RECIPROCALS, ROUNDINGS, Results, change, results


@dataclass(frozen=True)
class Reach:
    """How far a range extends below and above some value. Either distance may be negative."""

    below: Interval
    above: Interval

    def including(self, other: "Reach") -> "Reach":
        return Reach(self.below.larger(other.below), self.above.larger(other.above))


@dataclass(frozen=True)
class Allowance:
    """What one clause allows."""

    #: The value of each of the clause's limits, by its key.
    limits: dict[str, Interval]
    #: The range that the inherited expressions could give, from the exact value.
    inherited: Reach | None
    #: The radius of that range once it is made symmetric, if the clause asks for that.
    radius: Interval | None
    #: Where no lane is judged. Where only some may be, or nothing could be proven, `is_unknown`.
    is_unjudged: Mask
    is_unknown: Mask


@dataclass(frozen=True)
class _Range:
    """The range of an expression, in the lanes where every step is bounded."""

    #: The expression's value in exact arithmetic.
    ideal: Interval
    #: The range's distance from the ideal value, and its distance from zero.
    from_ideal: Reach
    from_zero: Reach
    #: Where every lane has an unbounded step. Where only some may have one, `is_unknown`.
    is_unbounded: Mask
    is_unknown: Mask
    #: Whether the range is always one float.
    is_point: bool = False

    @property
    def lowest(self) -> Interval:
        return -self.from_zero.below

    @property
    def highest(self) -> Interval:
        return self.from_zero.above


def possible_clauses(
    profile: Profile, kernel: Kernel, operands: Sequence[Interval]
) -> Iterator[tuple[Clause | None, Mask]]:
    """Each clause that may take some lanes, and where. None stands for lanes that are unjudged."""
    remaining, unjudged = np.ones(len(operands[0]), bool), np.zeros(len(operands[0]), bool)
    for clause in profile.clauses.get(kernel.name, ()):
        may_fit, must_fit = remaining, remaining
        if clause.where:
            test = bounds_on(clause.where, operands)
            may_fit, must_fit = remaining & ~test.is_zero, ~test.holds(0)
        remaining = remaining & ~must_fit
        if clause.rules.outcome == "unjudged":
            unjudged |= may_fit
        elif may_fit.any():
            yield clause, may_fit
    if (unjudged | remaining).any():
        yield None, unjudged | remaining


def allowance(
    profile: Profile, kernel: Kernel, clause: Clause, operands: Sequence[Interval], exact: Results
) -> Allowance:
    unjudged, unknown = np.zeros((2, len(exact.value)), bool)
    limits = {}
    for kind, formula in clause.limits.items():
        limit = limits[kind] = bounds_on(formula, operands)
        unjudged |= (limit.high < 0) | (limit.low == np.inf)
        unknown |= (limit.low < 0) | (limit.high == np.inf)
    reaches = []
    for term in clause.inherited:
        equals_kernel = is_identity(kernel, term)
        found = _range(profile, term, operands, exact.if_defined if equals_kernel else None)
        reach = _moved(found.from_zero, -exact.value)
        reaches.append(_both(reach, found.from_ideal) if equals_kernel else reach)
        unjudged |= found.is_unbounded
        unknown |= found.is_unknown
    inherited, radius = reduce(Reach.including, reaches) if reaches else None, None
    if inherited and clause.rules.inheritance == "symmetric":
        # The host measures this radius from its estimate of the exact value, and then applies it to
        # the same estimate.
        radius = inherited.below.larger(inherited.above).padded(2 * uncertainty(exact.value))
    # A prescribed result is judged even where nothing else is promised.
    may_be_fixed = may_be_prescribed(kernel, clause.rules, operands, exact)
    unknown |= unjudged & may_be_fixed
    unjudged &= ~may_be_fixed
    return Allowance(limits, inherited, radius, unjudged, unknown & ~unjudged)


def reach_of(kernel: Kernel, clause: Clause, found: Allowance, value: Interval) -> Reach:
    """The allowed range from the exact value, if it has no infinity and is not prescribed."""
    gap = value.gap
    nearest = Interval(-gap.high / 2, gap.high / 2)
    reach = Reach(nearest, nearest)
    radii = [] if found.radius is None else [found.radius]
    for kind, limit in found.limits.items():
        if kind == "steps":
            steps = Interval(np.floor(limit.low), np.floor(limit.high))
            # Within 2^21 steps, the gap changes at most once.
            near = value.padded(4 * gap.high * (steps.high + 1)).gap
            distance = (steps * near + nearest).unknown_where(steps.high > 2.0**21)
            reach = reach.including(Reach(distance, distance))
        else:
            scale = gap if kind == "ulp" else value.size if kind == "relative" else 1.0
            radii.append((limit * scale).widened(2.0**-40).padded(uncertainty(value)))
    if radii:
        radius = reduce(Interval.larger, radii)
        # The end of the range is the last float within the radius, which is up to a gap short.
        below, above = (value - radius).gap.high, (value + radius).gap.high
        ends = [Interval(radius.low - short, radius.high).widened() for short in (below, above)]
        reach = reach.including(Reach(*ends))
    if found.inherited:
        reach = reach.including(found.inherited)
    if not (clause.limits or clause.inherited) and clause.rules.rounding != "nearest":
        slack = uncertainty(value) if kernel.is_estimated else np.zeros(len(value))
        neighbour = Interval(-slack, gap.high)
        if clause.rules.rounding == "either neighbour":
            return reach.including(Reach(neighbour, neighbour))
        either = Interval(nearest.low, gap.high)
        below_if_positive = either.replaced(value.low > 0, neighbour)
        above_if_negative = either.replaced(value.high < 0, neighbour)
        below_side = below_if_positive.replaced(value.high < 0, nearest)
        reach = reach.including(
            Reach(below_side, above_if_negative.replaced(value.low > 0, nearest))
        )
    return reach


def may_overflow(value: Interval, reach: Reach) -> Mask:
    """Whether an allowed range may go past FLT_MAX, under any rule for overflow."""
    # The end of a range may be up to a gap short of the radius, which is what counts here.
    furthest = np.maximum((value + reach.above).high, (-value + reach.below).high)
    return furthest >= F32.largest - 2 * F32.gap(np.array(F32.largest))


def may_be_prescribed(
    kernel: Kernel, rules: Rules, operands: Sequence[Interval], exact: Results
) -> Mask:
    if not has_list(kernel, rules):
        return np.zeros(len(exact.value), bool)
    listed: Mask = np.logical_or.reduce([operand.holds(0) for operand in operands])
    if prescribed_points(kernel, rules):
        listed |= exact.value.holds(0) | (kernel.name not in PRESCRIBED_AT_ZEROS)
    for point in prescribed_operands(kernel, rules):
        listed |= operands[0].holds(point)
    return listed


def bounds_on(formula: Formula, operands: Sequence[Interval]) -> Interval:
    ends = formula.span([(operand.low, operand.high) for operand in operands])
    return Interval.spanning(*(np.broadcast_to(end, len(operands[0])) for end in ends))


def uncertainty(value: Interval) -> Doubles:
    """How far the host's `Exact.value` may be from the exact value."""
    return 2 * UNCERTAINTY * value.gap.high


def _moved(reach: Reach, amount: Interval) -> Reach:
    """The reach of a range after the whole range has moved up by an amount."""
    return Reach(reach.below - amount, reach.above + amount)


def _both(first: Reach, second: Reach) -> Reach:
    return Reach(first.below & second.below, first.above & second.above)


def _range(
    profile: Profile, term: Term, operands: Sequence[Interval], known: Interval | None
) -> _Range:
    """The range of an expression. `known` bounds its ideal value, if an identity gives that."""
    count = len(operands[0])
    zero, never = Interval.point(np.zeros(count)), np.zeros(count, bool)
    if isinstance(term, int):
        operand = operands[term]
        return _Range(operand, Reach(zero, zero), Reach(-operand, operand), never, never, True)
    if isinstance(term, Call):
        hints = _known_of_arguments(term, known)
        given = [
            _range(profile, a, operands, k) for a, k in zip(term.arguments, hints, strict=True)
        ]
        return _range_of_step(profile, term, given, known)
    constant = np.full(count, term)
    below, above = (
        Interval.point(value_at(F32, end(F32, constant))) for end in (at_most, at_least)
    )
    is_unknown = never | (not abs(term) <= F32.largest)
    if is_point := bool((below.low == above.low).all()):
        return _Range(below, Reach(zero, zero), Reach(-below, above), never, is_unknown, is_point)
    ideal = Interval.point(constant).widened()  # It stands for a real number, such as pi.
    return _Range(
        ideal, Reach(ideal - below, above - ideal), Reach(-below, above), never, is_unknown
    )


def _known_of_arguments(step: Call, known: Interval | None) -> list[Interval | None]:
    """Bounds on a step's ideal arguments, given bounds on its ideal result.

    These matter where an argument cancels, as x + sqrt(x*x + 1) does for negative x.
    """
    first = step.arguments[0]
    if known is not None and step.kernel.name == "ln":
        return [results(CATALOGUE["exp"], [known]).value]
    if known is not None and step.kernel.name == "mul" and isinstance(first, float):
        return [None, known / Interval.point(np.full(len(known), first)).widened()]
    return [None] * len(step.arguments)


def _range_of_step(
    profile: Profile, step: Call, given: list[_Range], known: Interval | None
) -> _Range:
    kernel, count = step.kernel, len(given[0].ideal)
    ideals = [argument.ideal for argument in given]
    is_undefined = ~np.isfinite(reduce(np.maximum, [each.size.high for each in ideals]))
    ideal = results(kernel, ideals).if_defined.unknown_where(is_undefined)
    ideal = ideal if known is None else ideal & known

    owners, must_occur, corners, errors = _corners(profile, kernel, given)
    exact = results(kernel, corners)
    reach, its_unbounded, its_unknown = _hull(profile, step, corners, exact)
    shift = change(kernel, [each[owners] for each in ideals], errors, ideal[owners])
    shift = shift.unknown_where(is_undefined[owners]) & (exact.value - ideal[owners])

    def furthest(distances: Interval) -> Interval:
        """The range of a step is the hull of its ranges at the corners that occur."""
        low, high = np.full((2, count), -np.inf)
        np.maximum.at(low, owners[must_occur], distances.low[must_occur])
        np.maximum.at(high, owners, distances.high)
        return Interval(low, high).unknown_where(unknown | unbounded)

    unbounded = np.logical_or.reduce([argument.is_unbounded for argument in given])
    unknown = np.logical_or.reduce([argument.is_unknown for argument in given])
    unbounded[owners[its_unbounded & must_occur]] = True
    unknown[owners[its_unbounded | its_unknown]] = True
    if kernel.name in (*DIVISIONS, *RECIPROCALS):
        unbounded |= (given[-1].lowest.high <= 0) & (given[-1].highest.low >= 0)
        unknown |= (given[-1].lowest.low <= 0) & (given[-1].highest.high >= 0)
    from_ideal, from_zero = (
        Reach(furthest(each.below), furthest(each.above))
        for each in (_moved(reach, shift), _moved(reach, exact.value))
    )
    from_zero = _both(from_zero, _moved(from_ideal, ideal))
    from_zero = Reach(_on_floats(from_zero.below), _on_floats(from_zero.above))
    return _Range(ideal, from_ideal, from_zero, unbounded, unknown & ~unbounded)


def _on_floats(bounds: Interval) -> Interval:
    """Tighter bounds on a number that is a finite float32."""
    floats = Interval(
        value_at(F32, at_least(F32, bounds.low)), value_at(F32, at_most(F32, bounds.high))
    )
    return floats.replaced(bounds.size.high > F32.largest, bounds)


def _corners(
    profile: Profile, kernel: Kernel, given: list[_Range]
) -> tuple[NDArray[np.intp], Mask, list[Interval], list[Interval]]:
    """Each way to take every argument at an end of its range, or as a zero if it is flushed.

    Returns each corner's segment, whether every lane of the segment has that corner, its operands,
    and their differences from the ideal arguments.
    """
    flushing = [
        clause.rules.flushing == "allowed" for clause in profile.clauses.get(kernel.name, ())
    ]
    is_exempt = kernel.name in (*ROUND_TO_MINUS_ZERO, *CHANGED_BY_FLUSHING) and any(
        (clause.rules.prescribed, clause.rules.specials) == ("OpenCL", "required")
        for clause in profile.clauses.get(kernel.name, ())
    )
    always = np.ones(len(given[0].ideal), bool)
    choices = []
    for argument in given:
        ends = [(always, always, argument.lowest, -argument.from_ideal.below)]
        if not argument.is_point:
            ends.append((always, always, argument.highest, argument.from_ideal.above))
        if any(flushing):
            sizes = argument.lowest.size, argument.highest.size
            may = np.logical_or(*((s.low < F32.smallest_normal) & (s.high > 0) for s in sizes))
            must = np.logical_or(*((s.high < F32.smallest_normal) & (s.low > 0) for s in sizes))
            must &= all(flushing) and not is_exempt
            ends.append((may, must, Interval.point(np.zeros(len(may))), -argument.ideal))
        choices.append(ends)
    owners, must_occur = [], []
    operands, errors = ([list[Interval]() for _ in given] for _ in range(2))
    for corner in itertools.product(*choices):
        chosen = np.flatnonzero(np.logical_and.reduce([may for may, *_ in corner]))
        owners.append(chosen)
        must_occur.append(np.logical_and.reduce([must[chosen] for _, must, *_ in corner]))
        for position, (*_, operand, error) in enumerate(corner):
            operands[position].append(operand[chosen])
            errors[position].append(error[chosen])
    joined = [[Interval.joined(parts) for parts in each] for each in (operands, errors)]
    return np.concatenate(owners), np.concatenate(must_occur), joined[0], joined[1]


def _hull(
    profile: Profile, step: Call, operands: list[Interval], exact: Results
) -> tuple[Reach, Mask, Mask]:
    """A step's reach from its exact result, where it must be unbounded, and where it may be."""
    kernel, count = step.kernel, len(exact.value)
    ends = np.full((2, 2, count), [[np.inf], [-np.inf]])
    is_finite = np.logical_and.reduce([each.size.high <= F32.largest for each in operands])
    unbounded, unknown = is_finite.copy(), ~is_finite | exact.may_be_nan
    for clause, where in possible_clauses(profile, kernel, operands):
        if clause is None:
            unknown |= where
            continue
        chosen = np.flatnonzero(where)
        its_operands = [operand[chosen] for operand in operands]
        its = exact[chosen]
        found = allowance(profile, kernel, clause, its_operands, its)
        reach = _of_one_step(step, clause, found, its_operands, its)
        is_unjudged = found.is_unjudged & ~its.may_be_infinite
        if clause.rules.specials == "undefined":
            is_unjudged = found.is_unjudged | ~its.may_be_finite
        unbounded[chosen] &= is_unjudged
        unknown[chosen] |= is_unjudged | found.is_unknown | may_overflow(its.value, reach)
        for side, distance in zip(ends, (reach.below, reach.above), strict=True):
            side[0, chosen] = np.minimum(side[0, chosen], distance.low)
            side[1, chosen] = np.maximum(side[1, chosen], distance.high)
    unbounded |= is_finite & exact.must_be_nan
    unknown |= kernel.operands != "float" or kernel.name == "unpackhalf" or bool(kernel.defined)
    unbounded &= kernel.operands == "float"
    below, above = (Interval(*side).unknown_where(unknown | unbounded) for side in ends)
    return Reach(below, above), unbounded, unknown


def _of_one_step(
    step: Call, clause: Clause, found: Allowance, operands: list[Interval], exact: Results
) -> Reach:
    """`reach_of`, with what exact products, prescribed results and flushing do to the range."""
    value = exact.value
    reach = reach_of(step.kernel, clause, found, value)
    sides = [reach.below, reach.above]
    if _is_exact(step) and not (clause.limits or clause.inherited):
        is_normal = (value.size.low >= F32.smallest_normal) | (step.kernel.name in ROUNDINGS)
        sides = [side.replaced(is_normal, 0.0) for side in sides]
    # A prescribed result is the exact value and nothing else. The host compares in float64, so it
    # also takes a result that is within its uncertainty of a float as exact.
    may_be_fixed = may_be_prescribed(step.kernel, clause.rules, operands, exact)
    fixed = Interval.point(np.zeros(len(value))).padded(uncertainty(value))
    sides = [side.replaced(may_be_fixed, side | fixed) for side in sides]
    if clause.rules.flushing == "allowed":
        # A range that reaches the subnormals is extended to zero.
        for position, inward in enumerate((value, -value)):
            side = sides[position]
            nearest_end = np.minimum((inward - side).low, inward.low)
            may_extend = (inward.high > 0) & (nearest_end < F32.smallest_normal)
            extended = Interval(side.low, side.high + 2 * F32.smallest_normal).widened()
            sides[position] = side.replaced(may_extend, extended)
    return Reach(*sides)


def _is_exact(step: Call) -> bool:
    """Whether a normal result is never rounded, as in a multiplication by a power of two."""
    factors = [abs(each) for each in step.arguments if isinstance(each, float)]
    is_power = any(
        np.frexp(f)[0] == 0.5 and F32.smallest_normal <= f <= F32.largest for f in factors
    )
    return step.kernel.name in ROUNDINGS or (step.kernel.name == "mul" and is_power)
