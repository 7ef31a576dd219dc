"""Pieces whose references the oracle computes: lanes listed one by one, steps and repeats."""

import numpy as np

from ... import oracle
from ...backends.sweep_protocol import SLICE_LANES, STRETCH_LANES, UNDECIDED, Kind
from ...floats import Bits, Mask
from ...oracle.estimate import ERROR_BOUND_STEPS
from .table import Draft, Operands


def add_listed(draft: Draft, firsts: Operands) -> None:
    """List the reference of each operand in the stretches that begin at `firsts`."""
    refs, residuals = _references(draft, firsts[:, None] + np.arange(STRETCH_LANES))
    for first, ref, residual in zip(firsts[:, None], refs, residuals, strict=True):
        _add_pattern(draft, ref, residual, first, ref[-1:])


def add_constant(draft: Draft, firsts: Operands, lanes: int) -> None:
    """Add pieces that are known to have one reference each."""
    refs, residuals = _references(draft, firsts)
    fields = {"margin": _margin(draft), "is_settled": 1}
    draft.add(Kind.LINE, firsts, lanes, base=refs, parameter=residuals, **fields)


def add_steps(draft: Draft, firsts: Operands, lanes: int) -> Operands:
    """Add the pieces on which a staircase is level, and return the first operands of the others."""
    (at_first, at_last), _ = _references(draft, np.array([firsts, firsts + lanes - 1]))
    is_level: Mask = at_first == at_last
    add_constant(draft, firsts[is_level], lanes)
    return firsts[~is_level]


def add_repeats(draft: Draft, slices: Operands) -> Operands:
    """Add the slices that repeat another, as the kernel declares, and return the others."""
    if draft.kernel.repeats is None:
        return slices
    models = draft.kernel.repeats(slices.astype(np.uint32)).astype(np.int64)
    for model in np.unique(models[models >= 0]).tolist():
        chosen = slices[models == model]
        ref, residual = _references(draft, model + np.arange(SLICE_LANES))
        last_refs, _ = _references(draft, chosen + SLICE_LANES - 1)
        _add_pattern(draft, ref, residual, chosen, last_refs)
    return slices[models < 0]


def _references(draft: Draft, operands: Operands) -> tuple[Bits, Bits]:
    right = oracle.reference(draft.kernel, operands.astype(np.uint32).reshape(1, -1))
    residual = right.residual
    if draft.kernel.expression:  # The host counts the lanes that have no reference.
        residual = np.where(right.defined, residual, np.uint32(UNDECIDED).view(np.int32))
    return right.bits.reshape(operands.shape), residual.reshape(operands.shape)


def _add_pattern(
    draft: Draft, ref: Bits, residual: Bits, firsts: Operands, last_refs: Bits
) -> None:
    """Add pieces whose references are `ref` plus a constant, and end at their `last_refs`.

    Only the shortest period is stored, with the amount by which each period exceeds the one before.
    """
    lanes = len(ref)

    def advance(period: int) -> int:
        return int(ref[period % lanes]) - int(ref[0])

    def has_period(period: int) -> bool:
        is_steady = ref[period:] - ref[:-period] == advance(period) % 2**32
        return bool(is_steady.all() and (residual[period:] == residual[:-period]).all())

    periods = (1, *(STRETCH_LANES << doublings for doublings in range(8)))
    period = next(filter(has_period, periods))
    base = last_refs - (firsts + lanes - 1) // period * advance(period)
    fields = {"slope": advance(period), "margin": _margin(draft), "is_settled": 1}
    if period == 1:
        draft.add(Kind.LINE, firsts, lanes, base=base, parameter=residual[0], **fields)
    else:
        fields["record"] = draft.record(ref[:period], residual[:period])
        fields["parameter"] = period.bit_length() - 1
        draft.add(Kind.LIST, firsts, lanes, base=base - ref[period - 1], **fields)


def _margin(draft: Draft) -> int:
    """How far the oracle's residuals may be off."""
    return ERROR_BOUND_STEPS if draft.kernel.is_estimated else 1 if draft.kernel.unrounded else 0
