"""The NaNs that a kernel returns when none of its operands is a NaN."""

import numpy as np

from ...catalogue import Kernel
from ...floats import F32
from ...oracle import Sample
from .evidence import Finding, LaneGroups

_MOST_NAMED = 4


class GeneratedNans:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel, self._groups = kernel, LaneGroups()
        self._lanes = 0

    def add(self, sample: Sample) -> None:
        sample = sample[F32.is_nan(sample.out_bits) & ~F32.is_nan(sample.operand_bits).any(axis=0)]
        self._lanes += len(sample)
        # Some devices leave operand bits in the NaN, so keep only a few distinct patterns.
        sample = sample[np.isin(sample.out_bits, np.unique(sample.out_bits)[: _MOST_NAMED + 1])]
        self._groups.add(sample, sample.out_bits)

    def findings(self) -> list[Finding]:
        patterns = sorted(self._groups.lanes)
        if not patterns:
            return [Finding("nan_made", self._kernel.name)]
        named = " or ".join(f"{bits:#010x}" for bits in patterns)
        finding = named if len(patterns) <= _MOST_NAMED else "varies"
        witnesses = [self._groups.witness(bits) for bits in patterns[:_MOST_NAMED]]
        return [Finding("nan_made", self._kernel.name, finding, self._lanes, witnesses)]
