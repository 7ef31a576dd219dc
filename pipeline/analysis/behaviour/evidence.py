"""Findings about a kernel's traits, and the lanes that are their evidence."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...floats import Mask
from ...oracle import Sample

NOT_DETERMINED = "not determined"

# Keys below this are numbered by counting them, which is quicker than sorting.
_SMALL_KEYS = 1 << 14

_WITNESS = [("inputs", pa.list_(pa.uint32())), ("output", pa.uint32()), ("reference", pa.uint32())]
SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("trait", "kernel", "finding")),
        ("lanes", pa.int64()),
        ("witnesses", pa.list_(pa.struct(_WITNESS))),
        ("note", pa.string()),
    ]
)


#: The stored table also has the answers that remain, so that the report can compare two devices.
STORED_SCHEMA = SCHEMA.append(pa.field("remaining", pa.list_(pa.string())))


class Witness(NamedTuple):
    inputs: list[int]
    output: int
    reference: int


@dataclass(frozen=True)
class Finding:
    trait: str
    kernel: str
    finding: str = NOT_DETERMINED
    #: The number of lanes that are relevant to the trait.
    lanes: int = 0
    witnesses: list[Witness] = field(default_factory=list)
    note: str | None = None
    #: The answers that no lane rules out, if the trait has a list of them.
    remaining: frozenset[tuple[str, ...]] | None = None


class TraitDetector(Protocol):
    """Works out some traits of one kernel, for each run, from lanes given a batch at a time."""

    def add(self, sample: Sample) -> None: ...

    def findings(self, run: int) -> list[Finding]: ...


class LaneGroups:
    """Lanes grouped by an integer key. Each group keeps only its count and one witness."""

    def __init__(self) -> None:
        self.lanes: Counter[int] = Counter()
        self._witnesses: dict[int, tuple[float, Witness]] = {}

    def add(self, key: int, lanes: int, weight: float, witness: Witness) -> None:
        self.lanes[key] += lanes
        self._witnesses[key] = min(self._witnesses.get(key, (-weight, witness)), (-weight, witness))

    def witness(self, *keys: int) -> Witness:
        """The best witness among these groups."""
        return min(self._witnesses[key] for key in keys)[1]


class GroupsByRun(defaultdict[int, LaneGroups]):
    """The groups of each run, by the run's number."""

    def __init__(self) -> None:
        super().__init__(LaneGroups)

    def add(
        self, sample: Sample, among: Mask, keys: NDArray[Any], weights: NDArray[Any] | None = None
    ) -> None:
        """Add the chosen lanes, whose keys must not be negative.

        A group's witness is the lane with the largest weight, and then the smallest operand bits.
        """
        if not among.any():
            return
        weights = -sample.operand_bits[0].astype(np.int64) if weights is None else weights
        if keys.max() < _SMALL_KEYS:
            places = (np.cumsum(np.bincount(keys) > 0) - 1).take(keys)
        else:
            places = np.unique(keys, return_inverse=True)[1]
        groups = sample.runs * (int(places.max()) + 1) + places
        lanes = sample.foremost_of_groups(among, groups, weights)
        counts = np.bincount(groups[among])[groups[lanes]]
        shown = (sample.operand_bits.T, sample.out_bits, sample.right.bits)
        witnesses = map(Witness, *(bits[lanes].tolist() for bits in shown))
        columns = (sample.runs[lanes], keys[lanes], counts, weights[lanes])
        for run, *group in zip(*(column.tolist() for column in columns), witnesses, strict=True):
            self[run].add(*group)
