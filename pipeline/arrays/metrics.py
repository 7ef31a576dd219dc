"""What a reference says of an output, and the measures of how far off the output is."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from ..exceptions import InputError
from ..floats import F32, INCOMPARABLE, Doubles

EPS = 2.0**-23
#: The largest relative error of one rounding.
UNIT_ROUNDOFF = EPS / 2


@dataclass(frozen=True)
class Exact:
    """An output's value in float64, not rounded, and the scale of its rounding errors."""

    value: ArrayLike
    bound: ArrayLike | None = None
    _: KW_ONLY
    #: The sum of the magnitudes of the output's terms.
    size: ArrayLike | None = None
    #: The most roundings that one term can go through, in whatever order the sum is taken.
    roundings: int = 1

    def widened(self, slack: float) -> "Exact":
        """With eps times `slack` more allowed, by the bound and by the size."""
        return replace(
            self,
            bound=None if self.bound is None else np.add(self.bound, slack),
            size=None if self.size is None else np.add(self.size, 2 * slack / self.roundings),
        )


@dataclass(frozen=True)
class Equation:
    """An output is to solve `left(output) = right`. The left side's bound scales the residual."""

    left: Callable[[Doubles], Exact]
    right: ArrayLike
    _: KW_ONLY
    #: Computes the solution in float64, by substitution.
    solution: Callable[[], Doubles] | None = None

    def widened(self, slack: float) -> "Equation":
        return replace(self, left=lambda output: self.left(output).widened(slack))


Expected = Exact | Equation


@dataclass(frozen=True)
class Metric:
    name: str
    #: From an output in float64 and what the reference said of it: a number, or one an element.
    measure: Callable[[Doubles, Expected], ArrayLike] = field(repr=False)


def product(left: Doubles, right: Doubles) -> tuple[Doubles, Doubles]:
    """A matrix times a matrix or vector, and the same with every term made positive.

    A product of two float32s is exact in float64, so a sum of n is off by under n 2^-53 of the
    second result: 2^-30 of what a factor of 1 allows. Unoptimised, einsum calls no BLAS.
    """
    subscripts = "ip,p->i" if right.ndim == 1 else "ip,pj->ij"
    left, right = np.ascontiguousarray(left), np.ascontiguousarray(right)
    return np.einsum(subscripts, left, right), np.einsum(subscripts, abs(left), abs(right))


def substituted(triangle: Doubles, right: Doubles) -> Doubles:
    """The solution X of `triangle` X = `right`. The zero triangle's elements are never used."""
    if np.triu(triangle, 1).any():
        return substituted(np.tril(triangle[::-1, ::-1]), right[::-1])[::-1]
    solution = np.array(right, order="C")
    for i, row in enumerate(triangle):
        solution[i] = (solution[i] - np.einsum("p,p...->...", row[:i], solution[:i])) / row[i]
    return solution


def _index(output: Doubles, expected: Expected) -> Doubles:
    return np.abs(output - np.asarray(_exact(expected).value, np.float64))


def _distance(output: Doubles, expected: Expected) -> Doubles:
    steps = F32.ulp(F32.cast(output), F32.cast(_exact(expected).value))
    return np.where(steps == INCOMPARABLE, np.inf, steps)


def _forward(output: Doubles, expected: Expected) -> Doubles:
    return _factor(output, _exact(expected))


def _backward(output: Doubles, expected: Expected) -> Doubles:
    equation = _equation(expected)
    return _factor(np.asarray(equation.right, np.float64), equation.left(output))


def _forward_gamma(output: Doubles, expected: Expected) -> Doubles:
    return _factor(output, _with_gamma(_exact(expected)))


def _backward_gamma(output: Doubles, expected: Expected) -> Doubles:
    equation = _equation(expected)
    return _factor(np.asarray(equation.right, np.float64), _with_gamma(equation.left(output)))


def _with_gamma(exact: Exact) -> Exact:
    """r roundings change a term by a factor of at most (1 + u)^r, which is about 1 + r u."""
    assert exact.size is not None
    gamma = np.expm1(exact.roundings * np.log1p(UNIT_ROUNDOFF))
    return Exact(exact.value, np.multiply(exact.size, gamma / EPS))


def _equation(expected: Expected) -> Equation:
    if not isinstance(expected, Equation):
        raise InputError("the backward metric needs a reference that returns an Equation")
    return expected


def _exact(expected: Expected) -> Exact:
    if not isinstance(expected, Exact):
        raise InputError("an Equation has no value to measure against: use the backward metric")
    return expected


def _factor(found: Doubles, exact: Exact) -> Doubles:
    """Where the bound is 0 the error must be 0, and an infinite bound excuses nothing."""
    if exact.bound is None:
        raise InputError("a factor needs a reference that returns Exact(value, bound)")
    error, bound = np.abs(found - np.asarray(exact.value, np.float64)), np.asarray(exact.bound)
    overflowed_rightly = np.isinf(found) & (F32.cast(found) == F32.cast(exact.value))
    is_right = (error == 0) | overflowed_rightly
    return np.where(is_right, 0.0, np.where(np.isfinite(bound), error / (EPS * bound), np.inf))


#: How many places an index is off.
INDEX = Metric("index", _index)
#: Whole steps between the output and the correctly rounded value.
DISTANCE = Metric("distance", _distance)
#: abs(output - value) / (eps * bound).
FORWARD = Metric("forward", _forward)
#: abs(residual) / (eps * bound).
BACKWARD = Metric("backward", _backward)
#: abs(output - value) / (gamma * size): the share used of the error bound for any order of summing.
FORWARD_GAMMA = Metric("forward-gamma", _forward_gamma)
#: abs(residual) / (gamma * size).
BACKWARD_GAMMA = Metric("backward-gamma", _backward_gamma)
