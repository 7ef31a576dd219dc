"""From which magnitude the trigonometry no longer knows the angle."""

import numpy as np

from ...catalogue import Kernel
from ...floats import F32
from ...oracle import Sample
from .evidence import NOT_DETERMINED, Finding, Groups

#: An output has collapsed if it is out by more than this; for `tan`, if its angle is.
_LOST = 1 / 16

# Range reduction in float32 holds out until about here, so smaller operands cannot clear a device.
_TELLING_BINADE = 24

# A collapse takes at least a fifth of the lanes in so many sampled binades from its start.
_NEAR_BINADES = 8


class Collapse:
    KERNELS = ("sin", "cos", "tan")

    def __init__(self, kernel: Kernel) -> None:
        # By the operand's binade. The smallest lost lane speaks, and the largest sound one.
        self._kernel, self._lost, self._sound = kernel, Groups(), Groups()

    def add(self, sample: Sample) -> None:
        sample = sample[np.isfinite(sample.operands[0]) & (np.abs(sample.operands[0]) >= 1)]
        out, right = sample.out, F32.values(sample.right.bits)
        apart = (
            np.sin(np.arctan(out) - np.arctan(right)) if self._kernel.name == "tan" else out - right
        )
        is_sound = np.abs(apart) <= _LOST
        size = (sample.operand_bits[0] & F32.magnitude_mask).astype(np.int64)
        binade = (size >> F32.fraction_width) - 127
        self._lost.add(sample[~is_sound], binade[~is_sound], -size[~is_sound])
        self._sound.add(sample[is_sound], binade[is_sound], size[is_sound])

    def findings(self) -> list[Finding]:
        lost, sound = self._lost, self._sound
        about, lanes = ("collapse", self._kernel.name), lost.lanes.total() + sound.lanes.total()
        for binade in sorted(lost.lanes):
            # One wrong lane among right ones is a fault of another kind.
            near = sorted(b for b in {*lost.lanes, *sound.lanes} if b >= binade)[:_NEAR_BINADES]
            if 4 * sum(lost.lanes[b] for b in near) >= sum(sound.lanes[b] for b in near):
                below = [b for b in sound.lanes if b < binade]
                witnesses = [lost.witness(binade), *([sound.witness(*below)] if below else [])]
                return [Finding(*about, f"from 2^{binade}", lanes, witnesses)]
        if not lanes:
            return [Finding(*about)]
        reach = max(sound.lanes)
        witnesses = [sound.witness(reach), *([lost.witness(*lost.lanes)] if lost.lanes else [])]
        finding = "none" if reach >= _TELLING_BINADE else NOT_DETERMINED
        note = f"sound below 2^{reach + 1}" + ", but for isolated lanes" * bool(lost.lanes)
        return [Finding(*about, finding, lanes, witnesses, note)]
