"""`ulp_distance`: the distance between the elements of two arrays."""

import numpy as np

from ..analysis.user_arrays import broadcast, common_format
from ..floats import INCOMPARABLE, Doubles
from ..floats.arrays import bits_of


def ulp_distance(a: object, b: object, *, dtype: object = None) -> Doubles:
    """Count the whole steps between floats, element by element.

    The steps are those of `dtype`, which is by default the arrays' own type.
    The distance between a NaN and a number is infinite.
    """
    target = common_format([a, b], dtype)
    steps = target.ulp(*broadcast([bits_of(a, target), bits_of(b, target)]))
    return np.where(steps == INCOMPARABLE, np.inf, steps)
