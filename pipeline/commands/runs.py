"""`runs`: list the stored runs."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from ..query.run_filters import RunFilters
from ..query.run_names import Location
from ..warehouse import Facts, Run, Warehouse


def runs(
    *,
    device: str | None = None,
    driver: str | None = None,
    host: str | None = None,
    kernels: Sequence[str] = (),
    labels: Mapping[str, str] | Sequence[str] = (),
    since: str | datetime | None = None,
    until: str | datetime | None = None,
    retired: bool = False,
    warehouse: Location = None,
) -> list[Run]:
    """The runs that fit every filter, oldest first. With `retired`, the retired ones instead."""
    every = Facts.of(Warehouse.existing(warehouse)).runs(retired=retired)
    return RunFilters(device, driver, host, kernels, labels, since, until).select(every)
