"""Judging the output of a case that is made of copies, against its original's golden output."""

from typing import Any

import numpy as np

from ...floats import Bits
from ..ops.cases import Case
from ..ops.copies import Block, copied, for_each_block
from ..ops.interface import OUT
from ..ops.key import Key
from .golden import Allowance, Comparison, Golden


def first_copy(key: Key, case: Case, output: Bits) -> Bits:
    """The outputs of the original's own slices, which come first along each axis."""
    return output[tuple(map(slice, key.out_shape(case.original or case.sizes)))]


def last_copy(key: Key, case: Case, output: Bits) -> Bits:
    for position, axis in enumerate(key.axes_of(OUT)):
        if axis in case.copies:
            from_the_end = np.unique(case.copies[axis][::-1], return_index=True)[1]
            output = output.take(-1 - from_the_end, position)
    return output


def with_other_copies(
    first: Comparison, key: Key, case: Case, output: Bits, golden: Golden, allowance: Allowance
) -> Comparison:
    """Extend the comparison of the first copy to the whole output.

    Most kernels give every copy the same bits. Only the elements that differ from the first copy
    are judged again, unless the first copy is wrong, when all are, so that the count is exact.
    """
    axes, original = key.axes_of(OUT), np.ascontiguousarray(first_copy(key, case, output))
    places, inputs = np.arange(original.size).reshape(original.shape), same_shaped_input(key, case)

    def compare(block: Block) -> Comparison | None:
        found = output[block]
        chosen = np.flatnonzero(
            (found != copied(original, axes, case.copies, block)) | bool(first.violations)
        )
        if not len(chosen):
            return None

        def place_of(index: int) -> list[int]:
            within = np.unravel_index(chosen[index], found.shape)
            return [part.start + at for part, at in zip(block, within, strict=True)]

        sources = copied(places, axes, case.copies, block).take(chosen)
        given = None if inputs is None else inputs.take(sources)
        return golden.at(sources).compare(found.take(chosen), allowance, given, place_of)

    others = [each for each in for_each_block(compare, output.shape) if each is not None]
    undefined = _count_in_copies(golden.reference.is_undefined, axes, case)
    fell = _count_in_copies(golden.fell_to_tier4, axes, case)
    counts: dict[str, Any] = {
        "elements": output.size - undefined,
        "undefined": undefined,
        "tier4_elements": fell,
    }
    return first._replace(violations=0, incomparable=0, **counts).joined(others)


def same_shaped_input(key: Key, case: Case) -> Bits | None:
    has_same_axes = "x" in case.operands and key.axes_of("x") == key.axes_of(OUT)
    return case.operands["x"] if has_same_axes else None


def _count_in_copies(mask: Any, axes: tuple[str, ...], case: Case) -> int:
    if mask is None:
        return 0
    for axis in reversed(axes):
        mask = mask @ np.bincount(case.copies[axis]) if axis in case.copies else mask.sum(-1)
    return int(mask)
