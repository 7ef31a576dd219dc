"""Comparing outputs with their references: each lane's class, ulp and error, and their totals."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..catalogue import Kernel
from ..floats import F32, INCOMPARABLE, Bits, Doubles, Mask, distance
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

    @classmethod
    def of(cls, kernel: Kernel, operand_bits: Bits, out_bits: Bits) -> "Sample":
        return cls(kernel, operand_bits[: kernel.arity], out_bits, reference(kernel, operand_bits))

    def __getitem__(self, chosen: Mask) -> "Sample":
        if chosen.all():
            return self
        lanes = np.flatnonzero(chosen)
        operand_bits = self.operand_bits.take(lanes, axis=1)
        return Sample(self.kernel, operand_bits, self.out_bits.take(lanes), self.right[lanes])

    def __len__(self) -> int:
        return len(self.out_bits)

    def foremost(self, among: Mask, *sizes: NDArray[Any]) -> int:
        """The chosen lane with the largest sizes, compared in turn. The lowest bits break ties."""
        lanes = np.flatnonzero(among)
        for size in sizes:
            lanes = lanes[size[lanes] == size[lanes].max()]
        for bits in (*self.operand_bits, self.out_bits):
            lanes = lanes[bits[lanes] == bits[lanes].min()]
        return int(lanes[0])

    @property
    def is_right(self) -> Mask:
        """Which outputs equal their references bit for bit."""
        return np.equal(self.out_bits, self.right.bits)

    @property
    def operands(self) -> Doubles:
        return F32.values(self.operand_bits)

    @property
    def out(self) -> Doubles:
        return F32.values(self.out_bits)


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
    out, right = sample.out_bits, sample.right
    if not sample.kernel.is_float:
        is_wrong = (out != right.bits).astype(np.int64)
        return Grades(is_wrong * _VALUE, is_wrong, np.zeros(len(out)))
    flushed = flushed_outputs(sample.kernel, sample.operand_bits, right)
    return Grades(
        distance.classify(out, right.bits, *flushed),
        F32.ulp(out, right.bits),
        distance.error(out, right.bits, right.residual),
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
