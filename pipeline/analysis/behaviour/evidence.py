"""Findings about a kernel's traits, and the lanes that are their evidence."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...oracle import Sample

NOT_DETERMINED = "not determined"

_WITNESS = [("inputs", pa.list_(pa.uint32())), ("output", pa.uint32()), ("reference", pa.uint32())]
SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("trait", "kernel", "finding")),
        ("lanes", pa.int64()),
        ("witnesses", pa.list_(pa.struct(_WITNESS))),
        ("note", pa.string()),
    ]
)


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


class TraitDetector(Protocol):
    """Works out some traits of one kernel, from its lanes given a batch at a time."""

    def add(self, sample: Sample) -> None: ...

    def findings(self) -> list[Finding]: ...


class LaneGroups:
    """Lanes grouped by an integer key. Each group keeps only its count and one witness."""

    def __init__(self) -> None:
        self.lanes: Counter[int] = Counter()
        self._witnesses: dict[int, tuple[float, Witness]] = {}

    def add(self, sample: Sample, keys: NDArray[Any], weights: NDArray[Any] | None = None) -> None:
        """The witness is the lane with the largest weight, and then the smallest operand bits."""
        weights = np.zeros(len(sample)) if weights is None else weights
        for key in np.unique(keys).tolist():
            members = keys == key
            lane = sample.foremost(members, weights)
            shown = (sample.operand_bits.T, sample.out_bits, sample.right.bits)
            candidate = -float(weights[lane]), Witness(*(bits[lane].tolist() for bits in shown))
            self._witnesses[key] = min(self._witnesses.get(key, candidate), candidate)
            self.lanes[key] += int(np.count_nonzero(members))

    def witness(self, *keys: int) -> Witness:
        """The best witness among these groups."""
        return min(self._witnesses[key] for key in keys)[1]
