"""All that a sweep has found so far. It is the whole state, so a saved one can be resumed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..backends import sweep_protocol
from ..backends.sweep_protocol import CLASSES, HISTOGRAM, NOBODY, TOTAL_ULP, Records, Screened
from ..catalogue.inputs import blocks
from ..catalogue.inputs.blocks import BINADES, BLOCK_LANES
from ..exceptions import SystemFailure
from ..floats import INCOMPARABLE, Bits, distance
from ..oracle import Sample
from ..oracle.reference import CHUNK_LANES
from . import certified
from .plan import Launch, Plan

_LIMB_WEIGHTS = 1 << 16 * np.arange(4)


@dataclass
class Tally:
    #: For each binade: the counts of `screening`, ending with the total distance in one number.
    counts: NDArray[np.int64]
    #: For each block.
    done: NDArray[np.bool_]
    checksums: Bits
    leads: Records
    #: Certified lanes, among which are those to name.
    kept: Records

    @classmethod
    def empty(cls, plan: Plan) -> Self:
        leads = np.zeros(len(plan.orders), sweep_protocol.LEADS)
        leads["worst_error"] = leads["largest_error"] = -1
        leads["odd_offset"] = NOBODY
        return cls(
            np.zeros((BINADES, TOTAL_ULP + 1), np.int64),
            np.zeros(len(leads), bool),
            np.zeros(len(leads), np.uint32),
            leads,
            np.zeros(0, certified.CERTIFIED),
        )

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        """Of shares that have between them done every block, once."""
        if (np.sum([part.done for part in parts], axis=0) != 1).any():
            raise SystemFailure("the shares of a sweep did not cover each of its blocks once")
        first, *others = parts
        if not others:
            return first
        whole = cls(
            np.sum([part.counts for part in parts], axis=0),
            np.ones_like(first.done),
            first.checksums.copy(),
            first.leads.copy(),
            np.concatenate([part.kept for part in parts]),
        )
        for part in others:
            whole.checksums[part.done] = part.checksums[part.done]
            whole.leads[part.done] = part.leads[part.done]
        whole.thin()
        return whole

    @property
    def rests_on_device(self) -> bool:
        return bool(((self.leads["worst_error"] >= 0) | (self.leads["odd_offset"] != NOBODY)).any())

    def add_screened(self, plan: Plan, launch: Launch, found: Screened) -> None:
        """Take the device's counts for a launch, and judge the lanes that it left."""
        wanted, orders, slots = launch
        assert found.deferred is not None
        counts = found.counts[slots].astype(np.int64)
        left = np.bincount(found.deferred[:, 0] // BLOCK_LANES, minlength=len(orders))[slots]
        if (counts[:, : len(CLASSES)].sum(axis=1) + left != blocks.sizes(orders[slots])).any():
            raise SystemFailure("the device did not account for every lane of a launch")
        if len(found.deferred):
            self.add_certified(deferred_lanes(plan, orders, found.deferred))
        self.checksums[wanted] = counts[:, sweep_protocol.CHECKSUM]
        counts[:, TOTAL_ULP] = counts[:, TOTAL_ULP : sweep_protocol.CHECKSUM] @ _LIMB_WEIGHTS
        cells = plan.binades[wanted, None] * (TOTAL_ULP + 1) + np.arange(TOTAL_ULP + 1)
        np.add.at(self.counts.reshape(-1), cells.ravel(), counts[:, : TOTAL_ULP + 1].ravel())
        self.leads[wanted] = found.leads[slots]
        self.done[wanted] = True

    def add_outputs(self, plan: Plan, block: int, operand_bits: Bits, out_bits: Bits) -> None:
        """Judge one block on the host."""
        row = self.counts[plan.binades[block]]
        for start in range(0, len(out_bits), CHUNK_LANES):
            chunk = slice(start, start + CHUNK_LANES)
            sample = Sample.of(plan.kernel, operand_bits[:, chunk], out_bits[chunk])
            found, contenders = certified.summarised(sample)
            row[: len(CLASSES)] += found.classes
            row[HISTOGRAM:TOTAL_ULP] += found.histogram
            row[sweep_protocol.DIVERGED] += found.diverged
            row[sweep_protocol.INCOMPARABLE] += found.incomparable
            row[TOTAL_ULP] += found.total_ulp
            self.keep(contenders)
        self.checksums[block] = checksum(operand_bits[0], out_bits)
        self.done[block] = True

    def keep(self, lanes: Records) -> None:
        """Consider lanes for naming. They are thinned out only when there are many."""
        self.kept = np.concatenate([self.kept, lanes])
        if len(self.kept) > 32 * BINADES:
            self.thin()

    def thin(self) -> None:
        self.kept = certified.keep_named(self.kept)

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


def deferred_lanes(plan: Plan, orders: Records, deferred: Bits) -> Records:
    slot, offset = np.divmod(deferred[:, 0], BLOCK_LANES)
    operand_bits = blocks.operands(orders[slot], offset, plan.kernel.arity)
    return certified.certify(plan.kernel, operand_bits, deferred[:, 1].copy())


def checksum(first_operands: Bits, out_bits: Bits) -> int:
    """A sum, so that order is nothing to it; of terms that any one changed bit must change."""
    mixed = ((out_bits ^ out_bits >> 16) + first_operands * 0x9E3779B9) * 0x85EBCA6B
    return int((mixed ^ mixed >> 15).sum(dtype=np.uint32))
