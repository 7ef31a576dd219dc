"""Retiring runs, and restoring them."""

import logging
from collections.abc import Sequence

from ..exceptions import InputError, SystemFailure
from ..warehouse import Facts, Run, Warehouse
from ..warehouse.log import publish
from .run_filters import RunFilters
from .run_names import Location, stored_run

log = logging.getLogger(__name__)

Runs = str | Run | Sequence[str | Run]


def named_or_filtered(facts: Facts, names: Runs, filters: RunFilters, retired: bool) -> list[Run]:
    """The named runs, or else the runs that fit the filters and are `retired` or not."""
    if names and filters:
        raise InputError("expected runs or filters such as --host; found both")
    if not names:
        return filters.select(facts.all_runs, retired=retired)
    named = [stored_run(n, facts) for n in ([names] if isinstance(names, str | Run) else names)]
    return list({run.run_id: run for run in named}.values())


def set_retired(
    names: Runs, filters: RunFilters, retired: bool, reason: str | None, warehouse: Location
) -> list[Run]:
    if not (names or filters):
        raise InputError("expected runs, or filters such as --host; found neither")
    facts = Facts.of(Warehouse.existing(warehouse))
    runs = named_or_filtered(facts, names, filters, not retired)
    runs = runs if names else [run for run in runs if not run.purged]
    if not runs:
        state = "that is not retired" if retired else "that can be restored"
        raise InputError(f"no run {state} fits those filters. `ulpmap runs` lists the runs.")
    # A lost manifest may have changed these runs' state, so they always get a new fact.
    in_doubt, changing = facts.unknown("run"), []
    for run in runs:
        if run.purged and not retired:
            raise InputError(f"run {run.run_id} has been purged, so it cannot be restored")
        if run.retired == retired and run.run_id not in in_doubt:
            log.info("run %s is %s", run.run_id, "retired already" if retired else "not retired")
        else:
            changing.append(run.run_id)
    for fact in facts.next_retirements(changing, retired=retired, reason=reason):
        publish(facts.warehouse, [fact])
    facts = Facts.of(facts.warehouse, quiet=True)
    runs = [facts.run(run.run_id) or run for run in runs]
    if overtaken := [run.run_id for run in runs if run.retired != retired]:
        raise SystemFailure(f"another command changed {', '.join(overtaken)} at the same time")
    return runs
