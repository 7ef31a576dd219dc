"""How many bits an approximate kernel's results have, and how many of them are right."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from ...catalogue import Kernel
from ...floats import F32, Bits
from ...floats.rounding import RESIDUAL_UNITS
from ...oracle import Sample
from .evidence import NOT_DETERMINED, Finding, GroupsByRun
from .predictions import has_normal_operands, is_within

#: Results are short by chance on half of all lanes, so this many must be short to show a rule.
_CONCLUSIVE_LANES = 16
#: A group's key is its lanes' accurate bits times this, plus their significant bits. The latter are
#: 0 for an output that is not a normal float.
_WIDTHS = F32.precision + 1


class Precision:
    TRAITS = ("significant_bits", "accurate_bits")

    def __init__(self, kernel: Kernel) -> None:
        self._kernel, self._groups = kernel, GroupsByRun()
        #: By run, the lanes whose output has fewer significant bits than the reference.
        self._shortened = Counter[int]()

    def add(self, sample: Sample) -> None:
        # A binade is left out at each end, since an error there could underflow or overflow.
        is_ordinary = is_within(sample.right.bits, F32.min_exponent + 1, F32.max_exponent)
        is_ordinary &= has_normal_operands(sample)
        is_normal = is_within(sample.out_bits, F32.min_exponent, F32.max_exponent + 1)
        widths = _significant_bits(sample.out_bits) * is_normal
        is_wrong = ~sample.is_right & is_ordinary
        errors, accurate = np.zeros(len(sample)), np.full(len(sample), F32.precision)
        if len(wrong := sample[is_wrong]):
            errors[is_wrong] = _relative_errors(wrong)
            accurate[is_wrong] = np.clip(np.floor(-np.log2(errors[is_wrong])), 0, F32.precision)
            is_shortened = widths[is_wrong] < _significant_bits(wrong.right.bits)
            self._shortened += wrong.count_by_run(is_shortened & is_normal[is_wrong])
        self._groups.add(sample, is_ordinary, accurate * _WIDTHS + widths, errors)

    def findings(self, run: int) -> list[Finding]:
        return [self._width(run), self._accuracy(run)]

    def _width(self, run: int) -> Finding:
        about, groups = ("significant_bits", self._kernel.name), self._groups[run]
        if not (widths := {key: key % _WIDTHS for key in groups.lanes if key % _WIDTHS}):
            return Finding(*about)
        most, lanes = max(widths.values()), sum(groups.lanes[key] for key in widths)
        witnesses = [groups.witness(max(key for key in widths if widths[key] == most))]
        if most == F32.precision or self._shortened[run] >= _CONCLUSIVE_LANES:
            return Finding(*about, str(most), lanes, witnesses)
        return Finding(*about, NOT_DETERMINED, lanes, witnesses, f"at least {most}")

    def _accuracy(self, run: int) -> Finding:
        about, groups = ("accurate_bits", self._kernel.name), self._groups[run]
        if not groups.lanes:
            return Finding(*about)
        keys, counts = zip(*sorted(groups.lanes.items()), strict=True)
        median = keys[np.searchsorted(np.cumsum(counts), sum(counts) / 2, side="right")] // _WIDTHS
        note = f"half of the lanes of {self._kernel.name} have {median} or more"
        return Finding(*about, str(keys[0] // _WIDTHS), sum(counts), [groups.witness(*keys)], note)


def _significant_bits(bits: Bits) -> NDArray[np.intp]:
    """From a normal float's leading 1 to its last 1."""
    significand = bits | F32.smallest_normal_bits
    trailing_zeros = np.bitwise_count(~significand & significand - 1)
    return np.asarray(F32.precision - trailing_zeros, np.intp)


def _relative_errors(sample: Sample) -> NDArray[np.float64]:
    right, residual = F32.values(sample.right.bits), sample.right.residual
    gap = F32.gap(F32.values(sample.right.bits - (residual < 0)))
    exact = right + np.sign(right) * gap * (residual / RESIDUAL_UNITS)
    errors = np.abs((sample.out - exact) / exact)
    return np.where(np.isnan(errors), np.inf, errors)
