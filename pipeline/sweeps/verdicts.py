"""A verdict on every input of a sweep.

Its statistics prove most binades. The device runs the others again, for the host to judge.
"""

import logging
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..analysis.check import Judged, Profile, Tally, Verdict, binades, judge, unjudged_note
from ..backends.sweep_protocol import Sweeper
from ..exceptions import SystemFailure
from ..floats import Bits, Mask
from ..oracle import Sample
from . import results
from .kernel_sweep import Advance, Outcome
from .plan import Share
from .tally import checksum

log = logging.getLogger(__name__)

_CHUNK_LANES = 1 << 16  # As in the oracle, which then starts no threads of its own.
_MOST_THREADS = 8
_UNSTEADY = "the device gave other bits when it ran some inputs again"


@dataclass(frozen=True)
class Findings:
    tally: Tally
    #: Whether every block gave the bits that it gave the first time.
    is_steady: bool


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
        sample = Sample.of(outcome.plan.kernel, kept.operand_bits, kept.out_bits)
        tally, unproven = binades.from_statistics(profile, rows, sample)
        return cls(profile, outcome, tally, unproven)

    @property
    def unproven_lanes(self) -> int:
        return sum(self.unproven.values())

    def wanted(self, share: Share) -> Mask:
        plan = self.outcome.plan
        return np.isin(plan.binades, list(self.unproven)) & plan.blocks_of(share)

    def examine(self, sweeper: Sweeper, share: Share, advance: Advance) -> Findings:
        """Run a share of the unproven blocks again."""
        plan, is_steady = self.outcome.plan, True
        tally = Tally(plan.kernel.name)
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
            for block, operand_bits, out_bits in plan.outputs(sweeper, self.wanted(share)):
                cuts = range(_CHUNK_LANES, len(out_bits), _CHUNK_LANES)
                chunks = np.split(operand_bits, cuts, axis=1), np.split(out_bits, cuts)
                for judged in pool.map(self._judge, *chunks):
                    tally.add(judged)
                first_time = self.outcome.tally.checksums[block]
                is_steady &= bool(checksum(operand_bits[0], out_bits) == first_time)
                advance(len(out_bits))
        return Findings(tally, is_steady)

    def decide(self, findings: Sequence[Findings]) -> Verdict:
        """From those of every share."""
        plan, tally = self.outcome.plan, self.tally
        if sum(found.tally.counts["lanes"] for found in findings) != self.unproven_lanes:
            raise SystemFailure(f"not every unproven lane of {plan.kernel.name} was judged once")
        for found in findings:
            tally.counts.update(found.tally.counts)
            row = found.tally.row(plan.coverage)
            for role in ("worst", "badly_wrong"):
                if inputs := row[f"{role}_inputs"]:
                    out_bits = np.array([row[f"{role}_output"]], np.uint32)
                    tally.nominate(self._judge(np.array(inputs, np.uint32)[:, None], out_bits))
        if all(found.is_steady for found in findings):
            row = tally.row(plan.coverage)
            note = None if row["judged"] else unjudged_note(self.profile, plan.kernel.name)
            return row | {"note": note}
        # What it did the first time was never judged, and may have been what kept these unproven.
        log.warning("%s fails, since %s", plan.kernel.name, _UNSTEADY)
        return tally.row(plan.coverage, _UNSTEADY) | {"verdict": "fail"}

    def _judge(self, operand_bits: Bits, out_bits: Bits) -> Judged:
        return judge(self.profile, Sample.of(self.outcome.plan.kernel, operand_bits, out_bits))
