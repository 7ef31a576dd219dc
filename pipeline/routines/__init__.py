"""Array operations: what one is, its wide reference, and how an output is judged.

The names in `__all__` are public, for declaring routines and metrics of one's own.
"""

from collections.abc import Mapping
from types import MappingProxyType

from . import level1, level2, level3
from .metrics import BACKWARD, DISTANCE, FORWARD, INDEX, Equation, Exact, Metric
from .operands import Matrix, Symmetric, Triangular, Vector
from .routine import Routine
from .scalars import Choice, Real, Size

__all__ = [
    "BACKWARD",
    "BLAS",
    "DISTANCE",
    "FORWARD",
    "INDEX",
    "Choice",
    "Equation",
    "Exact",
    "Matrix",
    "Metric",
    "Real",
    "Routine",
    "Size",
    "Symmetric",
    "Triangular",
    "Vector",
]

#: The single-precision routines, with the metrics and thresholds of the wgblas library.
BLAS: Mapping[str, Routine] = MappingProxyType(
    {routine.name: routine for level in (level1, level2, level3) for routine in level.ROUTINES}
)
