"""The inner and outer limits of segments whose operands are all finite, and are not zero."""

from functools import reduce

import numpy as np

from ....backends.verdict_protocol import (
    DISTANCES,
    KINDS,
    LAST_PLACE,
    SEGMENT,
    Allows,
    Records,
    Status,
    allowing_nothing,
    allows_all,
    place_of,
)
from ....catalogue import Kernel
from ....floats import F16, F32, Bits, Doubles, Mask
from ....floats.rounding import RESIDUAL_UNITS
from ..judging.exact_value import at_least
from ..judging.prescribed import (
    CHANGED_BY_FLUSHING,
    PRESCRIBED_AT_ZEROS,
    ROUND_TO_MINUS_ZERO,
    prescribed_operands,
    prescribed_points,
)
from ..profiles.clauses import Clause, Rules, shipped_name
from ..profiles.formulas import Call, Term
from ..profiles.profile import Profile
from .allowances import Allowance, allowance, may_overflow, possible_clauses, reach_of, uncertainty
from .intervals import Interval
from .kernel_ranges import ROUNDINGS, ROUNDS_TO_INFINITY, SIDES_OF_OPERAND, Results, results
from .points import result_bits

#: A distance under the first of these matters to no float32, and the second one allows every float.
_LEAST_DISTANCE, MOST_DISTANCE = 2.0**-300, 2.0**300
MOST_STEPS = 2 * F32.infinity
GAP_AT_OVERFLOW = F32.overflow - F32.largest
#: Below this size, the host's float64 value of a result that overflows in float32 is finite.
_FINITE_IN_FLOAT64 = 2.0**1023.999999


def limits_on(profile: Profile, kernel: Kernel, first_bits: Bits, last_bits: Bits) -> Records:
    """A record for each segment. Both ends are included, and must lie in one binade."""
    operand = operands_between(kernel, first_bits, last_bits)
    exact = results(kernel, [operand])
    records, is_taken = np.zeros(len(operand), SEGMENT), np.zeros(len(operand), bool)
    for clause, where in possible_clauses(profile, kernel, [operand]):
        chosen = np.flatnonzero(where)
        its = _of_clause(profile, kernel, clause, operand[chosen], exact[chosen])
        if (again := np.flatnonzero(is_taken[chosen])).size:
            its[again] = _merged(its[again], records[chosen[again]])
        records[chosen], is_taken[chosen] = its, True
    records["start"] = first_bits
    if shipped_name(kernel) in SIDES_OF_OPERAND:
        sides = np.where(operand.low < 0, *SIDES_OF_OPERAND[kernel.name])
        records["side"] = sides * (operand.size.high < 1)
    records["sure_error"] = sure_error(records["inner"], exact.value)
    records["is_simple"] = _is_simple(records["inner"], records["outer"]) & kernel.is_float
    _sum_up_statuses(records, kernel, exact)
    return records


def allowed_gaps(inner: Records, value: Interval) -> Doubles:
    """An error that the distances from the exact value allow in every lane of each segment."""
    is_normal = value.size.low > 2 * F32.smallest_normal
    relative = inner["relative"] * is_normal / F32.epsilon * (1 - 2.0**-20)
    absolute = np.minimum(inner["below"], inner["above"]) / value.gap.high
    gaps: Doubles = np.max([inner["gaps"], relative, absolute], axis=0)
    return gaps


def operands_between(kernel: Kernel, first_bits: Bits, last_bits: Bits) -> Interval:
    ends = np.array([first_bits, last_bits])
    is_float = kernel.operands == "float"
    return Interval.spanning(*(kernel.operand_dtype.values(ends) if is_float else ends * 1.0))


def sure_error(inner: Records, value: Interval) -> Doubles:
    """The inner limits as one error, in residual units. No use is made of more than four gaps."""
    neighbours = np.uint32(Allows.NEIGHBOUR_BELOW | Allows.NEIGHBOUR_ABOVE)
    has_neighbours = inner["allows"] & neighbours == neighbours
    gaps = np.max([allowed_gaps(inner, value), inner["steps"] + 0.5, has_neighbours], axis=0)
    gaps *= inner["allows"] & np.uint32(Allows.REFERENCE) != 0
    units: Doubles = np.floor(np.where(allows_all(inner), 4, np.minimum(gaps, 4)) * RESIDUAL_UNITS)
    return units


