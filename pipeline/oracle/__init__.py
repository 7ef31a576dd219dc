"""The correctly rounded oracle."""

from .exact import compare, digits
from .flushing import flushed_outputs
from .grading import Sample
from .reference import Reference, reference, unrounded

__all__ = [
    "VERSION", "Reference", "Sample", "compare", "digits", "flushed_outputs", "reference",
    "unrounded",
]  # fmt: skip

#: Raise this when a change to this package can alter a reference, a residual or a flushed output.
#: Every kernel's stored results then go stale. For one kernel, raise its `Kernel.version` instead.
VERSION = 1
