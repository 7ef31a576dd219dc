"""What a sweep of one kernel has found so far. This is all its state, so it can be resumed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..backends import sweep_protocol
from ..backends.sweep_protocol import (
    CLASSES,
    COUNTS,
    HISTOGRAM,
    NO_LANE,
    PICK,
    STEPS,
    TOTAL_ULP,
    VERDICT_COUNTS,
    VERDICTS,
    Records,
    Role,
    ScreenResult,
    words,
)
from ..catalogue.inputs import blocks
from ..catalogue.inputs.blocks import BINADES, BLOCK_LANES
from ..exceptions import SystemFailure
from ..floats import INCOMPARABLE, Bits, Doubles, Mask, distance
from ..oracle import Sample
from ..oracle.grading import Summary
from ..oracle.reference import CHUNK_LANES
from ..parallel.tasks import cores
from . import backward_steps, certified, verdicts
from .plan import Indices, Launch, Plan

if TYPE_CHECKING:
    from ..analysis.check import Tally
    from ..analysis.check.segments.limits import SegmentLimits

T = TypeVar("T")

_FEW_LANES = 64
_MOST_THREADS = 8
_MOST_PENDING = 4 * CHUNK_LANES


@dataclass
class SweepTally:
    #: For each binade: the counts of `sweep_protocol`.
    counts: NDArray[np.int64]
    #: These six have an entry for each block.
    done: Mask
    checksums: Bits
    picks: Records
    steps: Records
    #: The ulp and the error of the worst lane that the host judged, or -1 if it judged none.
    host_worst: Doubles
    #: Of the lanes that the host judged, the one with the largest error. With none, that is -1.
    host_peaks: Records
    #: Certified lanes, which include all those that will be reported.
    kept: Records
    #: Under a profile: the VERDICT_COUNTS that the host has made, the best witnesses among those
    #: lanes, and the operand and output of each lane that it has yet to judge.
    host_verdicts: NDArray[np.int64]
    witnesses: Records
    pending: Bits

    @classmethod
    def empty(cls, plan: Plan) -> Self:
        picks = np.zeros((len(plan.specs), len(Role)), PICK)
        picks["offset"] = NO_LANE
        peaks = np.zeros(len(picks), certified.CERTIFIED)
        peaks["error"] = -1
        return cls(
            np.zeros((BINADES, COUNTS), np.int64),
            np.zeros(len(picks), bool),
            np.zeros(len(picks), np.uint32),
            picks,
            np.zeros(len(picks), STEPS),
            np.full((len(picks), 2), -1.0),
            peaks,
            np.zeros(0, certified.CERTIFIED),
            np.zeros(len(VERDICT_COUNTS), np.int64),
            np.zeros(0, verdicts.WITNESS),
            np.zeros((0, 2), np.uint32),
        )

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        """Merge shards, which together must have done every block exactly once."""
        if (np.sum([part.done for part in parts], axis=0) != 1).any():
            raise SystemFailure("the shards of a sweep did not cover each of its blocks once")
        first, *others = parts
        if not others:
            return first
        whole = cls(
            np.sum([part.counts for part in parts], axis=0),
            np.ones_like(first.done),
            first.checksums.copy(),
            first.picks.copy(),
            first.steps.copy(),
            first.host_worst.copy(),
            first.host_peaks.copy(),
            np.concatenate([part.kept for part in parts]),
            np.sum([part.host_verdicts for part in parts], axis=0),
            verdicts.best_witnesses(np.concatenate([part.witnesses for part in parts])),
            np.concatenate([part.pending for part in parts]),
        )
        for part in others:
            for name in ("checksums", "picks", "steps", "host_worst", "host_peaks"):
                vars(whole)[name][part.done] = vars(part)[name][part.done]
        whole.prune()
        return whole

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The tally of `Plan.joined`, from those of its parts."""
        fields = {name: [vars(part)[name] for part in parts] for name in vars(parts[0])}
        totals = {name: np.sum(fields.pop(name), axis=0) for name in ("counts", "host_verdicts")}
        whole = cls(**totals, **{name: np.concatenate(each) for name, each in fields.items()})
        whole.prune()
        return whole

    @property
    def has_device_counts(self) -> bool:
        return bool((self.picks["offset"] != NO_LANE).any())

    @property
    def lanes(self) -> int:
        """The lanes that have been counted, which are those with a reference."""
        return int(self.counts[:, : len(CLASSES)].sum())

    @property
    def verdict_counts(self) -> NDArray[np.int64]:
        assert not len(self.pending)
        counts: NDArray[np.int64] = self.counts[:, VERDICTS:TOTAL_ULP].sum(axis=0)
        return counts + self.host_verdicts

    def add_screened(self, plan: Plan, launch: Launch, found: ScreenResult) -> None:
        """Take the device's counts for a launch, and judge the lanes that it deferred."""
        wanted, specs, rows = launch
        assert found.deferred is not None
        deferred = specs["binade"][found.deferred[:, 0] // BLOCK_LANES]
        seen = found.counts[:, : len(CLASSES)].sum(axis=1) + np.bincount(deferred, None, BINADES)
        if (seen != np.bincount(plan.binades[wanted], plan.sizes[wanted], BINADES)).any():
            raise SystemFailure("the device did not account for every lane of a launch")
        if len(found.deferred):
            operand_bits, out_bits = _operands(plan, specs, found.deferred), found.deferred[:, 1]
            sample = Sample.of(plan.kernel, operand_bits, out_bits.copy())
            lanes = certified.certified_lanes(sample[sample.right.defined])
            self.add_certified(lanes)
            owners = np.zeros(len(specs), np.intp)
            owners[rows] = wanted
            self._note_worst(owners[found.deferred[sample.right.defined, 0] // BLOCK_LANES], lanes)
            if plan.profile:
                self._judge_later(plan, np.stack([lanes["operands"][:, 0], lanes["out"]], axis=1))
        self.counts += found.counts
        self.checksums[wanted] = found.blocks["checksum"][rows]
        # NumPy copies plain words much faster than records.
        of_blocks = _words(found.blocks)[rows, 1:]
        _words(self.steps)[wanted], _words(self.picks)[wanted] = np.hsplit(
            of_blocks, [words(STEPS)]
        )
        self.done[wanted] = True

    def add_outputs(
        self,
        plan: Plan,
        block: int,
        operand_bits: Bits,
        out_bits: Bits,
        limits: SegmentLimits | None = None,
    ) -> None:
        """Judge one block on the host."""
        row = self.counts[plan.binades[block]]

        def summarised(chunk: slice) -> tuple[Sample, tuple[Summary, Records] | None]:
            sample = certified.with_references(plan.kernel, operand_bits[:, chunk], out_bits[chunk])
            return sample, certified.summarise(sample) if len(sample) else None

        for sample, summary in map_chunks(summarised, len(out_bits)):
            if summary is None:
                continue
            found, candidates = summary
            row[: len(CLASSES)] += found.classes
            row[HISTOGRAM:VERDICTS] += found.histogram
            row[sweep_protocol.DIVERGED] += found.diverged
            row[sweep_protocol.INCOMPARABLE] += found.incomparable
            row[TOTAL_ULP] += found.total_ulp
            self.keep(candidates)
            self._note_worst(np.full(len(candidates), block), candidates)
            if limits:
                counts, others = verdicts.screened(limits, sample)
                self.host_verdicts += counts
                self._judge_later(plan, others)
        self.checksums[block] = checksum(blocks.checksum_keys(plan.kernel, operand_bits), out_bits)
        self.steps[block] = backward_steps.of_block(plan.kernel, plan.specs[block], out_bits)
        self.done[block] = True

    def _note_worst(self, owners: Indices, lanes: Records) -> None:
        """Raise `host_worst` and `host_peaks` for the blocks that these certified lanes are of."""
        order = _worst_of_each(owners, lanes["ulp"], lanes["error"])
        offered = np.stack([lanes["ulp"][order], lanes["error"][order]], axis=1)
        self.host_worst[owners[order]] = worse_of(self.host_worst[owners[order]], offered)
        order = _worst_of_each(owners, lanes["error"], lanes["ulp"])
        order = order[lanes["error"][order] > self.host_peaks["error"][owners[order]]]
        self.host_peaks[owners[order]] = lanes[order]

    def _judge_later(self, plan: Plan, lanes: Bits) -> None:
        """Judging by a profile has a high cost for each call, so lanes are collected first."""
        self.pending = np.concatenate([self.pending, lanes])
        if len(self.pending) >= _MOST_PENDING:
            self.judge_pending(plan)

    def judge_pending(self, plan: Plan, *others: Bits) -> list[Tally]:
        """Other groups of lanes are judged in the same call, and returned without being counted."""
        if not (len(self.pending) or others):
            return []
        found, *rest = verdicts.judged(plan, self.pending, *others)
        self.host_verdicts += [found.counts[name] for name in VERDICT_COUNTS]
        self.keep_witnesses(found)
        self.pending = self.pending[:0]
        return rest

    def keep_witnesses(self, found: Tally) -> None:
        both = np.concatenate([self.witnesses, verdicts.witnesses_of(found)])
        self.witnesses = verdicts.best_witnesses(both)

    def keep(self, lanes: Records) -> None:
        """Keep lanes that may be reported. To save time, prune only when there are many."""
        self.kept = np.concatenate([self.kept, lanes])
        if len(self.kept) > 32 * BINADES:
            self.prune()

    def keep_deferred(self, plan: Plan, specs: Records, deferred: Bits) -> None:
        """Keep lanes without counting them. Often they are all kept already, and need no oracle."""
        operand_bits, out_bits = _operands(plan, specs, deferred), deferred[:, 1].copy()
        if len(deferred) <= _FEW_LANES:
            kept = self.kept["operands"][:, : plan.kernel.arity]
            is_kept = (kept == operand_bits.T[:, None]).all(axis=2)
            if (is_kept & (self.kept["out"] == out_bits[:, None])).any(axis=1).all():
                return
        self.keep(certified.certify(plan.kernel, operand_bits, out_bits))

    def prune(self) -> None:
        self.kept = certified.only_reported(self.kept)

    def add_certified(self, lanes: Records) -> None:
        """Count lanes that the oracle has judged."""
        binade, ulp = certified.binades(lanes), lanes["ulp"]
        comparable = ulp != INCOMPARABLE
        bins = HISTOGRAM + np.searchsorted(distance.ERROR_BINS, lanes["error"])
        flat, row = self.counts.reshape(-1), binade * self.counts.shape[1]
        np.add.at(flat, row + lanes["class"], 1)
        np.add.at(flat, row + np.where(comparable, bins, sweep_protocol.INCOMPARABLE), 1)
        np.add.at(flat, row[ulp > 0] + sweep_protocol.DIVERGED, 1)
        np.add.at(flat, row + TOTAL_ULP, ulp * comparable)
        self.keep(lanes)


def map_chunks(work: Callable[[slice], T], lanes: int) -> list[T]:
    """Do the host's work on each chunk of a block's lanes, on several cores."""
    chunks = (slice(start, start + CHUNK_LANES) for start in range(0, lanes, CHUNK_LANES))
    with ThreadPoolExecutor(min(cores(), _MOST_THREADS)) as pool:
        return list(pool.map(work, chunks))


def worse_of(one: Doubles, other: Doubles) -> Doubles:
    """Row by row, the larger pair of an ulp and an error. A NaN error never wins."""
    is_other = (other[:, 0] > one[:, 0]) | (other[:, 0] == one[:, 0]) & (other[:, 1] > one[:, 1])
    return np.where(is_other[:, None], other, one)


def _worst_of_each(owners: Indices, first: Doubles | Indices, second: Doubles | Indices) -> Indices:
    """For each owner, its earliest lane that is largest by `first` and then by `second`."""
    largest = np.full(owners.max(initial=0) + 1, -np.inf)
    np.fmax.at(largest, owners, first.astype(np.float64))
    # Sorting is slow, so it only settles the ties. An owner with nothing but NaNs keeps them all.
    tied = np.flatnonzero(~(first < largest[owners]))
    order = tied[np.lexsort([-second[tied], -first[tied], owners[tied]])]
    return order[np.unique(owners[order], return_index=True)[1]]


def _words(records: Records) -> Bits:
    return records.view(np.uint32).reshape(len(records), -1)


def _operands(plan: Plan, specs: Records, deferred: Bits) -> Bits:
    row, offset = np.divmod(deferred[:, 0], BLOCK_LANES)
    return blocks.operands(specs.take(row), offset, plan.kernel.arity)


def checksum(keys: Bits, out_bits: Bits) -> int:
    """A sum, so the order does not matter. Changing any bit of an output changes its term."""
    mixed = ((out_bits ^ out_bits >> 16) + keys * 0x9E3779B9) * 0x85EBCA6B
    return int((mixed ^ mixed >> 15).sum(dtype=np.uint32))