def _is_simple(inner: Records, outer: Records) -> Mask:
    others = Allows.ANY_NAN | Allows.OPERAND | Allows.WHOLE_NEIGHBOUR | Allows.HALF_INWARD
    others |= Allows.FLUSHED_HALF | Allows.FLUSHED_ZERO | Allows.FLUSHED_OPERAND | Allows.EXCUSE
    is_simple: Mask = (outer["allows"] & np.uint32(others) == 0) & (outer["relative"] == 0)
    is_simple &= outer["first_place"] > outer["last_place"]
    is_simple &= inner["allows"] & np.uint32(Allows.REFERENCE) != 0
    return is_simple


def _sum_up_statuses(records: Records, kernel: Kernel, exact: Results) -> None:
    """Set `status`, and give a kind of lane that cannot occur the status of one that can."""
    always = np.ones(len(records), bool)
    occurs = [always, ~always, ~always]
    if kernel.is_float:
        has_any_special = exact.may_be_nan & ~exact.must_be_nan
        occurs = [exact.may_be_finite, exact.may_be_infinite | has_any_special, exact.may_be_nan]
    statuses = [records[kind] for kind in KINDS]
    some = np.select(occurs, statuses, Status.UNDECIDED)
    for kind, may_occur in zip(KINDS, occurs, strict=True):
        records[kind] = np.where(may_occur, records[kind], some)
    agree = np.logical_and.reduce([records[kind] == some for kind in KINDS])
    records["status"] = np.where(agree, some, Status.UNDECIDED)


def _merged(first: Records, second: Records) -> Records:
    """What holds for a segment in which each lane is taken by one of two clauses."""
    merged = first.copy()
    for kind in KINDS:
        merged[kind] = np.where(first[kind] == second[kind], first[kind], Status.UNDECIDED)
    for name, wider, narrower, flags in (
        ("inner", np.minimum, np.maximum, np.bitwise_and),
        ("outer", np.maximum, np.minimum, np.bitwise_or),
    ):
        ways = dict.fromkeys((*DISTANCES, "last_place"), wider)
        for field, combine in {**ways, "first_place": narrower, "allows": flags}.items():
            merged[name][field] = combine(first[name][field], second[name][field])
    return merged


def _of_clause(
    profile: Profile, kernel: Kernel, clause: Clause | None, operand: Interval, exact: Results
) -> Records:
    records = np.zeros(len(operand), SEGMENT)
    records["inner"] = records["outer"] = allowing_nothing(len(operand))
    if clause is None:
        for kind in KINDS:
            records[kind] = Status.UNJUDGED
        return records
    found = allowance(profile, kernel, clause, [operand], exact)
    _set_statuses(records, kernel, clause, found, exact)
    for point in prescribed_operands(kernel, clause.rules):
        records["if_finite"][operand.holds(point)] = Status.UNDECIDED
    inner, outer = records["inner"], records["outer"]
    inner["allows"] = outer["allows"] = _flags(kernel, clause, operand)
    if kernel.is_float and not clause.may_reject_reference:
        _set_distances(inner, outer, found, exact.value)
        if clause.rules.specials == "required":
            _set_steps_from_infinity(inner, outer, clause, found, exact)
        if clause.rules.overflow != "2^128" and _has_radius(clause):
            outer["allows"] |= np.uint32(Allows.EARLY_OVERFLOW)
    for term in clause.either:
        _allow_either(inner, outer, kernel, clause.rules, term, operand)
    if clause.rules.result is not None:
        places = place_of(result_bits(kernel, clause.rules.result))
        for limits in (inner, outer):
            limits["first_place"] = places.min(initial=LAST_PLACE)
            limits["last_place"] = places.max(initial=0)
    if clause.rules.outcome == "observed":
        for limits in (inner, outer):
            limits["first_place"], limits["last_place"] = 0, LAST_PLACE
    return records


def _set_statuses(
    records: Records, kernel: Kernel, clause: Clause, found: Allowance, exact: Results
) -> None:
    rules, is_unknown = clause.rules, found.is_unknown
    if prescribed_points(kernel, rules) and kernel.name not in PRESCRIBED_AT_ZEROS:
        is_unknown = np.ones_like(is_unknown)
    has_choices = clause.may_reject_reference or rules.half_rounding != "nearest"
    is_unknown = is_unknown | (has_choices and bool(clause.limits or clause.inherited))
    tests, statuses = [found.is_unjudged, is_unknown], [Status.UNJUDGED, Status.UNDECIDED]
    records["if_finite"] = records["if_infinite"] = np.select(tests, statuses, Status.JUDGED)
    if rules.overflow == "undefined" and kernel.is_float:
        is_near = may_overflow(exact.value, reach_of(kernel, clause, found, exact.value))
        records["if_finite"][is_near & ~found.is_unjudged] = Status.UNDECIDED
    if rules.specials == "undefined":
        records["if_infinite"] = records["if_nan"] = Status.UNJUDGED
    elif clause.inherited or rules.overflow == "undefined":
        records["if_infinite"] = Status.UNDECIDED


