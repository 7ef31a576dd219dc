"""A verdict on every input of a sweep.

Its statistics prove most binades. The device runs the others again, for the host to judge.
"""

import logging
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..backends.screening import Sweeper
from ..floats.bits import Bits
from ..verdicts import Judged, Profile, Tally, Verdict, binades, judge
from . import results
from .driver import Advance, Outcome
from .tally import checksum

log = logging.getLogger(__name__)

_CHUNK_LANES = 1 << 16  # As in the oracle, which then starts no threads of its own.
_MOST_THREADS = 8
_UNSTEADY = "the device gave other bits when it ran some inputs again"


@dataclass(frozen=True)
class Case:
    profile: Profile
    outcome: Outcome
    tally: Tally
    #: Lanes, by binade.
    unproven: dict[int, int]

    @classmethod
    def of(cls, profile: Profile, outcome: Outcome) -> Self:
        rows, kept = results.statistics(outcome).to_pylist()[1:], results.kept_lanes(outcome)
        tally, unproven = binades.from_statistics(profile, outcome.plan.kernel, rows, kept)
        return cls(profile, outcome, tally, unproven)

    @property
    def unproven_lanes(self) -> int:
        return sum(self.unproven.values())

    def decide(self, sweeper: Sweeper, advance: Advance) -> Verdict:
        plan, tally, is_steady = self.outcome.plan, self.tally, True
        wanted = np.isin(plan.binades, list(self.unproven))
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
            for block, operand_bits, out_bits in plan.outputs(sweeper, wanted):
                cuts = range(_CHUNK_LANES, len(out_bits), _CHUNK_LANES)
                chunks = np.split(operand_bits, cuts, axis=1), np.split(out_bits, cuts)
                for judged in pool.map(self._judge, *chunks):
                    tally.add(plan.kernel, judged)
                first_time = self.outcome.tally.checksums[block]
                is_steady &= bool(checksum(operand_bits[0], out_bits) == first_time)
                advance(len(out_bits))
        if is_steady:
            return tally.row(plan.coverage)
        # What it did the first time was never judged, and may have been what kept these unproven.
        log.warning("%s fails, since %s", plan.kernel.name, _UNSTEADY)
        return tally.row(plan.coverage, _UNSTEADY) | {"verdict": "fail"}

    def _judge(self, operand_bits: Bits, out_bits: Bits) -> Judged:
        return judge(self.profile, self.outcome.plan.kernel, operand_bits, out_bits)
