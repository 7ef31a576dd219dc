"""The names for declaring a BLAS routine or a metric of one's own. See docs/reference/blas.md."""

from .arrays.metrics import BACKWARD, DISTANCE, FORWARD, INDEX, Equation, Exact, Metric
from .blas.routines import BLAS
from .blas.routines.operands import Matrix, Symmetric, Triangular, Vector
from .blas.routines.routine import Routine
from .blas.routines.scalars import Choice, Real, Size

__all__ = [
    "BACKWARD", "BLAS", "DISTANCE", "FORWARD", "INDEX", "Choice", "Equation", "Exact", "Matrix",
    "Metric", "Real", "Routine", "Size", "Symmetric", "Triangular", "Vector",
]  # fmt: skip
