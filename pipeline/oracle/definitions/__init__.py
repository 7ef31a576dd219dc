"""The oracle for kernels that are declared by a definition.

    lowering.py   rewrites a definition in a few primitive functions
    intervals.py  bounds many lanes at once in float64, which settles nearly all of them
    reals.py      numbers in ball arithmetic that keep their exact part, however much cancels
    functions.py  the primitive functions of those numbers
    ranges.py     proves a line or a polynomial for a range of operands, to settle many lanes
    lanes.py      settles one lane, with more and more precision

Nothing is guessed. A lane that none of these settles has no reference.
"""

import numpy as np
from numpy.typing import NDArray

from ...catalogue.expression import Expression
from ...floats import Doubles, FloatFormat, Mask
from . import intervals

#: Proving a range takes as long as `intervals` does for about this many lanes, or `lanes` for that.
_DENSE_LANES, _SEVERAL_LANES = 1 << 15, 12


def settled_values(
    expression: Expression, dtype: FloatFormat, operands: Doubles
) -> tuple[Doubles, Mask]:
    """Each result in float64, on the true side of every boundary of `dtype`, and which have one.

    A result is right to 2^-44 of its size, unless it is far outside the range of every format.
    Call this inside `default_mode`.
    """
    values, is_settled = np.zeros(operands.shape[1]), np.zeros(operands.shape[1], bool)
    left = np.arange(operands.shape[1])

    def settle(lanes: NDArray[np.intp], bounds: intervals.Bounds) -> NDArray[np.intp]:
        values[lanes], is_settled[lanes] = bounds.settled(dtype)
        return np.flatnonzero(~is_settled)

    is_unary = len(operands) == 1
    if is_unary and len(left) >= _DENSE_LANES:
        from . import ranges  # This loads FLINT, which most calls do not need.

        left = settle(left, ranges.bounds(expression, operands[0], _DENSE_LANES))
    if len(left):
        left = settle(left, intervals.at_points(expression, operands[:, left]))
    if is_unary and len(left):
        from . import ranges

        left = settle(left, ranges.bounds(expression, operands[0, left], _SEVERAL_LANES))
    if len(left):
        from . import lanes

        found = [lanes.settled(expression, dtype, lane) for lane in operands[:, left].T.tolist()]
        values[left] = [np.nan if value is None else value for value in found]
        is_settled[left] = [value is not None for value in found]
    return values, is_settled
