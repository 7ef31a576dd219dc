"""Bounds on a kernel's exact result over intervals of operands.

The bounds rest on the shapes that are declared here, such as where a function is monotonic. Nothing
is known about a kernel that is not listed, which costs time but never changes a verdict.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf, log, pi

import numpy as np
from numpy.typing import NDArray

from ....catalogue import CATALOGUE, Kernel
from ....catalogue.expression import Expression
from ....floats import F16, F32, Doubles, Mask
from ....oracle.estimate import ERROR_BOUND_STEPS, estimator
from .intervals import Interval

DIVISIONS = ("divf", "divrelaxed")
RECIPROCALS = ("rcp", "rcprelaxed")
#: These round to a whole number.
ROUNDINGS = ("floor", "ceil", "trunc", "round", "roundeven", "roundaway")
_ROOTS = ("sqrt", "sqrtrelaxed")

#: These are monotonic on each side of zero within a domain, and are NaN outside it.
_DOMAINS = {
    **dict.fromkeys((*RECIPROCALS, "double", "ftz", "absf", "signf", "half", "cbrt"), (-inf, inf)),
    **dict.fromkeys(ROUNDINGS, (-inf, inf)),
    **dict.fromkeys(("exp", "exp2", "exp10", "expm1", "erf", "erfc"), (-inf, inf)),
    **dict.fromkeys(("sinh", "cosh", "tanh", "asinh", "atan"), (-inf, inf)),
    **dict.fromkeys((*_ROOTS, "rsq", "ln", "log2", "log10"), (0.0, inf)),
    **dict.fromkeys(("asin", "acos", "atanh"), (-1.0, 1.0)),
    "log1p": (-1.0, inf),
    "acosh": (1.0, inf),
}
#: These are monotonic in each of two operands. For a quotient the divisor must keep its sign.
_MONOTONIC_IN_BOTH = ("add", "sub", "mul", "fmin", "fmax", "minf", "maxf", *DIVISIONS)
#: A quarter of each one's turn, and the quarter at which it has a maximum. A tangent has none.
_WAVES = {
    "sin": (pi / 2, 1), "cos": (pi / 2, 0), "tan": (pi / 2, None),
    "sinpi": (0.5, 1), "cospi": (0.5, 0), "tanpi": (0.5, None),
}  # fmt: skip
#: Bounds on the finite results of kernels that have no useful shape.
_BOUNDED = {
    "frexpmant": (-1.0, 1.0), "unpackunorm": (0.0, 1.0), "unpacksnorm": (-1.0, 1.0),
    "unpackhalf": (-F16.largest, F16.largest),
}  # fmt: skip

#: The sign of |result| - |x| for a negative x and for a positive x, where 0 < |x| < 1. For a tiny x
#: these functions are nearer to x than any estimate can show.
SIDES_OF_OPERAND = {
    **dict.fromkeys(("sin", "tanh", "atan", "asinh"), (-1, -1)),
    **dict.fromkeys(("tan", "sinh", "asin", "atanh"), (1, 1)),
    "expm1": (-1, 1),
    "log1p": (1, -1),
}

#: Twice the error that the oracle assumes of a float64 estimate: once for the end of an interval,
#: and once for the lane inside it.
_ESTIMATE_ERROR = 2 * ERROR_BOUND_STEPS * 2.0**-52
#: An estimate that underflows in float64 has no relative accuracy.
_UNDERFLOW = 2.0**-1000
#: A result of this size or more rounds to an infinity.
ROUNDS_TO_INFINITY = (F32.largest + F32.overflow) / 2


@dataclass(frozen=True)
class Results:
    """What is known of the exact results for finite operands."""

    #: Bounds on the results that are not NaN.
    value: Interval
    may_be_nan: Mask
    must_be_nan: Mask
    #: Where the one operand is a zero and the result is an infinity, which may have either sign.
    is_pole: Mask | bool = False

    def __getitem__(self, chosen: NDArray[np.intp]) -> "Results":
        is_pole = np.broadcast_to(self.is_pole, len(self.value))[chosen]
        return Results(
            self.value[chosen], self.may_be_nan[chosen], self.must_be_nan[chosen], is_pole
        )

    @property
    def may_be_infinite(self) -> Mask:
        """Whether some references may be infinities."""
        return ~self.must_be_nan & (self.value.size.high >= ROUNDS_TO_INFINITY)

    @property
    def may_be_finite(self) -> Mask:
        return ~(self.must_be_nan | self.is_pole) & (self.value.size.low < ROUNDS_TO_INFINITY)

    @property
    def if_defined(self) -> Interval:
        """The bounds, with nothing known wherever a result may be a NaN."""
        return self.value.unknown_where(self.may_be_nan)


def results(kernel: Kernel, operands: Sequence[Interval]) -> Results:
    """The operands may be any finite real numbers in the intervals. A zero may have either sign."""
    name, first, last = kernel.name, operands[0], operands[-1]
    never = np.zeros(len(first), bool)
    if kernel.expression:
        return _of_definition(kernel.expression, operands)
    if name in _DOMAINS:
        return _of_monotonic(kernel, first)
    if name in _WAVES:
        return Results(_of_wave(kernel, first), never, never)
    if name in _MONOTONIC_IN_BOTH:
        has_pole = last.holds(0) & (name in DIVISIONS)
        value = _at_corners(kernel, operands).unknown_where(has_pole)
        return Results(value, has_pole & first.holds(0), never)
    if name == "atan2":
        # Away from the origin and the cut, the extreme angles of a rectangle are at its corners.
        whole_turn = Interval(*np.full((2, len(first)), [[-pi], [pi]])).widened()
        value = _at_corners(kernel, operands).replaced(_meets_cut(first, last), whole_turn)
        return Results(value, never, never)
    if name == "fract":
        unit = Interval(*np.full((2, len(first)), [[0.0], [1.0]]))
        wraps = np.floor(first.low) != np.floor(first.high)
        return Results(_at_corners(kernel, operands).replaced(wraps, unit) & unit, never, never)
    low, high = _BOUNDED.get(name, (-inf, inf))
    value = Interval(np.full(len(first), low), np.full(len(first), high))
    return Results(value, never | (name not in _BOUNDED or name == "unpackhalf"), never)


def change(
    kernel: Kernel, ideal: Sequence[Interval], errors: Sequence[Interval], at_ideal: Interval
) -> Interval:
    """Bounds on kernel(ideal + errors) - kernel(ideal). `at_ideal` bounds the second term.

    Subtracting bounds on the two terms would give the width of a whole segment. These forms have
    an error as a factor, so their width is proportional to that error.
    """
    name, (a, *_), (error, *_) = kernel.name, ideal, errors
    b, its_error, moved = ideal[-1], errors[-1], a + error
    between = [each | (each + its) for each, its in zip(ideal, errors, strict=True)]
    if name in ("add", "sub"):
        found = error + its_error if name == "add" else error - its_error
    elif name == "mul":
        found = error * (b + its_error) + a * its_error
    elif name in DIVISIONS:
        found = (error - at_ideal * its_error) / (b + its_error)
    elif name in RECIPROCALS:
        found = -(at_ideal * error) / moved
    elif name in ("exp", "exp2", "exp10"):
        growth = _range_of("expm1", error * _log_of_base(name, len(a)))
        found = (at_ideal * growth).unknown_where(growth.high == inf)
    elif name in ("ln", "log2", "log10"):
        found = _range_of("log1p", error / a) / _log_of_base(name, len(a))
    elif name in (*_ROOTS, "rsq"):
        root, moved_root = _range_of("sqrt", a), _range_of("sqrt", moved)
        found = error / (root + moved_root)
        found = -found / (root * moved_root) if name == "rsq" else found
    elif name == "atan2":
        y, x = between
        slope = (x * error - y * its_error) / (x.size * x.size + y.size * y.size)
        found = slope.unknown_where(_meets_cut(y, x))
    elif name in _DERIVATIVES:  # The mean value theorem.
        found = _DERIVATIVES[name](between[0]) * error
    else:
        found = error.unknown_where(np.ones(len(a), bool))
    is_exact = np.logical_and.reduce([each.is_zero for each in errors])
    return found.replaced(is_exact, 0.0).unknown_where(~np.isfinite(at_ideal.size.high))


def _one_plus_square(value: Interval) -> Interval:
    return value.size * value.size + 1.0


_DERIVATIVES: dict[str, Callable[[Interval], Interval]] = {
    "sin": lambda x: _range_of("cos", x),
    "cos": lambda x: -_range_of("sin", x),
    "tan": lambda x: _one_plus_square(_range_of("tan", x)).unknown_where(_has_tangent_pole(x)),
    "atan": lambda x: _range_of("rcp", _one_plus_square(x)),
    "sinh": lambda x: _range_of("cosh", x),
    "cosh": lambda x: _range_of("sinh", x),
}


def _has_tangent_pole(x: Interval) -> Mask:
    return np.isinf(_range_of("tan", x).high)


def _range_of(name: str, operand: Interval) -> Interval:
    return results(CATALOGUE[name], [operand]).if_defined


def _log_of_base(name: str, count: int) -> Interval:
    natural = log(10) if name.endswith("10") else log(2) if name.endswith("2") else 1.0
    return Interval.point(np.full(count, natural)).widened()


def _meets_cut(y: Interval, x: Interval) -> Mask:
    return y.holds(0) & (x.low <= 0)


def _estimate(kernel: Kernel, *operands: Doubles) -> Doubles:
    evaluate = estimator(kernel, kernel.real) if kernel.real else kernel.evaluate
    return evaluate(*operands)


def _with_error(kernel: Kernel, estimates: Interval) -> Interval:
    if kernel.real:
        return estimates.widened(_ESTIMATE_ERROR).padded(_UNDERFLOW)
    return estimates.widened() if kernel.unrounded or kernel.arity > 1 else estimates


def _at_corners(kernel: Kernel, operands: Sequence[Interval]) -> Interval:
    corners = itertools.product(*((each.low, each.high) for each in operands))
    return _with_error(kernel, Interval.spanning(*(_estimate(kernel, *c) for c in corners)))


def _of_definition(expression: Expression, operands: Sequence[Interval]) -> Results:
    from ....oracle.definitions.intervals import enclose  # Most sweeps need none of it.

    low, high = enclose(expression, [(each.low, each.high) for each in operands])
    is_unknown = np.isnan(low) | np.isnan(high)
    return Results(Interval.spanning(low, high), is_unknown, np.zeros_like(is_unknown))


def _of_monotonic(kernel: Kernel, operand: Interval) -> Results:
    start, end = _DOMAINS[kernel.name]
    low, high = np.clip(operand.low, start, end), np.clip(operand.high, start, end)
    points = [low, high]
    if (has_zero := (low <= 0) & (high >= 0)).any():
        points += [np.where(has_zero, zero, low) for zero in (0.0, -0.0)]
    estimates = [_estimate(kernel, point) for point in points]
    is_pole = operand.is_zero & np.isinf(estimates).all(axis=0)
    may_be_nan = (operand.low < start) | (operand.high > end)
    must_be_nan = (operand.high < start) | (operand.low > end)
    return Results(
        _with_error(kernel, Interval.spanning(*estimates)), may_be_nan, must_be_nan, is_pole
    )


def _of_wave(kernel: Kernel, operand: Interval) -> Interval:
    quarter, maximum = _WAVES[kernel.name]
    quarters = Interval(operand.low / quarter, operand.high / quarter).widened()

    def reaches(position: int, period: int) -> Mask:
        turns = (quarters - float(position)) * (1 / period)
        return np.floor(turns.high) >= np.ceil(turns.low)

    is_near = operand.size.high < 2.0**40  # Further out, `reaches` holds anyway.
    ends = _at_corners(kernel, [operand.replaced(~is_near, 0.0)])
    if maximum is None:
        return ends.unknown_where(reaches(1, 2) | ~is_near)
    low = np.where(reaches(maximum + 2, 4) | ~is_near, -1.0, ends.low)
    return Interval(low, np.where(reaches(maximum, 4) | ~is_near, 1.0, ends.high))
