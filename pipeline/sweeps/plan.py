"""The blocks that a sweep of one kernel covers."""

from __future__ import annotations

import functools
import hashlib
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..backends.sweep_protocol import BLOCK_SPEC, MOST_ORDINARY_LIMIT, UNWATCHED, Records, has_table
from ..catalogue import Kernel
from ..catalogue.inputs import DEFAULT_LANES, blocks, has_few_inputs, sample
from ..catalogue.inputs.blocks import BLOCK_LANES, Blocks
from ..floats import F32, Bits, Mask
from ..warehouse.sweep_facts import FINAL_STAGE
from .backward_steps import directions_of
from .domain import Domain, Ranges

if TYPE_CHECKING:
    from ..analysis.check import Profile

Indices = NDArray[np.intp]

#: An adaptive search spends one lane in so many on its random pass.
_RANDOM_SHARE = 4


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
    ranges: Ranges = ()
    #: The profile by which the lanes of a kernel that has a table are judged as they are swept.
    profile: Profile | None = None
    #: The lanes that a search has left for its rounds, whose blocks are not known in advance.
    adaptive_lanes: int = 0
    #: If it has rounds of a search: the stage of each block, or None for a block of no round.
    stages: tuple[str | None, ...] = ()

    @classmethod
    def of(
        cls,
        kernel: Kernel,
        ranges: Ranges | None,
        lanes: int,
        set_size: int,
        seed: int,
        *,
        is_adaptive: bool = False,
    ) -> Self:
        """Plan all of a kernel's inputs, or those in the ranges, or a search of `lanes`.

        A search's first lanes are left out here, because its `sample_operands` take their place.
        A kernel that has few inputs has no blocks, because its sample holds them all.
        """
        ranges, lanes = ranges or (), max(lanes, DEFAULT_LANES)
        domain, coverage = Domain.of(kernel, ranges), "range" if ranges else "exhaustive"
        if has_few_inputs(kernel):
            chosen = np.zeros(0, blocks.BLOCK)
        elif kernel.arity == 1:
            chosen = blocks.every_pattern(*ranges)
        elif is_searched(kernel) and domain.inputs > lanes:
            coverage, sampled = "search", _sample_operands(domain, seed).shape[1]
            random = (lanes - sampled) // (_RANDOM_SHARE if is_adaptive else 1)
            if ranges:
                chosen = domain.random_pass(random, seed)
            else:
                chosen = blocks.without_first(sampled, blocks.search(sampled + random, seed))
        else:
            chosen = domain.every_input() if ranges else blocks.every_input(kernel)
        specs = _specs(kernel, chosen)
        defined = _has_reference(kernel, specs)
        sets = blocks.block_sets(int(defined.sum()), set_size, seed)
        skipped = int(blocks.sizes(chosen)[~defined].sum())
        plan = cls(kernel, coverage, specs[defined], sets, skipped, seed, ranges)
        if is_adaptive and coverage == "search":
            return replace(plan, adaptive_lanes=lanes - sampled - plan.lanes)
        return plan

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """One plan of a search's first stage and its rounds. Each block keeps its set."""
        starts = np.cumsum([0, *(len(part.specs) for part in parts[:-1])])
        return replace(
            parts[0],
            specs=np.concatenate([part.specs for part in parts]),
            block_sets=np.vstack([p.block_sets + n for p, n in zip(parts, starts, strict=True)]),
            adaptive_lanes=0,
            stages=tuple(stage for part in parts for stage in part.stage_of_blocks),
        )

    def next_round(self, stage: str, chosen: Blocks) -> Self:
        """The plan of one round of this search."""
        set_size = self.block_sets.shape[1]
        if set_size > 1 and stage == FINAL_STAGE:
            # An output may depend on the vector's other lanes. So `diff` must not match a block
            # with the same one in another search, unless their whole rounds are the same.
            salt, chosen = zlib.crc32(chosen.tobytes()), chosen.copy()
            chosen["key"] = np.maximum(chosen["key"] ^ salt, 1)
        return replace(
            self,
            specs=_specs(self.kernel, chosen),
            block_sets=blocks.block_sets(len(chosen), set_size, self.seed),
            adaptive_lanes=0,
            stages=(stage,) * len(chosen),
        )

    @property
    def stage_of_blocks(self) -> tuple[str | None, ...]:
        return self.stages or (None,) * len(self.specs)

    @property
    def domain(self) -> Domain:
        return Domain.of(self.kernel, self.ranges)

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
        """Each block's first position in the flattened block sets. Any other only fills a set."""
        return np.unique(self.block_sets, return_index=True)[1]

    def sample_operands(self) -> Bits:
        """The lanes that the host chooses, if `has_sample`."""
        return _sample_operands(self.domain, self.seed)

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
        positions = self.block_sets.ravel().take(places)
        return np.extract(self._order[positions] == places, positions)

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


def _sample_operands(domain: Domain, seed: int) -> Bits:
    """The lanes that `run` has by default, or those of them that lie in the ranges.

    A search's own random operands would almost never be a pair of zeros, infinities or NaNs.
    """
    kernel = domain.kernel
    operand_bits = np.hstack(list(sample(kernel, DEFAULT_LANES, seed)))
    if not domain.ranges:
        return operand_bits
    inside = operand_bits[:, domain.holds(operand_bits)]
    if has_few_inputs(kernel):
        return inside
    both = np.hstack([domain.special_lanes(), inside])
    return both[:, np.sort(np.unique(both, axis=1, return_index=True)[1])[:DEFAULT_LANES]]


def _specs(kernel: Kernel, chosen: Blocks) -> Records:
    specs = np.zeros(len(chosen), BLOCK_SPEC)
    specs[list(blocks.BLOCK.names or ())] = blocks.for_kernel(kernel, chosen)
    first_operands = blocks.operands(specs, specs["first"], kernel.arity)[0]
    specs["binade"] = kernel.operand_dtype.binade(first_operands)
    specs["is_search"], specs["direction"] = not has_table(kernel), directions_of(kernel, specs)
    specs["is_integer"], specs["ordinary_limit"] = not kernel.is_float, MOST_ORDINARY_LIMIT
    specs["watch"]["rank"] = UNWATCHED
    return specs


def _has_reference(kernel: Kernel, specs: Records) -> Mask:
    """The lanes that a built-in float32 kernel lacks references for are whole binades."""
    if not (has_table(kernel) and kernel.defined):
        return np.ones(len(specs), bool)
    return kernel.defined(kernel.operand_values(specs["base"]))
