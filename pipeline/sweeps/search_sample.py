"""The part of a search that the host chooses: the same lanes that `run` samples by default.

A device makes a search's other operands itself, at random, so it would almost never try a pair of
zeros, infinities or NaNs.
"""

from dataclasses import replace

import numpy as np

from ..catalogue import Kernel, inputs
from ..floats import Bits
from ..oracle import Sample
from . import certified
from .results import KernelResult


def operands(kernel: Kernel, seed: int) -> Bits:
    return np.hstack(list(inputs.sample(kernel, inputs.DEFAULT_LANES, seed)))


def with_sample(result: KernelResult, out_bits: Bits) -> KernelResult:
    """Count the device's outputs for `operands` in a search's tally."""
    kernel = result.plan.kernel
    operand_bits = operands(kernel, result.plan.seed)
    result.tally.add_certified(certified.certify(kernel, operand_bits, out_bits))
    result.tally.prune()
    return replace(result, sample=Sample.of(kernel, operand_bits, out_bits))
