"""The blocks that a sweep of one kernel covers, and which of them have trivial references."""

import functools
import hashlib
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .. import oracle
from ..backends.sweep_protocol import BLOCK_SPEC, Records
from ..catalogue import Kernel
from ..catalogue.inputs import DEFAULT_LANES, blocks, sample
from ..catalogue.inputs.blocks import BINADES, BLOCK_LANES
from ..floats import F32, Bits, Mask
from ..floats.text import Range

Indices = NDArray[np.intp]

# Both ends of a binade, and two fractions between them that are not round numbers.
_PROBES = np.array([0, 0x2A_AAAB, 0x61_C887, F32.fraction_mask], np.uint32)


class Launch(NamedTuple):
    #: The blocks to judge, as positions in the plan.
    wanted: Indices
    #: The whole sets that those blocks are in.
    specs: Records
    #: Where in `specs` each of `wanted` is.
    rows: Indices


class Shard(NamedTuple):
    """One of `total` parts of a plan. Block sets are divided round-robin, to even out the cost."""

    number: int
    total: int


WHOLE = Shard(0, 1)


@dataclass(frozen=True)
class Plan:
    kernel: Kernel
    #: `exhaustive`, `range`, or `search`.
    coverage: str
    specs: Records
    #: Each row is a set of positions in `specs`. A vector has one lane from each block of a set.
    block_sets: Indices
    #: Lanes that are left out because they have no reference.
    skipped: int
    seed: int

    @classmethod
    def of(cls, kernel: Kernel, within: Range | None, lanes: int, set_size: int, seed: int) -> Self:
        """Plan all of a unary kernel's inputs, or those `within` a range, or a search of `lanes`.

        A search's first lanes are left out here, because its `sample_operands` take their place.
        """
        unary = kernel.arity == 1
        if unary:
            chosen = blocks.every_pattern(within)
        else:
            chosen = blocks.without_first(DEFAULT_LANES, blocks.search(lanes, seed))
        specs = np.zeros(len(chosen), BLOCK_SPEC)
        specs[list(blocks.BLOCK.names or ())] = chosen
        specs["watch"] = -1
        defined = _mark_trivial(kernel, specs) if unary else np.ones(len(specs), bool)
        return cls(
            kernel,
            "search" if not unary else "range" if within else "exhaustive",
            specs[defined],
            blocks.block_sets(int(defined.sum()), set_size, seed),
            int(blocks.sizes(chosen)[~defined].sum()),
            seed,
        )

    @property
    def lanes(self) -> int:
        return int(blocks.sizes(self.specs).sum())

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.specs.tobytes() + self.block_sets.tobytes()).hexdigest()

    @functools.cached_property
    def binades(self) -> Indices:
        return np.array(self.specs["base"] >> F32.fraction_width, np.intp)

    @functools.cached_property
    def _order(self) -> Indices:
        """Each block's position in the flattened block sets."""
        return np.argsort(self.block_sets.ravel()[: len(self.specs)])

    def sample_operands(self) -> Bits:
        """The part of a search that the host chooses: the lanes that `run` samples by default.

        The device's own random operands would almost never be a pair of zeros, infinities or NaNs.
        """
        return np.hstack(list(sample(self.kernel, DEFAULT_LANES, self.seed)))

    def shards(self, most: int) -> list[Shard]:
        count = min(most, len(self.block_sets))
        return [Shard(number, count) for number in range(count)]

    def blocks_of(self, shard: Shard) -> Mask:
        chosen: Mask = self._order // self.block_sets.shape[1] % shard.total == shard.number
        return chosen

    def lanes_in(self, chosen: Mask | Indices) -> int:
        return int(blocks.sizes(self.specs)[chosen].sum())

    def in_launch_order(self, chosen: Mask) -> Indices:
        """The positions of the chosen blocks, set by set."""
        positions = self.block_sets.ravel()[: len(self.specs)]
        return positions[chosen[positions]]

    def launch(self, wanted: Indices) -> Launch:
        """A block's outputs may depend on the other blocks of its set, so those are run too."""
        size = self.block_sets.shape[1]
        sets, set_of = np.unique(self._order[wanted] // size, return_inverse=True)
        rows = set_of * size + self._order[wanted] % size
        specs = self.specs[self.block_sets[sets].ravel()]
        specs["first"] = BLOCK_LANES
        specs["first"][rows] = self.specs["first"][wanted]
        return Launch(wanted, specs, rows)


def _mark_trivial(kernel: Kernel, specs: Records) -> Mask:
    """Mark as trivial the binades whose reference is a constant or the operand itself.

    Returns which blocks have a reference at all. A few probes are enough: if a catalogue function,
    or its ratio to its operand, is the same at both ends of a binade, then it is monotonic there.
    The periodic functions are the exception, and the inner probes catch those.
    """
    probes = (np.arange(BINADES, dtype=np.uint32) << F32.fraction_width)[:, None] | _PROBES
    right = oracle.reference(kernel, probes.reshape(1, -1))
    ref, residual = right.bits.reshape(probes.shape), right.residual.reshape(probes.shape)
    binade = specs["base"] >> F32.fraction_width
    if kernel.operands == "float":
        constant = ((ref == ref[:, :1]) & (residual == residual[:, :1])).all(axis=1)
        # At a power of two the residual also holds a sign, and the device leaves that lane alone.
        identity = (ref == probes).all(axis=1) & (residual[:, 1:] == 0).all(axis=1) & ~constant
        specs["trivial"] = (constant | identity)[binade]
        specs["ref_mask"] = (identity * (F32.sign | F32.magnitude_mask))[binade]
        specs["ref_bits"] = (ref[:, 0] * constant)[binade]
        specs["residual"] = (residual[:, 0] * constant)[binade]
        binade_of_zero = (specs["base"] & F32.sign) >> F32.fraction_width
        specs["flushed"] = F32.canonical(ref[:, 0])[binade_of_zero]
    defined: Mask = right.defined[:: len(_PROBES)][binade]
    return defined
