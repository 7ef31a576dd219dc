"""Seeded operands that are the same on every machine."""

from .sample import DEFAULT_LANES, has_few_inputs, sample, sample_size
from .specials import special_lanes

__all__ = ["DEFAULT_LANES", "has_few_inputs", "sample", "sample_size", "special_lanes"]
