"""`retire` and `restore`: hide runs from every view and table, and bring them back."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from ..query.run_names import Location, stored_run
from ..warehouse import Facts, Run, Warehouse, index

log = logging.getLogger(__name__)

Runs = str | Run | Sequence[str | Run]


def retire(runs: Runs, *, reason: str | None = None, warehouse: Location = None) -> list[Run]:
    """Retire stored runs. Nothing is deleted, and ingesting one again does not bring it back."""
    return _change(runs, True, reason, warehouse)


def restore(runs: Runs, *, reason: str | None = None, warehouse: Location = None) -> list[Run]:
    """Bring retired runs back."""
    return _change(runs, False, reason, warehouse)


def _change(names: Runs, retired: bool, reason: str | None, warehouse: Location) -> list[Run]:
    facts = Facts.of(Warehouse.existing(warehouse))
    named = [
        stored_run(name, facts) for name in ([names] if isinstance(names, str | Run) else names)
    ]
    runs = {run.run_id: run for run in named}.values()
    in_doubt = facts.unknown("run")
    for run in runs:
        if run.retired == retired and run.run_id not in in_doubt:
            log.info("run %s is %s", run.run_id, "retired already" if retired else "not retired")
        else:
            facts.publish([facts.retirement(run.run_id, retired, reason)])
    index.take_note(facts.warehouse)
    return [replace(run, retired=retired) for run in runs]
