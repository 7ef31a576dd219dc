"""`retire`: hide runs from every view and table."""

from collections.abc import Sequence
from typing import Unpack

from ..query.retirement import Runs, set_retired
from ..query.run_filters import FilterOptions, RunFilters
from ..query.run_names import Location
from ..warehouse import Run


def retire(
    runs: Runs = (),
    *,
    kernels: Sequence[str] = (),
    reason: str | None = None,
    warehouse: Location = None,
    **filters: Unpack[FilterOptions],
) -> list[Run]:
    """Retire the named runs, or all that fit the filters of `runs`.

    Nothing is deleted, and ingesting a run again does not restore it.
    """
    return set_retired(runs, RunFilters(kernels=kernels, **filters), True, reason, warehouse)
