"""Collecting one table's targets from several binades, under the reading that they agree on."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, TypeVar

import numpy as np

from .... import oracle
from ....catalogue import Kernel
from ....floats import Doubles, FloatFormat
from ..evidence import Evidence, Observed
from ..float_steps import Rounding
from ..rules import Rule
from ..tables import Integers, Targets

#: A reading is refused if more than this share of the lanes contradict the others.
_MOST_CONFLICTS = 0.02
#: With no more conflicts than this, no other reading is tried.
_NEGLIGIBLE_CONFLICTS = 16
_MOST_BINADES = 8
#: A table is complete if at least half of each of this many parts is known.
_PARTS = 64

#: Operands at which to recognise a kernel's function. Every format holds them exactly.
OPERANDS = np.array([0.375, 0.75, 1.25, 1.75, 2.5])


class Reading(Protocol):
    """One guess at how a device's inputs and outputs relate to its table."""

    def targets(self, lanes: Observed) -> tuple[Integers, Targets]:
        """For each lane that shows anything, the table's index and the values that would fit."""


AnyReading = TypeVar("AnyReading", bound=Reading)


def exact_values(kernel: Kernel, operands: Doubles = OPERANDS) -> Doubles:
    return oracle.unrounded(kernel, kernel.operand_dtype.round(operands)[None])


def computes(kernel: Kernel, function: Callable[[Doubles], Doubles]) -> bool:
    return bool(np.allclose(exact_values(kernel), function(OPERANDS), rtol=1e-9))


def whole_binades(evidence: Evidence, preferred: Iterable[int]) -> list[int]:
    """Of these exponents, those that are known whole, as binades. The positive ones come first."""
    dtype = evidence.kernel.operand_dtype
    fields = [e + dtype.bias for e in preferred if dtype.min_exponent <= e <= dtype.max_exponent]
    binades = [sign + field for sign in (0, dtype.binades // 2) for field in fields]
    return [binade for binade in binades if evidence.is_whole(binade)]


def finite_samples(evidence: Evidence) -> Observed:
    """Every binade's sample, without the inputs that are zero, infinite or NaN."""
    dtype, lanes = evidence.kernel.operand_dtype, Observed.joined([*evidence.samples.values()])
    return lanes[dtype.is_finite(lanes.inputs) & ~dtype.is_zero(lanes.inputs)]


def is_normal(dtype: FloatFormat, magnitudes: Integers) -> Integers:
    return np.flatnonzero((magnitudes > dtype.fraction_mask) & (magnitudes <= dtype.largest_bits))


def gather(
    evidence: Evidence, binades: Sequence[int], readings: Sequence[AnyReading], compared: int = 2
) -> tuple[AnyReading, Targets] | None:
    """The reading under which the first `compared` binades agree best, and the table's targets.

    Later binades are read only while some index is unknown.
    """
    best: tuple[float, AnyReading, Targets] | None = None
    for reading in readings if binades else ():
        targets = Targets.unknown(evidence.kernel.operand_dtype.smallest_normal_bits)
        conflicts = sum(_take_in(targets, reading, evidence.lanes(b)) for b in binades[:compared])
        if best is None or conflicts < best[0]:
            best = conflicts, reading, targets
        if conflicts <= _NEGLIGIBLE_CONFLICTS * len(targets) >> 23:
            break
    if best is None or best[0] > _MOST_CONFLICTS * len(best[2]) * len(binades[:compared]):
        return None
    _, reading, targets = best
    for binade in binades[compared:_MOST_BINADES]:
        if targets.is_known.all():
            break
        _take_in(targets, reading, evidence.lanes(binade))
    return (reading, targets) if targets.is_known.any() else None


def is_complete(targets: Targets) -> bool:
    """Whether enough is known throughout a table for its pieces to give the rest."""
    return bool(targets.is_known.reshape(min(_PARTS, len(targets)), -1).mean(axis=1).min() >= 0.5)


def best_rounding(
    rule_with: Callable[[Rounding], Rule], dtype: FloatFormat, lanes: Observed
) -> tuple[Rounding, tuple[str, ...]]:
    """The handling of underflow and overflow that fits best, and what the lanes show of it."""
    misses = {each: len(lanes.missed_by(rule_with(each))) for each in Rounding.variants(dtype)}
    best = [each for each in misses if misses[each] == min(misses.values())]
    sentences = {each.on_underflow for each in best}, {each.on_overflow for each in best}
    return best[0], tuple(possible.pop() for possible in sentences if len(possible) == 1)


def _take_in(targets: Targets, reading: Reading, lanes: Observed) -> int:
    """Returns the number of conflicts."""
    return sum(targets.narrow(*reading.targets(chunk)) for chunk in lanes.chunks())