def _has_radius(clause: Clause) -> bool:
    """Whether `bounds.around` gives part of the range, so that the rule for overflow applies."""
    is_symmetric = bool(clause.inherited) and clause.rules.inheritance == "symmetric"
    return is_symmetric or bool(clause.limits.keys() - {"steps"})


def _flags(kernel: Kernel, clause: Clause, operand: Interval) -> Bits:
    rules, name, is_rounded = (
        clause.rules,
        shipped_name(kernel),
        not (clause.limits or clause.inherited),
    )
    rounding = rules.rounding if is_rounded and kernel.is_float else "nearest"
    half_rounding = rules.half_rounding if name == "half" else "nearest"
    may_flush, flushes_halves = rules.flushing == "allowed", rules.half_flushing == "allowed"
    is_opencl = (rules.prescribed, rules.specials) == ("OpenCL", "required")
    is_subnormal = (operand.size.high < F32.smallest_normal) & (kernel.operands == "float")
    is_tiny_half = (operand.size.high < F16.smallest_normal) & (name == "half")
    conditions: dict[Allows, bool | Mask] = {
        Allows.REFERENCE: not clause.may_reject_reference,
        Allows.NEIGHBOUR_BELOW | Allows.NEIGHBOUR_ABOVE: rounding == "either neighbour",
        Allows.NEIGHBOUR_INWARD: rounding != "nearest",
        Allows.LIMITS_AT_ZEROS: not prescribed_points(kernel, rules),
        Allows.OTHER_ZERO: rules.zero_sign == "free" and (kernel.is_float or kernel.whole_float),
        Allows.OTHER_ZERO_UNLESS_PRESCRIBED: not is_rounded,
        Allows.HALF_INWARD: half_rounding != "nearest",
        Allows.HALF_OUTWARD: half_rounding == "either neighbour",
        Allows.FLUSHED_RESULT: may_flush and kernel.is_float,
        Allows.FLUSHED_HALF: flushes_halves and name == "unpackhalf",
        Allows.FLUSHED_ZERO: flushes_halves & is_tiny_half,
        Allows.FLUSHED_OPERAND: may_flush & is_subnormal,
        Allows.FLUSHING_AT_MINUS_ZERO: not (is_opencl and name in ROUND_TO_MINUS_ZERO),
        Allows.FLUSHING_AT_NAN: not (is_opencl and name in CHANGED_BY_FLUSHING),
    }
    flags = np.zeros(len(operand), np.uint32)
    for flag, holds in conditions.items():
        flags |= np.uint32(flag) * holds
    return flags


def _set_distances(inner: Records, outer: Records, found: Allowance, value: Interval) -> None:
    def widen(field: str, distance: Interval) -> None:
        if field == "steps":
            low, high = (np.clip(end, 0, MOST_STEPS) for end in (distance.low, distance.high))
        else:
            low = np.where(distance.low >= _LEAST_DISTANCE, distance.low.clip(max=MOST_DISTANCE), 0)
            high = np.clip(distance.high, _LEAST_DISTANCE, MOST_DISTANCE) * (distance.high > 0)
        inner[field], outer[field] = np.fmax(inner[field], low), np.fmax(outer[field], high)

    for kind, limit in found.limits.items():
        if kind == "abs_below":
            limit = Interval(np.nextafter(limit.low, 0), limit.high)
        fields = {"ulp": ["gaps"], "relative": ["relative"], "steps": ["steps"]}
        for field in fields.get(kind, ["below", "above"]):
            widen(field, limit.widened(2.0**-40) if kind == "relative" else limit)
    if found.radius:
        radius = found.radius.padded(uncertainty(value))
        widen("below", radius)
        widen("above", radius)
    if found.inherited:
        for field, end, distance, flag in (
            ("below", value - found.inherited.below, found.inherited.below, Allows.NEIGHBOUR_BELOW),
            ("above", value + found.inherited.above, found.inherited.above, Allows.NEIGHBOUR_ABOVE),
        ):
            # The range ends on a float, so an output that is less than a gap past it is within it.
            spare = end.gap.low * (1 - 2.0**-10)
            widen(field, Interval(distance.low + spare, distance.high).widened())
            inner["allows"] |= np.uint32(flag) * (distance.low >= 0)
            outer["allows"] |= np.uint32(flag) * (distance.low >= 0)


