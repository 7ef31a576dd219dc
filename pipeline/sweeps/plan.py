"""The blocks that a sweep of one kernel covers."""

from __future__ import annotations

import functools
import hashlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..backends.sweep_protocol import BLOCK_SPEC, MOST_ORDINARY_LIMIT, UNWATCHED, Records, has_table
from ..catalogue import Kernel
from ..catalogue.inputs import DEFAULT_LANES, blocks, has_few_inputs, sample
from ..catalogue.inputs.blocks import BLOCK_LANES
from ..floats import F32, Bits, Mask
from ..floats.text import Range
from .backward_steps import directions_of

if TYPE_CHECKING:
    from ..analysis.check import Profile

Indices = NDArray[np.intp]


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
    within: Range | None = None
    #: The profile by which the lanes of a kernel that has a table are judged as they are swept.
    profile: Profile | None = None

    @classmethod
    def of(cls, kernel: Kernel, within: Range | None, lanes: int, set_size: int, seed: int) -> Self:
        """Plan all of a kernel's inputs, or those `within` a range, or a search of `lanes`.

        A search's first lanes are left out here, because its `sample_operands` take their place.
        A kernel that has few inputs has no blocks, because its sample holds them all.
        """
        if has_few_inputs(kernel):
            chosen = np.zeros(0, blocks.BLOCK)
        elif is_searched(kernel):
            chosen = blocks.without_first(DEFAULT_LANES, blocks.search(lanes, seed))
        else:
            chosen = (
                blocks.every_pattern(within) if kernel.arity == 1 else blocks.every_input(kernel)
            )
        specs = np.zeros(len(chosen), BLOCK_SPEC)
        specs[list(blocks.BLOCK.names or ())] = blocks.for_kernel(kernel, chosen)
        first_operands = blocks.operands(specs, specs["first"], kernel.arity)[0]
        specs["binade"] = kernel.operand_dtype.binade(first_operands)
        specs["is_search"], specs["direction"] = not has_table(kernel), directions_of(kernel, specs)
        specs["is_integer"], specs["ordinary_limit"] = not kernel.is_float, MOST_ORDINARY_LIMIT
        specs["watch"]["rank"] = UNWATCHED
        defined = _has_reference(kernel, specs)
        return cls(
            kernel,
            "search" if is_searched(kernel) else "range" if within else "exhaustive",
            specs[defined],
            blocks.block_sets(int(defined.sum()), set_size, seed),
            int(blocks.sizes(chosen)[~defined].sum()),
            seed,
            within,
        )

    @property
    def lanes(self) -> int:
        return int(self.sizes.sum())

    @property
    def fingerprint(self) -> str:
        rules = self.profile.rules_id(self.kernel.name).encode() if self.profile else b""
        return hashlib.sha256(self.specs.tobytes() + self.block_sets.tobytes() + rules).hexdigest()

    @functools.cached_property
    def sizes(self) -> NDArray[np.int64]:
        return blocks.sizes(self.specs)

    @functools.cached_property
    def binades(self) -> Indices:
        return np.array(self.specs["binade"], np.intp)

    @functools.cached_property
    def _order(self) -> Indices:
        """Each block's position in the flattened block sets."""
        return np.argsort(self.block_sets.ravel()[: len(self.specs)])

    def sample_operands(self) -> Bits:
        """The lanes that the host chooses, if `has_sample`: those that `run` has by default.

        A search's own random operands would almost never be a pair of zeros, infinities or NaNs.
        """
        operand_bits = np.hstack(list(sample(self.kernel, DEFAULT_LANES, self.seed)))
        if self.within is None:
            return operand_bits
        dtype = self.kernel.operand_dtype
        (low, high), ordinals = self.within.ordinals_in(dtype), dtype.ordinal(operand_bits[0])
        return operand_bits[:, (low <= ordinals) & (ordinals <= high)]

    @property
    def has_sample(self) -> bool:
        return self.coverage == "search" or has_few_inputs(self.kernel)

    def shards(self, most: int) -> list[Shard]:
        count = min(most, len(self.block_sets))
        return [Shard(number, count) for number in range(count)]

    def blocks_of(self, shard: Shard) -> Mask:
        chosen: Mask = self._order // self.block_sets.shape[1] % shard.total == shard.number
        return chosen

    def lanes_in(self, chosen: Mask | Indices) -> int:
        return int(self.sizes[chosen].sum())

    def in_order_of_sets(self, numbers: Indices) -> Indices:
        """The position of every block, with the sets in the order of these numbers."""
        size = self.block_sets.shape[1]
        places = (numbers[:, None] * size + np.arange(size)).ravel()
        return self.block_sets.ravel().take(np.extract(places < len(self.specs), places))

    def launch(self, wanted: Indices) -> Launch:
        """A block's outputs may depend on the other blocks of its set, so those are run too."""
        size = self.block_sets.shape[1]
        sets, set_of = np.unique(self._order[wanted] // size, return_inverse=True)
        rows = set_of * size + self._order[wanted] % size
        specs = self.specs.take(self.block_sets[sets].ravel())
        specs["first"] = BLOCK_LANES
        specs["first"][rows] = self.specs["first"][wanted]
        return Launch(wanted, specs, rows)


def is_searched(kernel: Kernel) -> bool:
    """Whether it has too many inputs to run them all."""
    return kernel.input_bits > F32.width


def _has_reference(kernel: Kernel, specs: Records) -> Mask:
    """The lanes that a built-in float32 kernel lacks references for are whole binades."""
    if not (has_table(kernel) and kernel.defined):
        return np.ones(len(specs), bool)
    return kernel.defined(kernel.operand_values(specs["base"]))
