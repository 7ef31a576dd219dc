"""The magnitude from which range reduction fails, so that sin, cos and tan collapse."""

import numpy as np

from ...catalogue import Kernel
from ...floats import F32
from ...oracle import Sample
from .evidence import NOT_DETERMINED, Finding, GroupsByRun

#: An output has collapsed if it is off by more than this. For `tan`, the angle is compared.
_COLLAPSE_ERROR = 1 / 16

# Range reduction in float32 works up to about here, so smaller operands cannot rule out a collapse.
_CONCLUSIVE_BINADE = F32.precision

# A collapse needs a fifth of the lanes to be wrong, over this many sampled binades from its start.
_NEAR_BINADES = 8


class Collapse:
    KERNELS = ("sin", "cos", "tan")

    def __init__(self, kernel: Kernel) -> None:
        # By binade. The witnesses are the smallest wrong operand and the largest accurate one.
        self._kernel, self._wrong, self._accurate = kernel, GroupsByRun(), GroupsByRun()

    def add(self, sample: Sample) -> None:
        sample = sample[np.isfinite(sample.operands[0]) & (np.abs(sample.operands[0]) >= 1)]
        out, right = sample.out, F32.values(sample.right.bits)
        is_tan = self._kernel.name == "tan"
        apart = np.sin(np.arctan(out) - np.arctan(right)) if is_tan else out - right
        is_accurate = np.abs(apart) <= _COLLAPSE_ERROR
        size = (sample.operand_bits[0] & F32.magnitude_mask).astype(np.int64)
        binade = (size >> F32.fraction_width) - F32.max_exponent
        self._wrong.add(sample, ~is_accurate, binade, -size)
        self._accurate.add(sample, is_accurate, binade, size)

    def findings(self, run: int) -> list[Finding]:
        wrong, accurate = self._wrong[run], self._accurate[run]
        about, lanes = ("collapse", self._kernel.name), wrong.lanes.total() + accurate.lanes.total()
        for binade in sorted(wrong.lanes):
            # One wrong lane among right ones is a fault of another kind.
            near = sorted(b for b in {*wrong.lanes, *accurate.lanes} if b >= binade)[:_NEAR_BINADES]
            if 4 * sum(wrong.lanes[b] for b in near) >= sum(accurate.lanes[b] for b in near):
                below = [b for b in accurate.lanes if b < binade]
                witnesses = [wrong.witness(binade), *([accurate.witness(*below)] if below else [])]
                return [Finding(*about, f"from 2^{binade}", lanes, witnesses)]
        if not lanes:
            return [Finding(*about)]
        reach = max(accurate.lanes)
        witnesses, note = [accurate.witness(reach)], f"sound below 2^{reach + 1}"
        if wrong.lanes:
            witnesses.append(wrong.witness(*wrong.lanes))
            note += ", but for isolated lanes"
        finding = "none" if reach >= _CONCLUSIVE_BINADE else NOT_DETERMINED
        return [Finding(*about, finding, lanes, witnesses, note)]