def _set_steps_from_infinity(
    inner: Records, outer: Records, clause: Clause, found: Allowance, exact: Results
) -> None:
    """For lanes whose reference is an infinity. The exact value may be finite, or infinite too."""
    size, rules = exact.value.size, clause.rules
    least = np.maximum(size.low, ROUNDS_TO_INFINITY)
    must_be_finite = (size.high < _FINITE_IN_FLOAT64) & ~exact.may_be_nan
    may_be_finite = least < np.inf
    sure, possible = np.zeros((2, len(size)))
    for kind, limit in found.limits.items():
        if kind == "steps":
            sure = np.maximum(sure, limit.low * (must_be_finite & (size.high < 2 * F32.overflow)))
            possible = np.fmax(possible, limit.high * (least < 2 * F32.overflow))
            continue
        lowest = least - limit.high * (GAP_AT_OVERFLOW if kind == "ulp" else 1.0)
        if kind == "relative":
            lowest = np.where(limit.high < 1, least * (1 - limit.high), -np.inf)
        lowest = lowest - GAP_AT_OVERFLOW - least * 2.0**-40
        possible = np.maximum(possible, (F32.infinity - at_least(F32, lowest)) * may_be_finite)
    if rules.overflow != "2^128" and _has_radius(clause):
        sure, possible = np.maximum(sure, 1), np.maximum(possible, 1)
    if not clause.limits and rules.rounding != "nearest":
        sure, possible = np.maximum(sure, must_be_finite), np.maximum(possible, may_be_finite)
    for limits, steps in ((inner, sure), (outer, possible)):
        limits["steps_from_infinity"] = np.clip(np.nan_to_num(steps), 0, MOST_STEPS)


def _allow_either(
    inner: Records, outer: Records, kernel: Kernel, rules: Rules, term: Term, operand: Interval
) -> None:
    if isinstance(term, int):
        for limits in (inner, outer):
            limits["allows"] |= np.uint32(Allows.OPERAND)
        return
    value = _rounded_value(term, operand)
    is_rounding = any(_is_call_on_operand(term, name) for name in ROUNDINGS)
    # A rounding keeps the sign of a zero result. Otherwise that sign is not known.
    has_signed_zero = is_rounding and rules.zero_sign == "required"
    zero = np.copysign(0.0, operand.low)
    first = _places(value.low, zero if has_signed_zero else -0.0)
    last = _places(value.high, zero if has_signed_zero else 0.0)
    is_constant = (first == last) | (value.is_zero & (rules.zero_sign == "free"))
    inner["first_place"][is_constant] = first[is_constant]
    inner["last_place"][is_constant] = last[is_constant]
    _widen_places(outer, first, last, is_constant)
    if is_rounding:
        outer["allows"] |= np.uint32(Allows.WHOLE_NEIGHBOUR) * ~is_constant
        return
    # A minimum or a maximum is one of its arguments, and the reference passes anyway, unless the
    # clause chooses another float16.
    if isinstance(term, Call) and term.kernel.name in ("fmin", "fmax"):
        own, other = term.arguments
        if _is_call_on_operand(own, shipped_name(kernel)) and kernel.name != "half":
            value = _rounded_value(other, operand)
    _widen_places(outer, _places(value.low, -0.0), _places(value.high, 0.0), ~is_constant)
    outer["allows"] |= np.uint32(Allows.ANY_NAN) * (np.isinf(value.low) & np.isinf(value.high))


def _is_call_on_operand(term: Term, name: str) -> bool:
    if not isinstance(term, Call) or term.kernel.name != name:
        return False
    return all(isinstance(argument, int) for argument in term.arguments)


def _widen_places(limits: Records, first: Bits, last: Bits, where: Mask) -> None:
    limits["first_place"][where] = np.minimum(limits["first_place"], first)[where]
    limits["last_place"][where] = np.maximum(limits["last_place"], last)[where]


def _rounded_value(term: Term, operand: Interval) -> Interval:
    """Bounds on `allowed_outputs.evaluated`. Nothing is known where it may be a NaN."""
    if isinstance(term, int):
        return operand
    if isinstance(term, Call):
        given = [_rounded_value(argument, operand) for argument in term.arguments]
        is_special = reduce(np.maximum, [each.size.high for each in given]) == np.inf
        is_special |= term.kernel.operands != "float"
        value = results(term.kernel, given).if_defined.unknown_where(is_special)
    else:
        value = Interval.spanning(np.full(len(operand), term))
    return Interval(F32.values(F32.cast(value.low)), F32.values(F32.cast(value.high)))


def _places(values: Doubles, zero: Doubles | float) -> Bits:
    return place_of(F32.cast(np.where(values == 0, zero, values)))
