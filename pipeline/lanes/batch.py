"""A batch of lanes in memory, and its Arrow form."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..floats import Bits, Selection

MAX_ARITY = 3
OPERAND_COLUMNS = ("in0_bits", "in1_bits", "in2_bits")

SCHEMA = pa.schema(
    [
        pa.field("kernel", pa.dictionary(pa.int32(), pa.string()), nullable=False),
        pa.field("lane", pa.int64(), nullable=False),
        *(pa.field(name, pa.uint32(), nullable=False) for name in (*OPERAND_COLUMNS, "out_bits")),
    ]
)


class Signature(NamedTuple):
    """A kernel's name and arity in a run. The kernel need not be in the catalogue."""

    name: str
    arity: int


@dataclass(frozen=True)
class Lanes:
    """Lanes in their recorded order. Absent operands are 0."""

    kernels: tuple[Signature, ...]
    #: Each lane's position in `kernels`.
    codes: NDArray[np.int32]
    #: The number that the source gave each lane. It is not part of the lane's identity.
    lane: NDArray[np.int64]
    #: One row for each of the three operands.
    operand_bits: Bits
    out_bits: Bits

    @classmethod
    def of(cls, name: str, operand_bits: Bits, out_bits: Bits, first_lane: int = 0) -> Self:
        """Consecutive lanes of one kernel. `operand_bits` has one row for each operand."""
        arity, count = operand_bits.shape
        return cls(
            (Signature(name, arity),),
            np.zeros(count, np.int32),
            np.arange(first_lane, first_lane + count),
            np.pad(operand_bits, ((0, MAX_ARITY - arity), (0, 0))),
            out_bits,
        )

    @classmethod
    def concat(cls, batches: Sequence[Self]) -> Self:
        if len(batches) == 1:
            return batches[0]
        kernels = tuple(dict.fromkeys(kernel for batch in batches for kernel in batch.kernels))
        positions = {kernel: position for position, kernel in enumerate(kernels)}
        return cls(
            kernels,
            np.concatenate([batch.recoded(positions) for batch in batches]),
            np.concatenate([batch.lane for batch in batches]),
            np.concatenate([batch.operand_bits for batch in batches], axis=1),
            np.concatenate([batch.out_bits for batch in batches]),
        )

    @classmethod
    def from_arrow(cls, table: pa.Table, arities: Mapping[str, int]) -> Self:
        kernel = table["kernel"].combine_chunks()
        kernel.validate(full=True)  # No checksum covers the size of a stored dictionary.
        return cls(
            tuple(Signature(name, arities.get(name, 0)) for name in kernel.dictionary.to_pylist()),
            kernel.indices.to_numpy(),
            table["lane"].to_numpy(),
            np.stack([table[name].to_numpy() for name in OPERAND_COLUMNS]),
            table["out_bits"].to_numpy(),
        )

    def to_arrow(self) -> pa.Table:
        names = pa.array([kernel.name for kernel in self.kernels], pa.string())
        kernel = pa.DictionaryArray.from_arrays(self.codes, names)
        return pa.table([kernel, self.lane, *self.operand_bits, self.out_bits], schema=SCHEMA)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, lanes: Selection) -> Self:
        return replace(
            self,
            codes=self.codes[lanes],
            lane=self.lane[lanes],
            operand_bits=self.operand_bits[:, lanes],
            out_bits=self.out_bits[lanes],
        )

    def only(self, names: Collection[str]) -> Self:
        """The lanes of the named kernels."""
        wanted = np.array([kernel.name in names for kernel in self.kernels])
        return self if wanted.all() else self[wanted.take(self.codes)]

    def recoded(self, positions: Mapping[Signature, int]) -> NDArray[np.int32]:
        """`codes`, renumbered by `positions`, which must include every kernel that has lanes."""
        numbering = np.array([positions.get(kernel, -1) for kernel in self.kernels], np.int32)
        return numbering.take(self.codes)

    def by_kernel(self) -> Iterator[tuple[Signature, Selection]]:
        """Each kernel that has lanes here, in order of first appearance, with its selection."""
        if not len(self):
            return
        if (self.codes[:-1] <= self.codes[1:]).all():  # The usual case, in which nothing is copied.
            starts = np.flatnonzero(self.codes[:-1] != self.codes[1:]) + 1
            for start, end in pairwise([0, *starts.tolist(), len(self)]):
                yield self.kernels[self.codes[start]], slice(start, end)
            return
        order = np.argsort(self.codes, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(self.codes[order])) + 1)
        for lanes in sorted(groups, key=lambda group: int(group[0])):
            yield self.kernels[self.codes[lanes[0]]], lanes


class Batcher:
    """Cuts a stream of batches of any size into batches of one size."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._pending: list[Lanes] = []
        self._count = 0

    def add(self, lanes: Lanes) -> Iterator[Lanes]:
        """The full batches that these lanes complete."""
        while self._count + len(lanes) >= self._size:
            room = self._size - self._count
            self._pending.append(lanes[:room])
            lanes = lanes[room:]
            yield from self.drain()
        if len(lanes):
            self._pending.append(lanes)
            self._count += len(lanes)

    def drain(self) -> Iterator[Lanes]:
        """The last, short batch, if there is one."""
        pending, self._pending, self._count = self._pending, [], 0
        if pending:
            yield Lanes.concat(pending)


def rebatch(batches: Iterable[Lanes], size: int) -> Iterator[Lanes]:
    batcher = Batcher(size)
    for lanes in batches:
        yield from batcher.add(lanes)
    yield from batcher.drain()
