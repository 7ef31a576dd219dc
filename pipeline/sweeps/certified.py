"""Lanes that the oracle has judged, and the choice of those that a sweep names."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import oracle
from ..backends.sweep_protocol import Records
from ..catalogue import Kernel
from ..catalogue.inputs.blocks import BINADES
from ..floats import F32, INCOMPARABLE, Bits, Mask
from ..lanes import MAX_ARITY
from ..oracle import grading
from .plan import Indices

CERTIFIED = np.dtype(
    [
        ("operands", np.uint32, MAX_ARITY),
        ("out", np.uint32),
        ("ref", np.uint32),
        ("class", np.uint32),
        ("ulp", np.int64),
        ("error", np.float64),
    ]
)


def certify(kernel: Kernel, operand_bits: Bits, out_bits: Bits) -> Records:
    sample = oracle.Sample.of(kernel, operand_bits, out_bits)
    lanes = np.zeros(len(out_bits), CERTIFIED)
    lanes["operands"][:, : kernel.arity] = operand_bits.T
    lanes["out"], lanes["ref"] = out_bits, sample.right.bits
    lanes["class"], lanes["ulp"], lanes["error"] = grading.grades(sample)
    return lanes


def summarised(sample: oracle.Sample) -> tuple[grading.Summary, Records]:
    """The counts of some lanes of one binade, and those among which are the ones to name."""
    is_right = sample.is_right
    others = sample[~is_right]
    graded = grading.grades(others)
    is_odd = graded.ulp == INCOMPARABLE
    contests: tuple[tuple[oracle.Sample, Mask, list[NDArray[Any]]], ...] = (
        (sample, is_right, [np.abs(sample.right.residual)]),
        (others, ~is_odd, [graded.ulp, graded.error]),
        (others, ~is_odd, [graded.error]),
        (others, is_odd, []),
    )
    winners = [(s, s.foremost(among, *sizes)) for s, among, sizes in contests if among.any()]
    operand_bits = np.array([s.operand_bits[:, lane] for s, lane in winners]).T
    out_bits = np.array([s.out_bits[lane] for s, lane in winners])
    counts = grading.summary(graded, len(sample) - len(others))
    return counts, certify(sample.kernel, operand_bits, out_bits)


def binades(lanes: Records) -> Indices:
    return np.array(lanes["operands"][:, 0] >> F32.fraction_width, np.intp)


def named(lanes: Records, groups: Indices) -> tuple[Indices, Indices, Indices]:
    """For each group: its worst lane, its largest error, its first incomparable lane; or -1."""
    is_odd = lanes["ulp"] == INCOMPARABLE
    comparable, odd = np.flatnonzero(~is_odd), np.flatnonzero(is_odd)
    return (
        _first(lanes, groups, leading(groups, comparable, lanes["ulp"], lanes["error"])),
        _first(lanes, groups, leading(groups, comparable, lanes["error"])),
        _first(lanes, groups, odd),
    )


def keep_named(lanes: Records) -> Records:
    """Only the lanes that some binade names, in order of their operands."""
    chosen = np.unique(np.concatenate(named(lanes, binades(lanes))))
    kept = lanes[chosen[chosen >= 0]]
    return kept[np.lexsort(kept["operands"].T[::-1])]


def leading(groups: Indices, among: Indices, *keys: NDArray[np.number]) -> Indices:
    """Those of `among` that are largest in their group by each key in turn."""
    for key in keys:
        values = key[among].astype(np.float64)
        among = among[values == group_maxima(groups[among], values)]
    return among


def group_maxima(groups: Indices, values: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each value, the largest in its group."""
    maxima = np.full(BINADES, -np.inf)
    np.maximum.at(maxima, groups, values)
    return maxima[groups]


def _first(lanes: Records, groups: Indices, among: Indices) -> Indices:
    among = leading(groups, among, *(~row for row in lanes["operands"].T if row.any()))
    first = np.full(BINADES, -1)
    first[groups[among]] = among
    return first
