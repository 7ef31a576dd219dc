"""Judging every lane of a kernel that has no table, as in a search, by a profile.

The sweep's statistics may prove that a binade passes. The device runs the other binades again, and
the host judges their outputs one by one.
"""

import logging
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..analysis.check import Judged, Profile, Tally, Verdict, binades, judge, unbounded, with_note
from ..backends.sweep_protocol import CLASSES
from ..catalogue.inputs import has_few_inputs
from ..catalogue.inputs.blocks import checksum_keys
from ..exceptions import SystemFailure
from ..floats import Bits, Mask
from ..oracle import Sample
from ..oracle.reference import CHUNK_LANES
from .certified import with_references
from .plan import Shard
from .results import KernelResult, kept_lanes, statistics
from .tally import checksum

log = logging.getLogger(__name__)

_MOST_THREADS = 8
_NOT_REPEATABLE = "the device gave other bits when it ran some inputs again"


@dataclass(frozen=True)
class RerunResult:
    tally: Tally
    #: Whether every block gave the same bits as it did in the sweep.
    is_repeatable: bool


@dataclass(frozen=True)
class ProfileCheck:
    """One kernel's verdict, while it is being worked out."""

    profile: Profile
    result: KernelResult
    #: The lanes that the statistics prove.
    tally: Tally
    #: The number of lanes in each of the other binades.
    unproven: dict[int, int]
    #: The binades in which the host need judge only the lanes that `unbounded.may_fail`.
    plain: frozenset[int] = frozenset()

    @classmethod
    def of(cls, profile: Profile, result: KernelResult) -> Self:
        if has_few_inputs(result.plan.kernel):  # The host has every lane, so none needs a proof.
            lanes = result.tally.counts[:, : len(CLASSES)].sum(axis=1)
            return cls(
                profile, result, Tally(result.plan.kernel.name), dict(enumerate(lanes.tolist()))
            )
        binade_rows, kept = statistics(result).to_pylist()[1:], kept_lanes(result)
        sample = Sample.of(result.plan.kernel, kept.operand_bits, kept.out_bits)
        plain = unbounded.plain_binades(profile, result.plan.kernel, binade_rows)
        return cls(profile, result, *binades.from_statistics(profile, binade_rows, sample), plain)

    @property
    def unproven_lanes(self) -> int:
        return sum(self.unproven.values())

    def unproven_blocks(self, shard: Shard) -> Mask:
        plan = self.result.plan
        return np.isin(plan.binades, list(self.unproven)) & plan.blocks_of(shard)

    def judge_blocks(
        self, blocks: Iterable[tuple[int, Bits, Bits]], advance: Callable[[int], None]
    ) -> RerunResult:
        """Judge blocks that were run again, each given as its position, operands and outputs."""
        tally, is_repeatable = Tally(self.result.plan.kernel.name), True
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
            for block, operand_bits, out_bits in blocks:
                operands, outputs = self._doubtful(block, operand_bits, out_bits)
                tally.add_unseen(len(out_bits) - len(outputs), unjudged=0)
                # The oracle starts no threads of its own for a chunk of this size.
                chunks = [slice(n, n + CHUNK_LANES) for n in range(0, len(outputs), CHUNK_LANES)]
                parts = (
                    [operands[:, chunk] for chunk in chunks],
                    [outputs[chunk] for chunk in chunks],
                )
                for judged in pool.map(self._judge, *parts):
                    tally.add(judged)
                keys = checksum_keys(self.result.plan.kernel, operand_bits)
                first_checksum = self.result.tally.checksums[block]
                is_repeatable &= bool(checksum(keys, out_bits) == first_checksum)
                advance(len(out_bits))
        return RerunResult(tally, is_repeatable)

    def decide(self, reruns: list[RerunResult]) -> Verdict:
        """Combine the proven lanes with the results of every shard."""
        plan, tally, sample = self.result.plan, self.tally, self.result.sample
        parts = [rerun.tally for rerun in reruns]
        if sample is not None:  # The host has a search's sample already, so it was not run again.
            parts.append(Tally(plan.kernel.name))
            is_left = sample.right.defined & binades.lie_in(sample, self.unproven)
            parts[-1].add(judge(self.profile, sample[is_left]))
        if sum(part.counts["lanes"] for part in parts) != self.unproven_lanes:
            raise SystemFailure(f"not every unproven lane of {plan.kernel.name} was judged once")
        for part in parts:
            tally.merge(part)
        if all(rerun.is_repeatable for rerun in reruns):
            return with_note(self.profile, tally.row(plan.coverage))
        # The first outputs were never judged, and they may be why these binades were unproven.
        log.warning("%s fails, since %s", plan.kernel.name, _NOT_REPEATABLE)
        return tally.row(plan.coverage, _NOT_REPEATABLE) | {"verdict": "fail"}

    def _doubtful(self, block: int, operand_bits: Bits, out_bits: Bits) -> tuple[Bits, Bits]:
        """Those of a block's lanes that are not known to pass."""
        plan = self.result.plan
        if plan.binades[block] not in self.plain:
            return operand_bits, out_bits
        chosen = unbounded.may_fail(self.profile, plan.kernel, operand_bits)
        return operand_bits.compress(chosen, axis=1), out_bits[chosen]

    def _judge(self, operand_bits: Bits, out_bits: Bits) -> Judged:
        return judge(self.profile, with_references(self.result.plan.kernel, operand_bits, out_bits))
