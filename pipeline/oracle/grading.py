"""Outputs held against their references: each lane's grade, or a summary of many."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..floats import F32, INCOMPARABLE, Doubles, distance
from ..floats.distance import ERROR_BINS, Class
from .flushing import flushed_outputs
from .sample import Sample

_VALUE = list(Class).index(Class.VALUE)


class Grades(NamedTuple):
    """For an integer kernel, `ulp` is 1 on a wrong lane and `error` is 0."""

    #: Positions in `Class`.
    classes: NDArray[np.intp]
    ulp: NDArray[np.int64]
    error: Doubles


class Summary(NamedTuple):
    #: Lanes in each class, and comparable lanes in each bin of errors.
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
    """Most lanes have the reference's bits, and so the first class and bin with no grading."""
    is_comparable = others.ulp != INCOMPARABLE
    classes = np.bincount(others.classes, minlength=_VALUE + 1)
    bins = np.searchsorted(ERROR_BINS, others.error[is_comparable])
    histogram = np.bincount(bins, minlength=len(ERROR_BINS) + 1)
    classes[0] += right_lanes
    histogram[0] += right_lanes
    diverged, incomparable = (int(np.count_nonzero(m)) for m in (others.ulp > 0, ~is_comparable))
    return Summary(classes, histogram, diverged, incomparable, int(others.ulp[is_comparable].sum()))
