"""Ops whose error bounds and cases are derived from a reference that is written in NumPy."""

# Importing these modules registers their rules with `Bounded`.
from . import elementwise, moves, sums

__all__ = ["elementwise", "moves", "sums"]
