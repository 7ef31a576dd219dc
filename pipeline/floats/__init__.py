"""Floating-point formats: bit patterns, rounding, distances, and how values are written."""

from .format import (
    BF16,
    F16,
    F32,
    FORMATS,
    INCOMPARABLE,
    Bits,
    Doubles,
    FloatFormat,
    Mask,
    Selection,
    format_named,
)

__all__ = [
    "BF16",
    "F16",
    "F32",
    "FORMATS",
    "INCOMPARABLE",
    "Bits",
    "Doubles",
    "FloatFormat",
    "Mask",
    "Selection",
    "format_named",
]
