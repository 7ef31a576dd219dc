"""The NaNs that a kernel returns when none of its operands is a NaN."""

from collections import Counter

import numpy as np

from ...catalogue import Kernel
from ...floats import F32
from ...oracle import Sample
from .evidence import Finding, GroupsByRun

_MOST_NAMED = 4


class GeneratedNans:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel, self._groups = kernel, GroupsByRun()
        self._lanes = Counter[int]()

    def add(self, sample: Sample) -> None:
        floats = sample.operand_bits[: self._kernel.float_operands]
        is_made = F32.is_nan(sample.out_bits) & ~F32.is_nan(floats).any(axis=0)
        self._lanes += sample.count_by_run(is_made)
        sample = sample[is_made]
        # Some devices leave operand bits in the NaN, so keep only a few patterns of each run.
        run_starts = sample.runs.astype(np.int64) << 32
        distinct, places = np.unique(run_starts | sample.out_bits, return_inverse=True)
        rank_in_run = places - np.searchsorted(distinct, run_starts)
        sample = sample[rank_in_run <= _MOST_NAMED]
        self._groups.add(sample, np.ones(len(sample), bool), sample.out_bits)

    def findings(self, run: int) -> list[Finding]:
        groups = self._groups[run]
        patterns = sorted(groups.lanes)
        if not patterns:
            return [Finding("nan_made", self._kernel.name)]
        named = " or ".join(f"{bits:#010x}" for bits in patterns)
        finding = named if len(patterns) <= _MOST_NAMED else "varies"
        witnesses = [groups.witness(bits) for bits in patterns[:_MOST_NAMED]]
        return [Finding("nan_made", self._kernel.name, finding, self._lanes[run], witnesses)]
