"""Checks of a user's op itself. An op that fails one could not tell right kernels from wrong."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...exceptions import InputError
from ...floats import F32
from ...floats.mode import default_mode
from ..ops.cases import Case, Cases
from ..ops.derived.declaration import FLOAT64_SHARE
from ..ops.interface import OUT
from ..ops.key import Key
from ..ops.operands import StoredOperands, values_of
from ..ops.reference import Reference, reference
from ..ops.sizes import BATCH
from .golden import Allowance, Golden
from .settings import TrialSettings

_ZEROS = "all zeros"
_MOST_ELEMENTS = 1 << 23


def require_shape(key: Key, case: Case, right: Reference) -> None:
    sizes = case.original or case.sizes
    if right.bits.shape != (declared := key.out_shape(sizes)):
        raise InputError(
            f"expected the reference of {key.op_name} to return {key.interface.out}, which at "
            f"{sizes} is {declared}; found {right.bits.shape}. State the output's axes as `out`"
        )


def require_independence(key: Key, cases: Cases) -> None:
    """Along an independent dimension, choosing slices of the operands must choose the output's.

    The slices are chosen at random, and as many as the key has, with the other sizes small.
    """
    smallest = min(cases.shapes, key=lambda c: key.largest_array(c.sizes), default=cases.plain)
    random = np.random.default_rng(0)
    for case in (cases.plain, smallest):
        operands, sizes = values_of(key, case.operands), case.original or case.sizes
        whole = reference(key, operands)
        require_shape(key, case, whole)
        if not np.array_equal(whole.bits, reference(key, operands).bits):
            raise InputError(f"the reference of {key.op_name} gave two results for one input")
        for name in key.independent:
            room = _MOST_ELEMENTS * sizes[name] // key.largest_array(sizes)
            wanted = max(min(key.sizes[name], room), 1) if case is smallest else sizes[name]
            counts = (wanted + (wanted == sizes[name]), wanted, sizes[name])
            count = next(n for n in counts if not key.broken_constraint(sizes.but(**{name: n})))
            if not _is_independent(
                key, name, operands, whole, random.integers(sizes[name], size=count)
            ):
                remedy = "Rename it" if name == BATCH else "Take it out of `independent`"
                raise InputError(
                    f"{key.op_name} is not independent along {name}: its result for a slice "
                    f"depends on the other slices, or on the slice's place. {remedy}"
                )


def _is_independent(
    key: Key, name: str, operands: StoredOperands, whole: Reference, chosen: NDArray[np.int64]
) -> bool:
    def slices(array: str, values: NDArray[Any]) -> NDArray[Any]:
        axes = key.axes_of(array)
        return values.take(chosen, axes.index(name)) if name in axes else values

    found = reference(key, {each: slices(each, array) for each, array in operands.items()}).value
    expected, slack = (
        slices(OUT, whole.value),
        slices(OUT, whole.bound) * F32.epsilon * FLOAT64_SHARE,
    )
    with default_mode():
        return found.shape == expected.shape and not (np.abs(found - expected) > slack).any()


def require_telling(settings: TrialSettings, goldens: Iterable[tuple[Case, Golden]]) -> None:
    """Some finite result must rule out all zeros, and each operand that has the output's shape."""
    key, allowance = settings.key, Allowance.of(settings.key, settings.tolerances)
    shapes, floats = key.operand_shapes(key.sizes), key.interface.operands
    passing = {_ZEROS} | {
        name
        for name, shape in shapes.items()
        if floats[name].type == "float" and shape == key.out_shape(key.sizes)
    }
    judged = 0
    for case, golden in goldens:
        right = golden.reference
        counts = np.isfinite(right.value) & golden.fell_to_tier4
        judged += int(counts.sum())
        for name in list(passing):
            output = case.operands.get(name, np.zeros_like(right.bits)).astype(np.uint32)
            if output.shape == counts.shape:
                holds = allowance.holds(output, right.bits, right.value, right.bound)
                passing -= {name} if (counts & ~holds).any() else set()
        if not passing:
            return
    what = _ZEROS if _ZEROS in passing else f"its operand {min(passing)} unchanged"
    why = (
        f"Every result is within its {key.dtype} allowance of that: it is too small or too "
        f"uncertain, or the limit is too wide"
        if judged
        else "The reference has no finite result for any of them"
    )
    raise InputError(
        f"{key.op_name} is refused, because under {settings.tolerances.name} a kernel that "
        f"returned {what} would pass its cases. {why}. State the operands' ranges with "
        f"ops.Operand, or add `cases` in which the result differs"
    )
