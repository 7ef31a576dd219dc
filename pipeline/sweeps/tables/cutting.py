"""Cutting a kernel's operands into pieces, by what its declaration says."""

import numpy as np

from ...backends.sweep_protocol import SLICE_LANES, STRETCH_LANES
from ...catalogue import Kernel
from ...floats import F32
from . import lists, polynomials, rotations
from .table import Draft, Operands, Table


def build(kernel: Kernel, binades: Operands) -> Table:
    """The table for these binades, each given as its sign bit and exponent field."""
    draft, firsts = Draft(kernel), binades.astype(np.int64) << F32.fraction_width
    if kernel.operands == "float":
        is_finite = firsts & F32.infinity != F32.infinity
        # An infinity comes first in its binade. The rest are NaNs, which a kernel takes as one.
        lists.add_listed(draft, firsts[~is_finite])
        nans = F32.smallest_normal_bits - STRETCH_LANES
        lists.add_constant(draft, firsts[~is_finite] + STRETCH_LANES, nans)
        firsts = firsts[is_finite]
    slices = _parts(firsts, F32.smallest_normal_bits, SLICE_LANES)
    if kernel.is_staircase:
        slices = lists.add_repeats(draft, lists.add_steps(draft, slices, SLICE_LANES))
        stretches = _parts(slices, SLICE_LANES, STRETCH_LANES)
        lists.add_listed(draft, lists.add_steps(draft, stretches, STRETCH_LANES))
        return draft.finished()
    firsts = np.intersect1d(firsts, lists.add_repeats(draft, slices))
    if kernel.formula:
        firsts = rotations.add_binades(draft, kernel.formula, firsts)
    if kernel.formula or kernel.expression:
        for first in firsts.tolist():
            polynomials.add_binade(draft, first)
    return draft.finished()


def _parts(firsts: Operands, lanes: int, part_lanes: int) -> Operands:
    return (firsts[:, None] + np.arange(0, lanes, part_lanes)).ravel()
