"""The table from which a device gets a unary kernel's exact results, with integers alone.

A table cuts the 2^32 operands into pieces. Nothing in it is inferred from a few probes:

    polynomials.py  pieces that are proven from its `formula` or `expression`, in ball arithmetic
    rotations.py    large operands of the periodic functions
    lists.py        pieces that the oracle computes, using what the kernel declares of its shape
    cutting.py      chooses among those three
    table.py        puts the pieces together, as the words that kernels/judge/table.cl reads
    cache.py        keeps whole tables on disk
"""

from .cache import tables_for
from .table import Table

__all__ = ["Table", "tables_for"]
