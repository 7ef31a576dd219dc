"""What a kernel's declaration holds."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..floats import Doubles, Mask

Interval = tuple[float, float]


class Kind(StrEnum):
    EXACT = "exact"
    APPROXIMATE = "approximate"
    INTEGER = "integer"


@dataclass(frozen=True)
class RealFunction:
    """How to settle a lane on which float64 is too near a boundary to be believed.

    A boundary is a rounding midpoint, or a power of two (where the gap changes).
    """

    #: `(mpmath context, *operands)`: the value, for finite operands other than zero. Outside the
    #: domain it is NaN or complex.
    precise: Callable[..., Any]
    #: `(*operands)`: the result that C's Annex F prescribes when one is zero, infinite or NaN.
    special: Callable[..., float]
    #: `(boundary, *operands)`, all as fractions: whether |result| is exactly the boundary that
    #: it is very near. Precision alone could never tell. None where that cannot happen.
    lands_on: Callable[..., bool] | None = None
    #: `(power of two, *operands)` on arrays: the sign of |result| - power, or NaN where only
    #: precision can tell. It serves the whole binades on which a function hugs a power of two.
    side: Callable[..., Doubles] | None = None


@dataclass(frozen=True)
class Kernel:
    """A named elementwise function of one to three operands."""

    name: str
    arity: int
    kind: Kind
    definition: str
    #: The vectorised reference. An integer kernel gives its output bits. A float kernel gives a
    #: float64: an estimate if there is a `real` to back it, otherwise a value on the same side of
    #: every boundary as the exact result.
    evaluate: Callable[..., NDArray[Any]]
    real: RealFunction | None = None
    #: `(mpmath context, *operands)`: the true value, if `evaluate` rounds and there is no `real`.
    unrounded: Callable[..., Any] | None = None
    #: Whether `evaluate` and the device take the operands as floats or as raw uint32.
    operands: Literal["float", "bits"] = "float"
    #: Whether an integer kernel gives its whole number as a float's bits.
    whole_float: bool = False
    #: Which operands have a reference, where not all do.
    defined: Callable[..., Mask] | None = None
    aliases: tuple[str, ...] = ()
    #: Where to sample densely: one interval for all operands, or one for each.
    domain: tuple[Interval, ...] = ((-8.0, 8.0),)
    #: Magnitudes near which the function overflows, saturates or changes its character.
    landmarks: tuple[float, ...] = ()
    #: Raise it when the reference changes for any lane. Only this kernel's results go stale.
    version: int = 1

    @property
    def is_float(self) -> bool:
        return self.kind is not Kind.INTEGER

    def domain_of(self, operand: int) -> Interval:
        return self.domain[operand % len(self.domain)]


def beside_operand(power: Doubles, a: Doubles, side: Doubles | float) -> Doubles:
    """`RealFunction.side` where |a| is the power, for a function that never equals its operand."""
    return np.where(np.abs(a) == power, side, math.nan)


def limits(
    minus_infinity: float, zero: float | Literal["odd"], infinity: float
) -> Callable[[float], float]:
    """`RealFunction.special` for one operand. "odd" gives a zero back with its sign."""

    def special(x: float) -> float:
        if x == 0:
            return x if zero == "odd" else zero
        return {-math.inf: minus_infinity, math.inf: infinity}.get(x, math.nan)

    return special
