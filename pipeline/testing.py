"""Assertions for tests of numerical code."""

from .analysis.assertions import assert_accurate, assert_ulp

__all__ = ["assert_accurate", "assert_ulp"]
