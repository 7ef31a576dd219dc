"""The places where a monotonic function's output steps backwards, between neighbouring inputs.

A correctly rounded function has none. kernels/judge/steps.cl counts those inside each block.
"""

from typing import NamedTuple

import numpy as np

from .. import oracle
from ..backends.sweep_protocol import FALLING, RISING, Records
from ..catalogue import Kernel
from ..catalogue.directions import directions
from ..catalogue.inputs.blocks import BLOCK_LANES
from ..floats import Bits, Mask
from ..oracle.reference import CHUNK_LANES


class BackwardSteps(NamedTuple):
    #: The two operands of each step that is known, with the lower bits first. The first is here.
    operands: Bits
    #: How many steps each of those stands for, itself included.
    counts: Bits


def directions_of(kernel: Kernel, specs: Records) -> Bits:
    """Each block's `direction`. The edges of the shipped functions' domains begin their blocks."""
    if not any(directions(kernel)):
        return np.zeros(len(specs), np.uint32)
    lasts = specs["base"] + (BLOCK_LANES - 1)
    is_inside = ~kernel.operand_dtype.is_nan(lasts)
    if not kernel.expression:  # A definition is found monotonic only if it gives no NaNs.
        is_inside &= ~np.isnan(oracle.unrounded(kernel, lasts[None]))
    return _direction(kernel, lasts) * is_inside


def of_block(kernel: Kernel, spec: np.void, out_bits: Bits) -> tuple[int, int, int, int]:
    """A block's STEPS, as a device gives them, from its outputs at `first` to `last`."""
    count, first = 0, 0
    for start in range(0, len(out_bits) - 1 if spec["direction"] else 0, CHUNK_LANES):
        outputs = out_bits[start : start + CHUNK_LANES + 1]  # It overlaps the next by one lane.
        ends = np.flatnonzero(_is_backward(kernel, spec["direction"], outputs))
        if len(ends) and not count:
            first = int(~np.uint32(spec["first"] + start + ends[0] + 1))
        count += len(ends)
    return count, first, int(out_bits[0]), int(out_bits[-1])


def in_blocks(kernel: Kernel, specs: Records, steps: Records) -> BackwardSteps:
    """The steps inside the blocks of a unary kernel, and those from one block to the next."""
    inside = np.flatnonzero(steps["backward_steps"])
    ends = specs["base"][inside] + ~steps["first_backward"][inside]
    firsts, lasts = specs["first"] == 0, specs["last"] == BLOCK_LANES - 1
    operand_bits = np.append(specs["base"][firsts], specs["base"][lasts] + (BLOCK_LANES - 1))
    out_bits = np.append(steps["first_out"][firsts], steps["last_out"][lasts])
    between = in_lanes(kernel, operand_bits, out_bits)
    return BackwardSteps(
        np.vstack([np.stack([ends - 1, ends], axis=1), between.operands]),
        np.append(steps["backward_steps"][inside], between.counts),
    )


def in_lanes(kernel: Kernel, operand_bits: Bits, out_bits: Bits) -> BackwardSteps:
    """The steps between those of these lanes whose operands are neighbours, as the zeros are."""
    order = np.argsort(operand_bits)
    operand_bits, out_bits = operand_bits[order], out_bits[order]
    before = np.flatnonzero(np.diff(operand_bits) == 1)
    lanes = np.stack([before, before + 1], axis=1)
    zeros = np.flatnonzero(kernel.operand_dtype.is_zero(operand_bits))
    if len(zeros) == 2 and len(set(directions(kernel))) == 1:
        lanes = np.vstack([lanes, zeros])
    pairs, outputs = operand_bits[lanes], out_bits[lanes]
    direction = _direction(kernel, pairs[:, 1])
    has_nan = kernel.operand_dtype.is_nan(pairs).any(axis=1)
    suspects = _is_backward(kernel, direction, outputs.T)[0] & ~has_nan
    pairs, direction = pairs[suspects], direction[suspects]
    # A step does not count outside the domain, or at a pole, where the references step back too.
    right = oracle.reference(kernel, pairs.reshape(1, -1))
    references, is_number = (
        right.bits.reshape(-1, 2),
        right.defined & ~kernel.dtype.is_nan(right.bits),
    )
    is_pole = _is_backward(kernel, direction, references.T)[0]
    counts = is_number.reshape(-1, 2).all(axis=1) & ~is_pole
    return BackwardSteps(pairs[counts], np.ones(counts.sum(), np.uint32))


def _direction(kernel: Kernel, operand_bits: Bits) -> Bits:
    """How the exact result moves as these operands' bits rise."""
    negative, positive = directions(kernel)
    slopes = np.where(operand_bits >= kernel.operand_dtype.sign, -negative, positive)
    return np.array(np.select([slopes > 0, slopes < 0], [RISING, FALLING]), np.uint32)


def _is_backward(kernel: Kernel, direction: Bits, outputs: Bits) -> Mask:
    """For each step from one output to the next, along the first axis."""
    steps, is_number = kernel.dtype.ordinal(outputs), ~kernel.dtype.is_nan(outputs)
    falls, rises = steps[1:] < steps[:-1], steps[1:] > steps[:-1]
    is_wrong = falls & (direction == RISING) | rises & (direction == FALLING)
    found: Mask = is_wrong & is_number[1:] & is_number[:-1]
    return found
