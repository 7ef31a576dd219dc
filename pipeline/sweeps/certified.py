"""Lanes that the oracle has judged, and the choice of those that a sweep names."""

import numpy as np
from numpy.typing import NDArray

from .. import oracle
from ..backends.screening import CLASSES, Records
from ..catalogue import Kernel
from ..floats import distance
from ..floats.bits import FRACTION_WIDTH, Bits
from ..floats.distance import Class
from ..inputs.blocks import BINADES
from ..records import MAX_ARITY
from .plan import Indices

#: For an integer kernel, `ulp` is 1 on a wrong lane and `error` is 0.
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
    right = oracle.reference(kernel, operand_bits)
    lanes = np.zeros(len(out_bits), CERTIFIED)
    lanes["operands"][:, : kernel.arity] = operand_bits.T
    lanes["out"], lanes["ref"] = out_bits, right.bits
    if kernel.is_float:
        flushed = oracle.flushed_outputs(kernel, operand_bits, right)
        lanes["class"] = distance.classify(out_bits, right.bits, *flushed)
        lanes["ulp"] = distance.ulp(out_bits, right.bits)
        lanes["error"] = distance.error(out_bits, right.bits, right.residual)
    else:
        lanes["ulp"] = out_bits != right.bits
        lanes["class"] = lanes["ulp"] * CLASSES.index(Class.VALUE)
    return lanes


def binades(lanes: Records) -> Indices:
    return np.array(lanes["operands"][:, 0] >> FRACTION_WIDTH, np.intp)


def named(lanes: Records, groups: Indices) -> tuple[Indices, Indices, Indices]:
    """For each group: its worst lane, its largest error, its first incomparable lane; or -1."""
    is_odd = lanes["ulp"] == distance.INCOMPARABLE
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
