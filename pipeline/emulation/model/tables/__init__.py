"""Storing a function of an index in few bytes, as pieces of polynomials and corrections.

Nothing here knows about floats. Each class computes its values with NumPy, and writes C that
computes the same values.
"""

from .corrections import Corrections
from .packing import Integers
from .table import Table
from .targets import Targets

__all__ = ["Corrections", "Integers", "Table", "Targets"]
