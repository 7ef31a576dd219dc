"""The 24 single-precision BLAS routines, each with its reference, metric and threshold."""

from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType

from ...arrays.metrics import BACKWARD, BACKWARD_GAMMA, FORWARD_GAMMA
from . import level1, level2, level3
from .routine import Routine

#: The routines by name, with the metrics and thresholds of the wgblas library.
BLAS: Mapping[str, Routine] = MappingProxyType(
    {routine.name: routine for level in (level1, level2, level3) for routine in level.ROUTINES}
)


def _with_gamma_bound(routine: Routine) -> Routine:
    if routine.threshold == 0:  # The routine has one right answer.
        return routine
    metric = BACKWARD_GAMMA if routine.metric is BACKWARD else FORWARD_GAMMA
    return replace(routine, metric=metric, threshold=1)


DEFAULT_THRESHOLDS = "wgblas"
#: The same routines under each value of `--thresholds`.
THRESHOLDS: Mapping[str, Mapping[str, Routine]] = {
    DEFAULT_THRESHOLDS: BLAS,
    "blas": {name: _with_gamma_bound(routine) for name, routine in BLAS.items()},
}


def is_standard(routine: Routine) -> bool:
    """False for a routine that the user has declared or changed."""
    return any(routine is table.get(routine.name) for table in THRESHOLDS.values())
