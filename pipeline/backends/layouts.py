"""Calling a function on the same lanes in several layouts, since libraries have a path for each.

Where the layouts disagree, the output that is farthest from the reference is kept.
"""

import itertools
import logging
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from .. import oracle
from ..catalogue import Kernel
from ..exceptions import SystemFailure
from ..floats import Bits, Mask, distance
from .array_libraries import Array, NumpyArrays

log = logging.getLogger(__name__)

#: Takes an array for each operand, and returns the words of the outputs.
Call = Callable[[Sequence[Array]], Array]

OTHER_LAYOUTS = ("strided", "reversed", "odd-length")
#: Shorter than a vector, and one short of whole vectors, so that a loop's tail does the work.
_SHORT_PIECES = (1, 3, 7, 15, 31, 63)
#: The short pieces recur at evenly spaced places, since neighbouring lanes may be much alike. A
#: sweep's large batches have fewer such places each, because there are so many batches.
_PLACES, _PLACES_IN_LARGE_BATCH, _LARGE_BATCH = 32, 2, 1 << 19
NOT_TRIED = "%s is not tried on %s arrays: %s"
#: A sweep has many batches, so a layout is warned of again only when its count has grown so much.
_GROWTH_TO_WARN = 100


class FunctionRaised(SystemFailure):
    """A function may refuse a layout in this way. It may not give a malformed result."""


class Layouts:
    """Runs one kernel's batches, and keeps the counts for its warnings."""

    def __init__(self, kernel: Kernel, via_f32: bool) -> None:
        self._kernel, self._via_f32 = kernel, via_f32
        self._accepted = list(OTHER_LAYOUTS)
        self._lanes, self._differing, self._warned = 0, Counter[str](), Counter[str]()

    def outputs(self, arrays: NumpyArrays, rows: Sequence[Array], call: Call) -> Array:
        """The outputs' words, given a row of words for each operand."""
        operands = arrays.operands(self._kernel, rows, self._via_f32)
        count = len(rows[0])

        def given(arrange: Callable[[Array], Array]) -> list[Array]:
            """New arrays each time, because the function may write to them."""
            return [arrange(arrays.packed(w, width)).view(kind) for w, width, kind in operands]

        def laid_out(layout: str) -> Array:
            if layout == "strided":
                steps = itertools.count(2)  # Each operand has another stride.
                return call(given(lambda array: arrays.strided(array, next(steps))))
            if layout == "reversed":
                return arrays.reversed(call(given(arrays.reversed)))
            whole = given(lambda array: array)
            return arrays.joined([call([a[piece] for a in whole]) for piece in _odd_pieces(count)])

        usual = call(given(lambda array: array))
        self._lanes += count
        others = []
        for layout in list(self._accepted) if count else []:
            try:
                found = laid_out(layout)
            except FunctionRaised as refusal:
                log.warning(NOT_TRIED, self._kernel.name, layout, refusal)
                self._accepted.remove(layout)
                continue
            if len(lanes := self._disagreeing(arrays, usual, found)):
                self._count(layout, len(lanes))
                others.append((lanes, arrays.to_host(found[lanes])))
        for lanes, out_bits in others:
            operand_bits = np.array([arrays.to_host(row[lanes]) for row in rows])
            kept = arrays.to_host(usual[lanes])
            is_worse = _is_worse(self._kernel, operand_bits, out_bits, kept)
            usual[lanes] = arrays.from_host(np.where(is_worse, out_bits, kept))
        return usual

    def _disagreeing(self, arrays: NumpyArrays, left: Array, right: Array) -> Array:
        """The lanes' positions. Two NaNs agree, whatever their bits."""
        lanes, dtype = arrays.positions(left != right), self._kernel.dtype
        if len(lanes) and self._kernel.is_float:
            return lanes[~(dtype.is_nan(left[lanes]) & dtype.is_nan(right[lanes]))]
        return lanes

    def _count(self, layout: str, lanes: int) -> None:
        self._differing[layout] += lanes
        if self._differing[layout] >= _GROWTH_TO_WARN * self._warned[layout]:
            self._warned[layout] = self._differing[layout]
            log.warning(
                "%s gives other outputs on %s arrays than on contiguous ones, in %s of %s lanes so "
                "far. The output farthest from the reference is kept.",
                self._kernel.name, layout, f"{self._differing[layout]:,}", f"{self._lanes:,}",
            )  # fmt: skip


def _odd_pieces(count: int) -> list[slice]:
    places = _PLACES if count < _LARGE_BATCH else _PLACES_IN_LARGE_BATCH
    places = max(min(places, count // (4 * sum(_SHORT_PIECES))), 1)
    ends = [0]
    for stop in (count * place // places for place in range(1, places + 1)):
        start = ends[-1]
        ends += [start + end for end in itertools.accumulate(_SHORT_PIECES) if start + end < stop]
        ends += [stop] if (stop - ends[-1]) % 2 else [stop - 1, stop]
    return list(itertools.starmap(slice, itertools.pairwise(ends)))


def _is_worse(kernel: Kernel, operand_bits: Bits, left: Bits, right: Bits) -> Mask:
    """Whether `left` has the larger error. If the errors are equal, whether `right` is exact."""
    reference = oracle.reference(kernel, operand_bits)

    def error(out_bits: Bits) -> np.typing.NDArray[np.float64]:
        if not kernel.is_float:
            return np.zeros(len(out_bits))
        beside = reference.beside(kernel.dtype, out_bits)
        errors = distance.error(kernel.dtype, out_bits, beside.bits, beside.residual)
        return np.where(np.isnan(errors), np.inf, errors)

    ours, theirs = error(left), error(right)
    is_worse: Mask = (ours > theirs) | ((ours == theirs) & (right == reference.bits))
    return is_worse & reference.defined
