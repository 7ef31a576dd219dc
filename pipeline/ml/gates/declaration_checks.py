"""Checks of a user's op itself. An op that fails one could not tell right kernels from wrong."""

from collections.abc import Iterable

import numpy as np

from ...exceptions import InputError
from ...floats import F32
from ...floats.mode import default_mode
from ..ops.cases import Case, Cases
from ..ops.derived.declaration import FLOAT64_SHARE
from ..ops.interface import OUT
from ..ops.key import Key
from ..ops.operands import values_of
from ..ops.reference import Reference, reference
from ..ops.sizes import BATCH
from .golden import Allowance, Golden
from .settings import TrialSettings

_ZEROS = "all zeros"


def require_shape(key: Key, case: Case, right: Reference) -> None:
    sizes = case.original or case.sizes
    if right.bits.shape != (declared := key.out_shape(sizes)):
        raise InputError(
            f"expected the reference of {key.op_name} to return {key.interface.out}, which at "
            f"{sizes} is {declared}; found {right.bits.shape}. State the output's axes as `out`"
        )


def require_independence(key: Key, cases: Cases) -> None:
    """Along an independent dimension, choosing slices of the operands must choose the output's."""
    for case in (cases.plain, *cases.shapes[:2]):
        operands, sizes = values_of(key, case.operands), case.original or case.sizes
        whole = reference(key, operands)
        require_shape(key, case, whole)
        for name in key.independent:
            # The slices are reversed and some are left out, so both places and counts change.
            chosen = np.arange(sizes[name] // 3, sizes[name])[::-1]
            if key.broken_constraint(sizes.but(**{name: len(chosen)})):
                chosen = np.arange(sizes[name])[::-1]
            some = {
                each: array.take(chosen, axes.index(name)) if name in axes else array
                for each, array in operands.items()
                for axes in [key.axes_of(each)]
            }
            found, axis = reference(key, some).value, key.axes_of(OUT).index(name)
            expected, bound = (each.take(chosen, axis) for each in (whole.value, whole.bound))
            with default_mode():
                slack = bound * F32.epsilon * FLOAT64_SHARE
                if found.shape != expected.shape or (np.abs(found - expected) > slack).any():
                    remedy = "Rename it" if name == BATCH else "Take it out of `independent`"
                    raise InputError(
                        f"{key.op_name} is not independent along {name}: its result for a slice "
                        f"depends on the other slices, or on the slice's place. {remedy}"
                    )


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
