"""The names for declaring a BLAS routine or a metric of one's own. See docs/reference/blas.md."""

from .blas.routines import (
    BACKWARD,
    BLAS,
    DISTANCE,
    FORWARD,
    INDEX,
    Choice,
    Equation,
    Exact,
    Matrix,
    Metric,
    Real,
    Routine,
    Size,
    Symmetric,
    Triangular,
    Vector,
)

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
