"""What a sweep of one kernel covers, and which of its references the host can state outright."""

import functools
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .. import oracle
from ..backends.sweep_protocol import ORDER, Records, Sweeper
from ..catalogue import Kernel
from ..catalogue.inputs import DEFAULT_LANES, blocks
from ..catalogue.inputs.blocks import BINADES, BLOCK_LANES
from ..floats import F32, Bits, Mask
from ..floats.text import Range

Indices = NDArray[np.intp]

# Both ends of a binade, and two mantissas between them that are not round numbers.
_PROBES = np.array([0, 0x2A_AAAB, 0x61_C887, F32.fraction_mask], np.uint32)


class Launch(NamedTuple):
    #: The blocks to judge, as positions in the plan.
    wanted: Indices
    #: Their whole teams.
    orders: Records
    #: Where in `orders` each of `wanted` is.
    slots: Indices


class Share(NamedTuple):
    """One of so many parts of a plan: every so-manyth team, so that the parts cost alike."""

    number: int
    of: int


WHOLE = Share(0, 1)


@dataclass(frozen=True)
class Plan:
    kernel: Kernel
    #: `exhaustive`, `range`, or `search`.
    coverage: str
    orders: Records
    #: Rows of positions in `orders`. A row's blocks share their vectors.
    teams: Indices
    #: Lanes that are left out because they have no reference.
    skipped: int
    seed: int

    @classmethod
    def of(cls, kernel: Kernel, within: Range | None, lanes: int, team: int, seed: int) -> Self:
        """Every input of a unary kernel, or those in a range; else a search of so many lanes.

        A search's first lanes give way to its sample, which is in no block.
        """
        unary = kernel.arity == 1
        if unary:
            chosen = blocks.every_pattern(within)
        else:
            chosen = blocks.without_first(DEFAULT_LANES, blocks.search(lanes, seed))
        orders = np.zeros(len(chosen), ORDER)
        orders[list(blocks.BLOCK.names or ())] = chosen
        orders["watch"] = -1
        defined = _add_hints(kernel, orders) if unary else np.ones(len(orders), bool)
        return cls(
            kernel,
            "search" if not unary else "range" if within else "exhaustive",
            orders[defined],
            blocks.teams(int(defined.sum()), team, seed),
            int(blocks.sizes(chosen)[~defined].sum()),
            seed,
        )

    @property
    def lanes(self) -> int:
        return int(blocks.sizes(self.orders).sum())

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.orders.tobytes() + self.teams.tobytes()).hexdigest()

    @functools.cached_property
    def binades(self) -> Indices:
        return np.array(self.orders["base"] >> F32.fraction_width, np.intp)

    @functools.cached_property
    def _places(self) -> Indices:
        """Each block's position in the flattened teams."""
        return np.argsort(self.teams.ravel()[: len(self.orders)])

    def shares(self, most: int) -> list[Share]:
        count = min(most, len(self.teams))
        return [Share(number, count) for number in range(count)]

    def blocks_of(self, share: Share) -> Mask:
        chosen: Mask = self._places // self.teams.shape[1] % share.of == share.number
        return chosen

    def lanes_in(self, chosen: Mask) -> int:
        return int(blocks.sizes(self.orders)[chosen].sum())

    def outputs(self, sweeper: Sweeper, wanted: Mask) -> Iterator[tuple[int, Bits, Bits]]:
        """Run the wanted blocks, each in its team. Gives their positions, operands and outputs."""
        wanted = wanted.copy()
        for team in self.teams:
            if wanted[team].any():
                for block, outputs in zip(team, sweeper.outputs(self.orders[team]), strict=True):
                    if wanted[block]:
                        wanted[block] = False  # A short last team is filled up with repeats.
                        order = self.orders[block : block + 1]
                        offsets = np.arange(
                            order["first"][0], order["last"][0] + 1, dtype=np.uint32
                        )
                        yield (
                            block,
                            blocks.operands(order, offsets, self.kernel.arity),
                            outputs[offsets],
                        )

    def launch(self, wanted: Indices) -> Launch:
        """A block's bits may depend on its team, so it is never run in any other."""
        size = self.teams.shape[1]
        place = self._places
        rows, row_of = np.unique(place[wanted] // size, return_inverse=True)
        slots = row_of * size + place[wanted] % size
        orders = self.orders[self.teams[rows].ravel()]
        orders["first"] = BLOCK_LANES
        orders["first"][slots] = self.orders["first"][wanted]
        return Launch(wanted, orders, slots)


def _add_hints(kernel: Kernel, orders: Records) -> NDArray[np.bool_]:
    """Mark the binades whose reference is a constant or the operand, and say which have one.

    Probes are enough. Where a catalogue function, or its ratio to its operand, is the same at both
    ends of a binade, it is monotonic there; the periodic ones are caught by the inner probes.
    """
    probes = (np.arange(BINADES, dtype=np.uint32) << F32.fraction_width)[:, None] | _PROBES
    right = oracle.reference(kernel, probes.reshape(1, -1))
    ref, residual = right.bits.reshape(probes.shape), right.residual.reshape(probes.shape)
    binade = orders["base"] >> F32.fraction_width
    if kernel.operands == "float":
        constant = ((ref == ref[:, :1]) & (residual == residual[:, :1])).all(axis=1)
        # At a power of two the residual also holds a sign, and the device leaves that lane alone.
        identity = (ref == probes).all(axis=1) & (residual[:, 1:] == 0).all(axis=1) & ~constant
        orders["trivial"] = (constant | identity)[binade]
        orders["ref_mask"] = (identity * 0xFFFF_FFFF)[binade]
        orders["ref_bits"] = (ref[:, 0] * constant)[binade]
        orders["residual"] = (residual[:, 0] * constant)[binade]
        orders["flushed"] = F32.canonical(ref[:, 0])[
            (orders["base"] & F32.sign) >> F32.fraction_width
        ]
    defined: NDArray[np.bool_] = right.defined[:: len(_PROBES)][binade]
    return defined
