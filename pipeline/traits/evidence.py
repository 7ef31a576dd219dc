"""Lanes as evidence, and what is found from them."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .. import oracle
from ..catalogue import Kernel
from ..floats.bits import Bits, Doubles, Mask, to_doubles
from ..records import Lanes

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
    #: How many bear on it.
    lanes: int = 0
    witnesses: list[Witness] = field(default_factory=list)
    note: str | None = None


@dataclass(frozen=True)
class Sample:
    """Lanes of one kernel that have a reference."""

    kernel: Kernel
    operand_bits: Bits
    out_bits: Bits
    right: oracle.Reference

    @classmethod
    def of(cls, kernel: Kernel, lanes: Lanes) -> Self:
        operand_bits = lanes.operand_bits[: kernel.arity]
        right = oracle.reference(kernel, operand_bits)
        return cls(kernel, operand_bits, lanes.out_bits, right)[right.defined]

    def __getitem__(self, chosen: Mask) -> Self:
        if chosen.all():
            return self
        right = oracle.Reference(*(array[chosen] for array in vars(self.right).values()))
        operand_bits, out_bits = self.operand_bits[:, chosen], self.out_bits[chosen]
        return replace(self, operand_bits=operand_bits, out_bits=out_bits, right=right)

    def __len__(self) -> int:
        return len(self.out_bits)

    @property
    def operands(self) -> Doubles:
        return to_doubles(self.operand_bits)

    @property
    def out(self) -> Doubles:
        return to_doubles(self.out_bits)


class Inquiry(Protocol):
    """Looks into some traits of one kernel, a batch at a time."""

    def add(self, sample: Sample) -> None: ...

    def findings(self) -> list[Finding]: ...


class Groups:
    """Lanes by a whole number: how many each group has, and which one speaks for it."""

    def __init__(self) -> None:
        self.lanes: Counter[int] = Counter()
        self._speakers: dict[int, tuple[float, Witness]] = {}

    def add(self, sample: Sample, keys: NDArray[Any], weights: NDArray[Any] | None = None) -> None:
        """The heaviest lane speaks, and then the one with the smallest operand bits."""
        ranks = np.zeros(len(sample)) if weights is None else -weights.astype(np.float64)
        order = np.lexsort((sample.out_bits, *sample.operand_bits[::-1], ranks, keys))
        found, firsts, counts = np.unique(keys[order], return_index=True, return_counts=True)
        for key, lane, count in zip(found.tolist(), order[firsts], counts.tolist(), strict=True):
            bits = (sample.operand_bits[:, lane], sample.out_bits[lane], sample.right.bits[lane])
            speaker = float(ranks[lane]), Witness(*(each.tolist() for each in bits))
            self._speakers[key] = min(self._speakers.get(key, speaker), speaker)
            self.lanes[key] += count

    def witness(self, *keys: int) -> Witness:
        """The lane that speaks for these groups together."""
        return min(self._speakers[key] for key in keys)[1]
