"""`retire`: hide runs from every view and table."""

import logging
from collections.abc import Sequence
from typing import Unpack

from ..fleet.status.rows import baseline_ids
from ..query.retirement import Runs, set_retired
from ..query.run_filters import FilterOptions, RunFilters
from ..query.run_names import Location
from ..warehouse import Facts, Run, Warehouse
from .schema import SCHEMA

log = logging.getLogger(__name__)


def retire(
    runs: Runs = (),
    *,
    kernels: Sequence[str] = (),
    reason: str | None = None,
    warehouse: Location = None,
    **filters: Unpack[FilterOptions],
) -> list[Run]:
    """Retire the named runs, or all that fit the filters of `runs`.

    Nothing is deleted, and ingesting a run again does not restore it. With `until`, the old runs on
    which a row of `status` still rests are kept.
    """
    chosen = RunFilters(kernels=kernels, whole_words=True, **filters)
    if chosen.until is not None and not runs:
        facts = Facts.of(Warehouse.existing(warehouse))
        if old := chosen.select(facts.all_runs):
            kept = baseline_ids(SCHEMA, facts, {run.run_id for run in old})
            if kept:
                log.info(
                    "kept %s, which `status` still needs as a baseline", ", ".join(sorted(kept))
                )
            runs, chosen = [run for run in old if run.run_id not in kept], RunFilters()
            if not runs:
                return []
    return set_retired(runs, chosen, True, reason, warehouse)
