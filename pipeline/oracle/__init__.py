"""The correctly rounded oracle."""

from .exact import compare
from .flushing import flushed_outputs
from .reference import Reference, reference

__all__ = ["VERSION", "Reference", "compare", "flushed_outputs", "reference"]

#: Raise this whenever a reference, a residual or a flushed output can change, a new kernel
#: included. Stored references and tables are named after it, so they are then rebuilt.
VERSION = 1
