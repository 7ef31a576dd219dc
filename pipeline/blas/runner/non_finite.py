"""What NaN and infinity in a call's arguments require of its outputs.

The reference is evaluated twice more, with a finite number standing in for each such value. That
shows which outputs depend on one, and gives the others a finite value to be measured against.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...arrays.metrics import Equation, Expected
from ...exceptions import InputError
from ...floats import Doubles, Mask
from .memory import Call
from .operands import Symmetric, Triangular


@dataclass(frozen=True)
class Special:
    """What is required of one output."""

    #: By IEEE arithmetic on the real arguments.
    value: Doubles
    #: With a finite number in the place of each NaN and infinity.
    finite_value: Doubles
    #: The elements that must be NaN or infinite.
    required: Mask
    #: The elements that may be, since only a term with a zero factor makes them so.
    optional: Mask
    #: Whether a NaN in `value` may be an infinity instead, when such terms are skipped.
    is_loose: bool
    #: Whether an infinity in `value` may be NaN instead, when such terms are added.
    adds_zeros: bool

    def is_met(self, found: Doubles) -> Mask:
        """Where the output is NaN or infinite, and rightly so."""
        either = self.optional | (self.required & np.isnan(self.value) & self.is_loose)
        either = either | (self.required & np.isnan(found) & self.adds_zeros)
        alike = (found == self.value) | (np.isnan(found) & np.isnan(self.value))
        met: Mask = ~np.isfinite(found) & (either | (self.required & alike))
        return met


def has_special_values(call: Call) -> bool:
    return not all(np.isfinite(values).all() for values in _numbers(call))


def finite_call(call: Call, stand_in: float = 1.0) -> Call:
    """For the reference only: the memory is unchanged."""

    def finite(values: Any) -> Any:
        changed, special = np.array(values), ~np.isfinite(values)
        changed[special] = np.where(changed[special] < 0, -stand_in, stand_in)
        return changed

    scalars = {n: float(finite(v)) if isinstance(v, float) else v for n, v in call.scalars.items()}
    operands = {n: replace(p, values=finite(p.values)) for n, p in call.operands.items()}
    return Call(call.routine, scalars, operands)


def requirements(call: Call, first: Mapping[str, Expected]) -> dict[str, Special]:
    """For each output. `first` is what the reference says of `finite_call(call)`."""
    skips_zeros = call.routine.skips_zeros
    is_loose = skips_zeros and any(np.isinf(values).any() for values in _numbers(call))
    second = finite_call(call, 2.0).expected() if skips_zeros else first
    found = {}
    for name, expected in call.expected().items():
        value, finite_value = value_of(expected), value_of(first[name])
        depends = finite_value != value_of(second[name])
        spoilt = ~np.isfinite(value)
        if (depends & ~spoilt).any():
            raise InputError(
                f"BLAS does not define {call.routine.name}'s result when it divides by infinity"
            )
        reached = spoilt
        if isinstance(expected, Equation):  # A library may multiply by a block's whole inverse.
            reached = spoilt | ~np.isfinite(expected.left(value).value)
        optional = reached & ~depends & skips_zeros
        found[name] = Special(
            value, finite_value, spoilt & ~optional, optional, is_loose, _adds_zeros(call)
        )
    return found


def _adds_zeros(call: Call) -> bool:
    """Whether a right algorithm may multiply an infinity by a zero that is no operand's element.

    A blocked one fills a triangular matrix with zeros. The reference's ssymv multiplies alpha by
    an empty sum.
    """
    read = [operand for operand in call.routine.operands if operand.role == "in"]
    by_infinity = bool(np.isinf(call.scalars.get("alpha", 0)))
    return any(
        isinstance(o, Triangular) or (isinstance(o, Symmetric) and by_infinity) for o in read
    )


def value_of(expected: Expected) -> Doubles:
    if not isinstance(expected, Equation):
        return np.asarray(expected.value, np.float64)
    if expected.solution is None:
        raise InputError("expected finite arguments, since the Equation has no `solution`")
    return expected.solution()


def _numbers(call: Call) -> list[Doubles]:
    reals = np.array([value for value in call.scalars.values() if isinstance(value, float)])
    return [reals, *(placed.values for placed in call.operands.values())]
