"""Seeded operands that are the same on every machine."""

from .sample import DEFAULT_LANES, sample
from .specials import special_lanes

__all__ = ["DEFAULT_LANES", "sample", "special_lanes"]
