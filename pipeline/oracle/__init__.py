"""The correctly rounded oracle."""

from .exact import compare, digits
from .flushing import flushed_outputs
from .reference import Reference, reference
from .sample import Sample

__all__ = ["VERSION", "Reference", "Sample", "compare", "digits", "flushed_outputs", "reference"]

#: Raise this whenever a reference, a residual or a flushed output can change, a new kernel
#: included. Stored references and tables are named after it, so they are then rebuilt.
VERSION = 1
