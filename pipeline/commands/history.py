"""`history`: compare the stored runs across time and across devices."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial

import polars as pl

from ..fleet.history import HistoryQuery
from ..query.run_filters import RunFilters
from ..query.run_names import Location, RunName
from ..warehouse import Warehouse
from ..warehouse.purging import read_beside_purges
from .schema import SCHEMA


def history(
    question: str,
    *,
    device: str | None = None,
    driver: str | None = None,
    host: str | None = None,
    kernels: Sequence[str] = (),
    labels: Mapping[str, str] | Sequence[str] = (),
    since: str | datetime | None = None,
    until: str | datetime | None = None,
    dtype: object = None,
    order_by: str | None = None,
    baseline: RunName | None = None,
    operands: Sequence[str] = (),
    warehouse: Location = None,
) -> pl.DataFrame:
    """Answer a named question about the runs that fit the filters, which are those of `runs`.

    Each host's runs are put in order of time. With `order_by`, the runs of all hosts are put in
    order of that label. Errors are measured against the reference, or against the run `baseline`.
    Runs of different formats are never compared.
    """
    name = question.lower().replace("-", "_")
    filters = RunFilters(device, driver, host, kernels, labels, since, until, dtype)
    query = HistoryQuery(name, filters, order_by, baseline, operands)
    return read_beside_purges(Warehouse.existing(warehouse), partial(query.answer, SCHEMA))
