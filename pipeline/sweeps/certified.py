"""Lanes that the oracle has judged, and the choice of the few that a sweep reports."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import oracle
from ..backends.sweep_protocol import Records
from ..catalogue import Kernel
from ..catalogue.inputs import special_lanes
from ..catalogue.inputs.blocks import BINADES
from ..floats import INCOMPARABLE, Bits, Mask
from ..floats.mode import default_mode
from ..lanes import MAX_ARITY
from ..oracle import grading
from .plan import Indices

_WARM_UP_LANES = 24

CERTIFIED = np.dtype(
    [
        ("operands", np.uint32, MAX_ARITY),
        ("out", np.uint32),
        ("ref", np.uint32),
        ("class", np.uint16),
        ("binade", np.uint16),
        ("ulp", np.int64),
        ("error", np.float64),
    ]
)


def certify(kernel: Kernel, operand_bits: Bits, out_bits: Bits) -> Records:
    return certified_lanes(with_references(kernel, operand_bits, out_bits))


def with_references(kernel: Kernel, operand_bits: Bits, out_bits: Bits) -> oracle.Sample:
    """The lanes that have a reference. A sweep's statistics leave out the others."""
    sample = oracle.Sample.of(kernel, operand_bits, out_bits)
    return sample[sample.right.defined]


def certified_lanes(sample: oracle.Sample) -> Records:
    lanes, kernel = np.zeros(len(sample), CERTIFIED), sample.kernel
    lanes["operands"][:, : kernel.arity] = sample.operand_bits.T
    lanes["out"], lanes["ref"] = sample.out_bits, sample.right.bits
    lanes["binade"] = kernel.operand_dtype.binade(sample.operand_bits[0])
    lanes["class"], lanes["ulp"], lanes["error"] = grading.grades(sample)
    return lanes


def warm_up(kernel: Kernel) -> None:
    """Judge a few lanes in this thread, since the first call of each routine is slow."""
    operand_bits = special_lanes(kernel)[:, :_WARM_UP_LANES]
    with default_mode():
        oracle.digits(kernel, operand_bits[:, -1], 1)  # Each thread sets mpmath up itself.
    only_reported(certify(kernel, operand_bits, operand_bits[0] + 1))


def summarise(sample: oracle.Sample) -> tuple[grading.Summary, Records]:
    """Count some lanes of one binade, and pick those of them that may be reported."""
    is_right = sample.is_right
    others = sample[~is_right]
    graded = grading.grades(others)
    is_incomparable = graded.ulp == INCOMPARABLE
    # Each entry is some lanes, those of them to choose from, and the keys to rank those by.
    rankings: tuple[tuple[oracle.Sample, Mask, list[NDArray[Any]]], ...] = (
        (sample, is_right, [np.abs(sample.right.residual)]),
        (others, ~is_incomparable, [graded.ulp, graded.error]),
        (others, ~is_incomparable, [graded.error]),
        (others, is_incomparable, []),
    )
    picks = [(s, s.foremost(among, *keys)) for s, among, keys in rankings if among.any()]
    operand_bits = np.array([s.operand_bits[:, lane] for s, lane in picks]).T
    out_bits = np.array([s.out_bits[lane] for s, lane in picks])
    counts = grading.summary(graded, len(sample) - len(others))
    return counts, certify(sample.kernel, operand_bits, out_bits)


def binades(lanes: Records) -> Indices:
    return np.array(lanes["binade"], np.intp)


def reported(lanes: Records, groups: Indices) -> tuple[Indices, Indices, Indices]:
    """For each group, find its worst lane, largest error and first incomparable lane (or -1)."""
    is_incomparable = lanes["ulp"] == INCOMPARABLE
    comparable, incomparable = np.flatnonzero(~is_incomparable), np.flatnonzero(is_incomparable)
    return (
        _first(lanes, groups, largest_in_groups(groups, comparable, lanes["ulp"], lanes["error"])),
        _first(lanes, groups, largest_in_groups(groups, comparable, lanes["error"])),
        _first(lanes, groups, incomparable),
    )


def only_reported(lanes: Records) -> Records:
    """The lanes that are reported for some binade, sorted by their operands."""
    chosen = np.unique(np.concatenate(reported(lanes, binades(lanes))))
    kept = lanes.take(chosen[chosen >= 0])
    return kept.take(np.lexsort(kept["operands"].T[::-1]))


def distinct(lanes: Records) -> Records:
    """Each lane once, sorted by its operands."""
    bits = np.column_stack([lanes["operands"], lanes["out"]])
    return lanes.take(np.unique(bits, axis=0, return_index=True)[1])


def largest_in_groups(groups: Indices, among: Indices, *keys: NDArray[np.number]) -> Indices:
    """The indices in `among` that have the largest keys of their group. Later keys break ties."""
    for key in keys:
        if len(among) < 2:
            break
        values = key[among].astype(np.float64)
        among = among[values == group_maxima(groups[among], values)]
    return among


def group_maxima(groups: Indices, values: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each value, the largest in its group."""
    maxima = np.full(BINADES, -np.inf)
    np.maximum.at(maxima, groups, values)
    return maxima[groups]


def _first(lanes: Records, groups: Indices, among: Indices) -> Indices:
    among = largest_in_groups(groups, among, *(~row for row in lanes["operands"].T if row.any()))
    first = np.full(BINADES, -1)
    first[groups[among]] = among
    return first
