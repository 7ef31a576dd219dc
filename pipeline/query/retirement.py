"""Retiring named runs, and restoring them."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from ..warehouse import Facts, Run, Warehouse, index
from .run_names import Location, stored_run

log = logging.getLogger(__name__)

Runs = str | Run | Sequence[str | Run]


def set_retired(names: Runs, retired: bool, reason: str | None, warehouse: Location) -> list[Run]:
    facts = Facts.of(Warehouse.existing(warehouse))
    named = [
        stored_run(name, facts) for name in ([names] if isinstance(names, str | Run) else names)
    ]
    runs = {run.run_id: run for run in named}.values()
    # A lost manifest may have changed these runs' state, so they always get a new fact.
    in_doubt = facts.unknown("run")
    for run in runs:
        if run.retired == retired and run.run_id not in in_doubt:
            log.info("run %s is %s", run.run_id, "retired already" if retired else "not retired")
        else:
            facts.publish([facts.retirement(run.run_id, retired, reason)])
    index.update(facts.warehouse)
    return [replace(run, retired=retired) for run in runs]
