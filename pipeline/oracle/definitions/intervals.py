"""Bounding a definition's results for many lanes at once, by interval arithmetic in float64.

Every interval is a single exact value, or is open at both ends. That is what shows that
1 / (1 + exp(-x)) is below 1, and above 0, however large x is.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import inf, nan

import numpy as np

from ...catalogue.defined import BUILT_IN, constant_value
from ...catalogue.expression import Expression, Step
from ...floats import Doubles, FloatFormat, Mask
from ..estimate import AUDITED_ERROR, estimator
from .lowering import lowered

#: Past these sizes, every format has overflowed or has rounded to zero.
HUGE, TINY = 2.0**200, 2.0**-200
#: The most that the two ends of a settled result may differ by, relatively.
WIDTH = 2.0**-43
_LARGEST, _LEAST = np.finfo(np.float64).max, 2.0**-1000
_LOW_BITS, _FRACTION = (1 << 27) - 1, (1 << 52) - 1


@dataclass(frozen=True)
class Bounds:
    """Both ends are NaN where the value is a NaN. From -inf to inf, it may be a NaN or anything."""

    low: Doubles
    high: Doubles

    @property
    def is_point(self) -> Mask:
        return np.equal(self.low, self.high)

    @property
    def is_unknown(self) -> Mask:
        unknown: Mask = (self.low == -inf) & (self.high == inf)
        return unknown

    @property
    def straddles_zero(self) -> Mask:
        return (self.low < 0) & (self.high > 0)

    @property
    def sizes(self) -> tuple[Doubles, Doubles]:
        """The least and the greatest magnitude, unless it straddles zero."""
        low, high = np.abs(self.low), np.abs(self.high)
        return np.minimum(low, high), np.maximum(low, high)

    @property
    def is_negative(self) -> Mask:
        """Whether the sign bit is set, unless it straddles zero."""
        return (self.low < 0) | (self.is_point & np.signbit(self.low))

    def where(self, chosen: Mask, low: Doubles | float, high: Doubles | float) -> "Bounds":
        if not chosen.any():
            return self
        return Bounds(np.where(chosen, low, self.low), np.where(chosen, high, self.high))

    def settled(self, dtype: FloatFormat) -> tuple[Doubles, Mask]:
        """A value that rounds as the whole interval does, and the lanes that have one."""
        least, most = self.sizes
        # Boundaries are the midpoints between floats, and the powers of two.
        half_gap = dtype.gap(np.minimum(least, HUGE)) / 2
        halves = np.floor(least / half_gap) + 1
        is_boundary = (halves % 2 == 1) | (halves % (1 << dtype.precision) == 0)
        is_clear = (most <= halves * half_gap) | ~is_boundary
        is_clear &= (most - least <= WIDTH * least) & (most > np.nextafter(least, inf))
        is_clear |= (least >= HUGE) | (most <= TINY)
        size = np.clip(least + (np.minimum(most, _LARGEST) - least) / 2, _LEAST, _LARGEST)
        is_exact = self.is_point | np.isnan(self.low)
        values = np.where(is_exact, self.low, np.where(self.low < 0, -size, size))
        # With no float64 inside an interval, take an end that has too many bits to be a boundary.
        lanes = np.flatnonzero(most == np.nextafter(least, inf))
        inside = np.where(_is_short(least[lanes]), most[lanes], least[lanes])
        values[lanes], is_clear[lanes] = np.where(self.low[lanes] < 0, -inside, inside), True
        return values, is_exact | (is_clear & ~self.straddles_zero)


@dataclass(frozen=True)
class _Truth:
    must: Mask
    may: Mask


def at_points(expression: Expression, operands: Doubles) -> Bounds:
    return _bounds(expression, [Bounds(row, row) for row in operands])


def enclose(
    expression: Expression, operands: Sequence[tuple[Doubles, Doubles]]
) -> tuple[Doubles, Doubles]:
    """The lowest and highest results over closed intervals of operands, or NaNs if not known."""
    with np.errstate(all="ignore"):
        given = [_opened(low, high).where(low == high, low, high) for low, high in operands]
        found = _bounds(expression, [b.where(np.isnan(b.low + b.high), -inf, inf) for b in given])
    found = found.where(found.is_unknown, nan, nan)
    return found.low, found.high


def _bounds(expression: Expression, operands: list[Bounds]) -> Bounds:
    def apply(step: Step, arguments: list[Bounds | _Truth]) -> Bounds | _Truth:
        if (constant := constant_value(step)) is not None:
            return _constant(step, np.full(operands[0].low.shape, constant))
        if step.function in _SELECTIONS:
            return _SELECTIONS[step.function](*arguments)
        return _computed(step.function, [each for each in arguments if isinstance(each, Bounds)])

    result = lowered(expression).fold(list[Bounds | _Truth](operands), apply)
    assert isinstance(result, Bounds)
    return result


def _constant(step: Step, values: Doubles) -> Bounds:
    if step.function in ("inf", "nan"):
        return Bounds(values, values)
    if step.function == "number" and not step.number < HUGE:
        return Bounds(np.full_like(values, HUGE / 2), np.full_like(values, inf))
    is_exact = step.function == "number" and Fraction(float(step.number)) == step.number
    return Bounds(values, values) if is_exact else _opened(values, values)


def _computed(name: str, arguments: list[Bounds]) -> Bounds:
    """An operation on finite numbers. Exact infinities are rare, so they are left to `lanes`."""
    found = _ARITHMETIC[name](*arguments) if name in _ARITHMETIC else _function(name, *arguments)
    for each in arguments:
        found = found.where((each.low == inf) | (each.high == -inf) | each.is_unknown, -inf, inf)
    if name != "powf":  # Some powers of a NaN are 1.
        for each in arguments:
            found = found.where(np.isnan(each.low), nan, nan)
    return found


def _opened(low: Doubles, high: Doubles) -> Bounds:
    return Bounds(np.nextafter(low, -inf), np.nextafter(high, inf))


def _is_short(values: Doubles) -> Mask:
    """Whether it has at most 26 significant bits, so that a product of two is exact."""
    return values.view(np.uint64) & _LOW_BITS < 1


def _is_power_of_two(values: Doubles) -> Mask:
    return values.view(np.uint64) & _FRACTION < 1


def _negated(a: Bounds) -> Bounds:
    return Bounds(-a.high, -a.low)


def _absolute(a: Bounds) -> Bounds:
    least, most = a.sizes
    return Bounds(np.where(a.straddles_zero, -_LEAST, least), most)


def _add(a: Bounds, b: Bounds) -> Bounds:
    def directed(left: Doubles, right: Doubles, toward: float) -> Doubles:
        total = left + right
        right_taken = total - left
        lost = (left - (total - right_taken)) + (right - right_taken)  # Knuth's two-sum.
        return np.where(lost * toward > 0, np.nextafter(total, toward), total)

    low, high = directed(a.low, b.low, -inf), directed(a.high, b.high, inf)
    return Bounds(np.minimum(low, _LARGEST), np.maximum(high, -_LARGEST))


def _size(values: Doubles, is_exact: Mask, toward: float) -> Doubles:
    """A product or a quotient of magnitudes, rounded toward 0 or toward infinity."""
    is_exact = is_exact & (values > _LEAST) & (values < inf)
    return np.where(is_exact, values, np.nextafter(values, toward))


def _signed(a: Bounds, b: Bounds, least: Doubles, most: Doubles, is_zero: Mask) -> Bounds:
    """A product or a quotient, from its magnitudes."""
    found = Bounds(least, most).where(is_zero, 0.0, 0.0)
    found = found.where(a.is_negative != b.is_negative, -found.high, -found.low)
    return found.where(a.straddles_zero | b.straddles_zero, -most, most)


def _multiply(a: Bounds, b: Bounds) -> Bounds:
    def product(left: Doubles, right: Doubles, toward: float) -> Doubles:
        is_exact = _is_short(left) & _is_short(right)
        is_exact |= _is_power_of_two(left) | _is_power_of_two(right)
        return _size(left * right, is_exact, toward)

    (a_least, a_most), (b_least, b_most) = a.sizes, b.sizes
    most = np.nan_to_num(product(a_most, b_most, inf), nan=_LEAST, posinf=inf)
    return _signed(a, b, product(a_least, b_least, 0), most, (a_most == 0) | (b_most == 0))


def _divide(a: Bounds, b: Bounds) -> Bounds:
    def quotient(top: Doubles, bottom: Doubles, toward: float) -> Doubles:
        found = top / bottom
        is_exact = _is_short(found) & _is_short(bottom) & (found * bottom == top) & (top > _LEAST)
        return _size(found, is_exact | _is_power_of_two(bottom), toward)

    (a_least, a_most), (b_least, b_most) = a.sizes, b.sizes
    least, most = quotient(a_least, b_most, 0), quotient(a_most, b_least, inf)
    return _signed(a, b, least, most, a_most == 0).where(
        b.straddles_zero | (b_most == 0), -inf, inf
    )


def _sqrt(a: Bounds) -> Bounds:
    def root(square: Doubles, toward: float) -> Doubles:
        found = np.sqrt(square)
        return _size(
            found, _is_short(found) & (found * found == square) & (square > _LEAST), toward
        )

    found = Bounds(root(a.low, 0), root(a.high, inf)).where(a.low < 0, nan, nan)
    return found.where(a.is_point & (a.low == 0), a.low, a.high).where(a.straddles_zero, -inf, inf)


def _floor(a: Bounds) -> Bounds:
    whole = np.where(a.is_point, np.floor(a.low), np.floor(a.low) + 0.0)
    is_level = a.is_point | ((a.high <= whole + 1) & (np.abs(whole) < 2**52))
    return _opened(whole, np.floor(a.high)).where(is_level, whole, whole)


def _power(a: Bounds, b: Bounds) -> Bounds:
    least, most = a.sizes
    corners = [
        _estimate("powf")(base, power) for base in (least, most) for power in (b.low, b.high)
    ]
    found = _widened(np.minimum.reduce(corners), np.maximum.reduce(corners), AUDITED_ERROR)
    base_side = (least > 1) | (least == 1) & (most > 1), (most < 1) | (most == 1) & (least < 1)
    power_side = (b.low >= 0) & (b.high > 0), (b.high <= 0) & (b.low < 0)
    is_above_one = base_side[0] & power_side[0] | base_side[1] & power_side[1]
    is_below_one = base_side[0] & power_side[1] | base_side[1] & power_side[0]
    high = np.where(is_below_one, np.minimum(found.high, 1), found.high)
    found = Bounds(np.maximum(found.low, is_above_one), high)
    found = found.where((a.low < 0) & (np.abs(np.fmod(b.low, 2)) == 1), -found.high, -found.low)
    found = found.where((a.low < 0) & (b.low != np.rint(b.low)), nan, nan)
    is_special = (most == 0) | np.isnan(a.low) | np.isnan(b.low)
    return found.where(is_special | a.straddles_zero | (a.low < 0) & ~b.is_point, -inf, inf)


def _widened(low: Doubles, high: Doubles, error: Doubles | float) -> Bounds:
    low, high = np.minimum(low, _LARGEST), np.maximum(high, -_LARGEST)
    return Bounds(low - (np.abs(low) * error + _LEAST), high + (np.abs(high) * error + _LEAST))


def _estimate(name: str) -> Callable[..., Doubles]:
    kernel = BUILT_IN[name]
    return estimator(kernel, kernel.real) if kernel.real else kernel.evaluate


@dataclass(frozen=True)
class Monotonic:
    #: An operand and its exact result, on a known side of which all other results are.
    anchor: tuple[float, float] = (0, 0)
    domain: tuple[float, float] = (-inf, inf)
    #: Results that are approached and never reached.
    limits: tuple[float, float] = (-inf, inf)
    rises: bool = True


_LOGARITHM = Monotonic((1, 0), (0, inf))
MONOTONIC = {
    **dict.fromkeys(("cbrt", "sinh", "asinh", "atan"), Monotonic()),
    **dict.fromkeys(("ln", "log2", "log10"), _LOGARITHM),
    **dict.fromkeys(("tanh", "erf"), Monotonic(limits=(-1, 1))),
    **dict.fromkeys(("asin", "atanh"), Monotonic(domain=(-1, 1))),
    "exp": Monotonic((0, 1), limits=(0, inf)),
    "expm1": Monotonic(limits=(-1, inf)),
    "log1p": Monotonic(domain=(-1, inf)),
    "cosh": Monotonic((0, 1)),  # Of the operand's magnitude.
    "acosh": Monotonic((1, 0), (1, inf)),
    "acos": Monotonic((1, 0), (-1, 1), rises=False),
    "erfc": Monotonic((0, 1), limits=(0, 2), rises=False),
}
#: The steepest slope of each periodic function.
SLOPES = {"sin": 1.0, "cos": 1.0, "sinpi": 3.15, "cospi": 3.15}
#: Both gamma functions fall up to about here, and then rise.
_GAMMA_MINIMUM = (1.46, 1.47)


def _function(name: str, a: Bounds) -> Bounds:
    if name in SLOPES:
        return _periodic(name, a)
    if name not in MONOTONIC:
        return _gamma(name, a)
    shape, a = MONOTONIC[name], _absolute(a) if name == "cosh" else a
    (first, last), (operand, result) = shape.domain, shape.anchor
    at_low, at_high = (_estimate(name)(np.clip(end, first, last)) for end in (a.low, a.high))
    # SciPy's erfc loses more bits as its operand grows.
    error = AUDITED_ERROR * (1 + np.clip(a.high, 0, 30) ** 2 / 16 * (name == "erfc"))
    found = _widened(*((at_low, at_high) if shape.rises else (at_high, at_low)), error)
    is_after, is_before = a.low >= operand, a.high <= operand
    is_above, is_below = (is_after, is_before) if shape.rises else (is_before, is_after)
    found = Bounds(
        np.maximum(found.low, np.where(is_above, result, shape.limits[0])),
        np.minimum(found.high, np.where(is_below, result, shape.limits[1])),
    ).where(is_after & is_before, at_low, at_low)
    is_outside = (a.high < first) | (a.low > last)
    is_pole = a.is_point & np.isinf(at_low) & ((a.low == first) | (a.low == last))
    is_doubtful = (a.low < first) | (a.high > last) | is_pole
    return found.where(is_doubtful, -inf, inf).where(is_outside, nan, nan)


def _periodic(name: str, a: Bounds) -> Bounds:
    at_low = _estimate(name)(a.low)
    found = _widened(at_low, at_low, AUDITED_ERROR)
    reach = (a.high - a.low) * SLOPES[name] * (1 + AUDITED_ERROR)
    low, high = np.fmax(found.low - reach, -1 - AUDITED_ERROR), np.fmin(found.high + reach, 1.001)
    is_small = (a.sizes[1] < 1) & ~a.straddles_zero & name.startswith("cos")
    is_exact = np.fmod(a.low, 0.5) == 0 if name.endswith("pi") else a.low == 0
    found = Bounds(low, np.where(is_small, np.minimum(high, 1), high))
    return found.where(a.is_point & is_exact, at_low, at_low)


def _gamma(name: str, a: Bounds) -> Bounds:
    ends = [_estimate(name)(end) for end in (a.low, a.high)]
    found = _widened(np.minimum(*ends), np.maximum(*ends), 2 * AUDITED_ERROR)
    if name == "lgamma":  # Near its zeros, SciPy's is accurate only in absolute terms.
        found = Bounds(found.low - AUDITED_ERROR / 8, found.high + AUDITED_ERROR / 8)
    may_turn = ~a.is_point & (a.low < _GAMMA_MINIMUM[1]) & (a.high > _GAMMA_MINIMUM[0])
    found = found.where(may_turn, -0.13 if name == "lgamma" else 0.88, found.high)
    return found.where(~(a.low > 0), -inf, inf)


def _less(a: Bounds, b: Bounds, or_equal: bool) -> _Truth:
    are_points, is_unknown = a.is_point & b.is_point, a.is_unknown | b.is_unknown
    # An open end that is infinite is below that infinity, like any other open end.
    must = (a.high < b.low) | (a.high == b.low) & (or_equal | ~are_points)
    may = (a.low < b.high) | (a.low == b.high) & are_points & or_equal
    return _Truth(must & ~is_unknown, may | is_unknown)


def _equal(a: Bounds, b: Bounds) -> _Truth:
    return _both(_less(a, b, or_equal=True), _less(b, a, or_equal=True))


def _both(a: _Truth, b: _Truth) -> _Truth:
    return _Truth(a.must & b.must, a.may & b.may)


def _unless_doubtful(holds: Mask, is_doubtful: Mask) -> _Truth:
    return _Truth(holds & ~is_doubtful, holds | is_doubtful)


def _choose(test: _Truth, yes: Bounds, no: Bounds) -> Bounds:
    found = no.where(test.must, yes.low, yes.high)
    if (is_undecided := test.may & ~test.must).any():
        hull = _opened(np.minimum(yes.low, no.low), np.maximum(yes.high, no.high))
        found = found.where(is_undecided, hull.low, hull.high)
        found = found.where(is_undecided & ~np.isfinite(hull.high - hull.low), -inf, inf)
    return found


_ARITHMETIC: dict[str, Callable[..., Bounds]] = {
    "add": _add, "mul": _multiply, "divf": _divide, "powf": _power, "sqrt": _sqrt,
    "floor": _floor, "absf": _absolute,
}  # fmt: skip
_SELECTIONS: dict[str, Callable[..., Bounds | _Truth]] = {
    "neg": _negated,
    "if": _choose,
    "lt": functools.partial(_less, or_equal=False),
    "le": functools.partial(_less, or_equal=True),
    "eq": _equal,
    "and": _both,
    "or": lambda a, b: _Truth(a.must | b.must, a.may | b.may),
    "not": lambda a: _Truth(~a.may, ~a.must),
    "isnan": lambda a: _unless_doubtful(np.isnan(a.low), a.is_unknown),
    "isinf": lambda a: _unless_doubtful(a.is_point & np.isinf(a.low), a.is_unknown),
    "signbit": lambda a: _unless_doubtful(a.is_negative, a.straddles_zero),
}
