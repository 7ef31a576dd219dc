"""The old home of tables/check.py, until its last user has switched."""

from .tables.check import conclusion, print_verdicts

__all__ = ["conclusion", "print_verdicts"]
