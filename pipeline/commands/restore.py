"""`restore`: bring retired runs back."""

from collections.abc import Sequence
from typing import Unpack

from ..query.retirement import Runs, set_retired
from ..query.run_filters import FilterOptions, RunFilters
from ..query.run_names import Location
from ..warehouse import Run


def restore(
    runs: Runs = (),
    *,
    kernels: Sequence[str] = (),
    reason: str | None = None,
    warehouse: Location = None,
    **filters: Unpack[FilterOptions],
) -> list[Run]:
    """Bring back the named runs, or all the retired runs that fit the filters of `runs`."""
    return set_retired(
        runs, RunFilters(kernels=kernels, whole_words=True, **filters), False, reason, warehouse
    )
