"""The part of a search that the host chooses: the lanes of a default sample.

A device makes a search's other operands itself, at random, so it would almost never try a pair of
zeros, infinities or NaNs.
"""

from dataclasses import replace

import numpy as np

from ..catalogue import Kernel, inputs
from ..floats import Bits
from ..oracle import Sample
from . import certified
from .kernel_sweep import Outcome

LANES = inputs.DEFAULT_LANES


def operands(kernel: Kernel, seed: int) -> Bits:
    """The lanes that `run` tries with this seed, in the same order."""
    return np.hstack(list(inputs.sample(kernel, LANES, seed)))


def with_sample(outcome: Outcome, out_bits: Bits) -> Outcome:
    """Count the device's outputs for `operands` in a search's tally."""
    kernel = outcome.plan.kernel
    operand_bits = operands(kernel, outcome.plan.seed)
    outcome.tally.add_certified(certified.certify(kernel, operand_bits, out_bits))
    outcome.tally.thin()
    return replace(outcome, sample=Sample.of(kernel, operand_bits, out_bits))
