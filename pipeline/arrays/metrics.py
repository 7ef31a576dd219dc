"""A reference's expected output with its error bound, and metrics for an output's error.

eps is float32's epsilon, 2^-23.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from ..exceptions import InputError
from ..floats import F32, INCOMPARABLE, Doubles


@dataclass(frozen=True)
class Exact:
    """An output's value in float64, not rounded. An error of eps * `bound` measures 1."""

    value: ArrayLike
    bound: ArrayLike | None = None
    _: KW_ONLY
    #: The sum of the absolute values of the output's terms.
    abs_sum: ArrayLike | None = None
    #: The most roundings that one term can go through, in whatever order the sum is taken.
    roundings: int = 1

    def widened(self, slack: float) -> "Exact":
        """Allow a further error of eps * `slack`, under the plain and the gamma metrics alike."""
        bound = None if self.bound is None else np.add(self.bound, slack)
        abs_sum = None if self.abs_sum is None else np.add(self.abs_sum, 2 * slack / self.roundings)
        return replace(self, bound=bound, abs_sum=abs_sum)


@dataclass(frozen=True)
class Equation:
    """The output must solve `left(output) = right`. The left side's bound scales the residual."""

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
    #: Takes an output in float64 and what is expected. Gives one error, or one for each element.
    measure: Callable[[Doubles, Expected], ArrayLike] = field(repr=False)


def _index(output: Doubles, expected: Expected) -> Doubles:
    return np.abs(output - np.asarray(_as_exact(expected).value, np.float64))


def _distance(output: Doubles, expected: Expected) -> Doubles:
    steps = F32.ulp(F32.cast(output), F32.cast(_as_exact(expected).value))
    return np.where(steps == INCOMPARABLE, np.inf, steps)


def _forward(output: Doubles, expected: Expected, *, gamma: bool = False) -> Doubles:
    return _scaled_error(output, _as_exact(expected), gamma)


def _backward(output: Doubles, expected: Expected, *, gamma: bool = False) -> Doubles:
    """Compare an equation's right side with its left side, after the output is put in."""
    if not isinstance(expected, Equation):
        raise InputError("the backward metric needs a reference that returns an Equation")
    return _scaled_error(np.asarray(expected.right, np.float64), expected.left(output), gamma)


def _gamma_bound(exact: Exact) -> Doubles:
    """r roundings give a term a relative error of at most gamma = (1 + eps/2)^r - 1."""
    assert exact.abs_sum is not None
    gamma = np.expm1(exact.roundings * np.log1p(F32.epsilon / 2))
    bound: Doubles = np.multiply(exact.abs_sum, gamma / F32.epsilon)
    return bound


def _as_exact(expected: Expected) -> Exact:
    if not isinstance(expected, Exact):
        raise InputError("an Equation has no value to measure against: use the backward metric")
    return expected


def _scaled_error(found: Doubles, exact: Exact, gamma: bool) -> Doubles:
    """The error in units of eps * bound. Any error is infinite if the bound is 0 or not finite."""
    bound = _gamma_bound(exact) if gamma else exact.bound
    if bound is None:
        raise InputError("the forward and backward metrics need a bound: use Exact(value, bound)")
    error, bound = np.abs(found - np.asarray(exact.value, np.float64)), np.asarray(bound)
    is_right_overflow = np.isinf(found) & (F32.cast(found) == F32.cast(exact.value))
    scaled = np.where(np.isfinite(bound), error / (F32.epsilon * bound), np.inf)
    return np.where((error == 0) | is_right_overflow, 0.0, scaled)


#: How many places an index is off.
INDEX = Metric("index", _index)
#: The ulp between the output and the correctly rounded value.
DISTANCE = Metric("distance", _distance)
#: abs(output - value) / (eps * bound).
FORWARD = Metric("forward", _forward)
#: abs(residual) / (eps * bound).
BACKWARD = Metric("backward", _backward)
#: abs(output - value) / (gamma * abs_sum). It is at most 1 for any order of summing.
FORWARD_GAMMA = Metric("forward-gamma", partial(_forward, gamma=True))
#: abs(residual) / (gamma * abs_sum).
BACKWARD_GAMMA = Metric("backward-gamma", partial(_backward, gamma=True))
