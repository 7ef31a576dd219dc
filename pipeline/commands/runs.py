"""`runs`: list the stored runs."""

from collections.abc import Sequence
from typing import Unpack

from ..query.run_filters import FilterOptions, RunFilters
from ..query.run_names import Location
from ..warehouse import Facts, Run, Warehouse


def runs(
    *,
    kernels: Sequence[str] = (),
    retired: bool = False,
    warehouse: Location = None,
    **filters: Unpack[FilterOptions],
) -> list[Run]:
    """The runs that fit every filter, oldest first. With `retired`, the retired ones instead."""
    chosen = RunFilters(kernels=kernels, **filters)
    return chosen.select(Facts.of(Warehouse.existing(warehouse)).all_runs, retired=retired)
