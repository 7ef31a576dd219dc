"""Which outputs must be NaN or infinite, when some arguments are.

The reference is evaluated twice more, with 1 and then 2 in place of each NaN and infinity. An
output that differs between the two depends on one of them. The other outputs get a finite value to
be measured against.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...arrays.metrics import Equation, Expected
from ...exceptions import InputError
from ...floats import Doubles, Mask
from ..cases.call import Call
from ..routines.operands import Symmetric, Triangular


@dataclass(frozen=True)
class NonFiniteCheck:
    """How the elements of one output compare with what NaN and infinity require of them."""

    #: The result of IEEE arithmetic on the real arguments.
    value: Doubles
    #: The result with a finite number in place of each NaN and infinity.
    finite_value: Doubles
    #: The elements that must be NaN or infinite, and are something else.
    wrong: Mask
    #: The elements that need no metric: they must be NaN or infinite, or may be and are.
    judged: Mask


def finite_call(call: Call, stand_in: float = 1.0) -> Call:
    """Replace NaN and infinity in what the reference sees. The memory is unchanged."""

    def finite(values: Any) -> Any:
        changed, non_finite = np.array(values), ~np.isfinite(values)
        changed[non_finite] = np.where(changed[non_finite] < 0, -stand_in, stand_in)
        return changed

    scalars = {n: float(finite(v)) if isinstance(v, float) else v for n, v in call.scalars.items()}
    operands = {n: replace(o, values=finite(o.values)) for n, o in call.operands.items()}
    return Call(call.routine, scalars, operands)


def check_non_finite(
    call: Call, with_one: Mapping[str, Expected], outputs: Mapping[str, Doubles]
) -> dict[str, NonFiniteCheck]:
    """Check each output. `with_one` is the reference's answer for `finite_call(call)`."""
    skips_zeros = call.routine.skips_zeros
    # If a term with a zero factor is skipped, what would have been NaN may be an infinity.
    infinity_for_nan = skips_zeros and any(np.isinf(values).any() for values in call.numbers())
    with_two = finite_call(call, 2.0).expected() if skips_zeros else with_one
    checks = {}
    for name, expected in call.expected().items():
        value, finite_value = value_of(expected), value_of(with_one[name])
        depends = finite_value != value_of(with_two[name])
        non_finite = reached = ~np.isfinite(value)
        if (depends & ~non_finite).any():
            raise InputError(
                f"BLAS does not define {call.routine.name}'s result when it divides by infinity"
            )
        if (found := outputs.get(name)) is None:  # The call writes nothing there.
            continue
        if isinstance(expected, Equation):  # A library may multiply by a block's whole inverse.
            reached = non_finite | ~np.isfinite(expected.left(value).value)
        # An element may be either if only a term with a zero factor makes it non-finite.
        optional = reached & ~depends & skips_zeros
        required = non_finite & ~optional
        is_nan, wants_nan = np.isnan(found), np.isnan(value)
        fits = (found == value) | (is_nan & wants_nan)
        fits = fits | (wants_nan & infinity_for_nan) | (is_nan & _adds_zeros(call))
        met = ~np.isfinite(found) & (optional | (required & fits))
        checks[name] = NonFiniteCheck(value, finite_value, required & ~met, required | met)
    return checks


def _adds_zeros(call: Call) -> bool:
    """Whether a correct algorithm may multiply an infinity by a zero that is in no operand.

    A blocked algorithm fills a triangular matrix with zeros. The reference BLAS's ssymv multiplies
    alpha by an empty sum.
    """
    filled = (Triangular, Symmetric) if np.isinf(call.scalars.get("alpha", 0)) else Triangular
    return any(o.role == "in" and isinstance(o, filled) for o in call.routine.operands)


def value_of(expected: Expected) -> Doubles:
    if not isinstance(expected, Equation):
        return np.asarray(expected.value, np.float64)
    if expected.solution is None:
        raise InputError("expected finite arguments, since the Equation has no `solution`")
    return expected.solution()
