"""Array operations: what one is, its wide reference, and how an output is judged.

The names in `__all__` are public, for declaring routines and metrics of one's own.
"""

from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType

from ...arrays.metrics import (
    BACKWARD,
    BACKWARD_GAMMA,
    DISTANCE,
    FORWARD,
    FORWARD_GAMMA,
    INDEX,
    Equation,
    Exact,
    Metric,
)
from . import level1, level2, level3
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


def _as_blas_promises(routine: Routine) -> Routine:
    if routine.threshold == 0:  # It has one right answer.
        return routine
    metric = BACKWARD_GAMMA if routine.metric is BACKWARD else FORWARD_GAMMA
    return replace(routine, metric=metric, threshold=1)


DEFAULT_THRESHOLDS = "wgblas"
#: The same routines under each value of `--thresholds`.
THRESHOLDS: Mapping[str, Mapping[str, Routine]] = {
    DEFAULT_THRESHOLDS: BLAS,
    "blas": {name: _as_blas_promises(routine) for name, routine in BLAS.items()},
}


def is_standard(routine: Routine) -> bool:
    """False for a routine that the user has declared or changed."""
    return any(routine is table.get(routine.name) for table in THRESHOLDS.values())
