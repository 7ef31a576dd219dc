"""Comparing outputs with their references: each lane's class, ulp and error, and their totals."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..catalogue import Kernel
from ..floats import INCOMPARABLE, Bits, Doubles, Mask, distance
from ..floats.distance import ERROR_BINS, Class
from .flushing import flushed_outputs
from .reference import Reference, reference

_VALUE = list(Class).index(Class.VALUE)


@dataclass(frozen=True)
class Sample:
    """Lanes of one kernel, with their references in `right`."""

    kernel: Kernel
    #: A row for each operand that the kernel takes.
    operand_bits: Bits
    out_bits: Bits
    right: Reference
    #: If the lanes come from several runs, the number of each lane's run, in rising order.
    run_numbers: NDArray[np.intp] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "right", self.right.beside(self.kernel.dtype, self.out_bits))

    @classmethod
    def of(cls, kernel: Kernel, operand_bits: Bits, out_bits: Bits) -> "Sample":
        return cls(kernel, operand_bits[: kernel.arity], out_bits, reference(kernel, operand_bits))

    @classmethod
    def joined(cls, numbered: Sequence[tuple[int, "Sample"]]) -> "Sample":
        """Samples of one kernel as one. Each comes with the number of its run."""
        numbers, parts = zip(*numbered, strict=True)
        arrays = ((part.operand_bits, part.out_bits, *vars(part.right).values()) for part in parts)
        operand_bits, out_bits, *right = (np.hstack(some) for some in zip(*arrays, strict=True))
        run_numbers = np.repeat(numbers, [len(part) for part in parts])
        return cls(parts[0].kernel, operand_bits, out_bits, Reference(*right), run_numbers)

    def __getitem__(self, chosen: Mask) -> "Sample":
        if chosen.all():
            return self
        lanes = np.flatnonzero(chosen)
        operand_bits, out_bits = self.operand_bits.take(lanes, axis=1), self.out_bits.take(lanes)
        run_numbers = None if self.run_numbers is None else self.run_numbers.take(lanes)
        return Sample(self.kernel, operand_bits, out_bits, self.right[lanes], run_numbers)

    def __len__(self) -> int:
        return len(self.out_bits)

    def distinct(self) -> tuple["Sample", NDArray[np.intp]]:
        """The lanes without their runs and most repeats, and each lane's place among those."""
        order = np.argsort(self.operand_bits[0].astype(np.uint64) << 32 | self.out_bits)
        bits = np.vstack([self.operand_bits, self.out_bits]).take(order, axis=1)
        is_new = np.ones(len(self), bool)
        is_new[1:] = (bits[:, 1:] != bits[:, :-1]).any(axis=0)
        places = np.empty(len(self), np.intp)
        places[order] = is_new.cumsum() - 1
        bits = bits.compress(is_new, axis=1)
        return Sample(self.kernel, bits[:-1], bits[-1], self.right[order[is_new]]), places

    def foremost(self, among: Mask, *sizes: NDArray[Any]) -> int:
        """The chosen lane with the largest sizes, compared in turn. The lowest bits break ties."""
        lanes = np.flatnonzero(among)
        for size in sizes:
            lanes = lanes[size[lanes] == size[lanes].max()]
        for bits in (*self.operand_bits, self.out_bits):
            lanes = lanes[bits[lanes] == bits[lanes].min()]
        return int(lanes[0])

    def foremost_of_groups(
        self, among: Mask, groups: NDArray[np.intp], size: NDArray[Any]
    ) -> NDArray[np.intp]:
        """What `foremost` gives for each group that has a chosen lane, in the order of the groups.

        `groups` has a small number from 0 for each lane. No size may be a NaN.
        """
        lanes = np.flatnonzero(among)
        for key in (-size, *self.operand_bits, self.out_bits):
            if not len(lanes):
                break
            its_groups, keys = groups.take(lanes), key.take(lanes)
            least = np.full(its_groups.max() + 1, keys.max())
            np.minimum.at(least, its_groups, keys)
            lanes = lanes[keys == least.take(its_groups)]
        return lanes[np.unique(groups[lanes], return_index=True)[1]]

    def count_by_run(self, chosen: Mask) -> Counter[int]:
        """The number of chosen lanes in each run."""
        if self.run_numbers is None or not chosen.any():
            return Counter({0: int(np.count_nonzero(chosen))})
        starts = np.searchsorted(self.run_numbers, np.arange(self.run_numbers[-1] + 2))
        counts = np.diff(np.searchsorted(np.flatnonzero(chosen), starts))
        return Counter(dict(enumerate(counts.tolist())))

    @property
    def runs(self) -> NDArray[np.intp]:
        """The number of each lane's run. A run that is alone has the number 0."""
        return np.zeros(len(self), np.intp) if self.run_numbers is None else self.run_numbers

    @property
    def is_right(self) -> Mask:
        """Which outputs equal their references bit for bit."""
        return np.equal(self.out_bits, self.right.bits)

    @property
    def operands(self) -> Doubles:
        return self.kernel.operand_dtype.values(self.operand_bits)

    @property
    def out(self) -> Doubles:
        return self.kernel.dtype.values(self.out_bits)


class Grades(NamedTuple):
    """For an integer kernel, `ulp` is 1 on a wrong lane and `error` is 0."""

    #: Positions in `Class`.
    classes: NDArray[np.intp]
    ulp: NDArray[np.int64]
    error: Doubles


class Summary(NamedTuple):
    #: The number of lanes in each class, and of comparable lanes in each bin of errors.
    classes: NDArray[np.int64]
    histogram: NDArray[np.int64]
    diverged: int
    incomparable: int
    total_ulp: int


def grades(sample: Sample) -> Grades:
    dtype, out, right = sample.kernel.dtype, sample.out_bits, sample.right
    if not sample.kernel.is_float:
        is_wrong = (out != right.bits).astype(np.int64)
        return Grades(is_wrong * _VALUE, is_wrong, np.zeros(len(out)))
    flushed = flushed_outputs(sample.kernel, sample.operand_bits, right)
    return Grades(
        distance.classify(dtype, out, right.bits, *flushed),
        dtype.ulp(out, right.bits),
        distance.error(dtype, out, right.bits, right.residual),
    )


def summary(others: Grades, right_lanes: int) -> Summary:
    """Total the graded lanes, plus `right_lanes` that equal their references and need no grade."""
    is_comparable = others.ulp != INCOMPARABLE
    classes = np.bincount(others.classes, minlength=_VALUE + 1)
    bins = np.searchsorted(ERROR_BINS, others.error[is_comparable])
    histogram = np.bincount(bins, minlength=len(ERROR_BINS) + 1)
    classes[0] += right_lanes
    histogram[0] += right_lanes
    diverged, incomparable = (int(np.count_nonzero(m)) for m in (others.ulp > 0, ~is_comparable))
    return Summary(classes, histogram, diverged, incomparable, int(others.ulp[is_comparable].sum()))
