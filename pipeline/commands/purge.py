"""`purge`: delete the data of retired runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Unpack

from ..exceptions import InputError
from ..query.retirement import Runs, named_or_filtered
from ..query.run_filters import FilterOptions, RunFilters
from ..query.run_names import Location
from ..warehouse import Facts, Run, Warehouse, integrity, kinds, purging
from .schema import SCHEMA


@dataclass(frozen=True)
class Purged:
    """One run whose data was deleted, or would be."""

    run: Run
    files: int
    bytes: int


def purge(
    runs: Runs = (),
    *,
    yes: bool = False,
    kernels: Sequence[str] = (),
    warehouse: Location = None,
    **filters: Unpack[FilterOptions],
) -> list[Purged]:
    """Delete the data of the retired runs that are named or fit the filters, or else of them all.

    Without `yes`, nothing changes, and the result is what would be deleted.
    """
    facts = Facts.of(Warehouse.existing(warehouse))
    facts.require_all("run")  # A lost manifest may have restored a run.
    chosen = named_or_filtered(
        facts, runs, RunFilters(kernels=kernels, whole_words=True, **filters), retired=True
    )
    if live := [run.run_id for run in chosen if not run.retired]:
        raise InputError(
            f"expected retired runs; found {', '.join(live)}. Run `ulpmap retire` first."
        )
    new = {run.run_id for run in chosen if not run.purged}
    if yes:
        purging.mark_as_purged(facts, new)
        facts = Facts.of(facts.warehouse, quiet=True)
        run_ids = {run.run_id for run in chosen}
        chosen = [run for run in facts.all_runs if run.purged and run.run_id in run_ids]
    files = purging.files_of(facts, chosen)
    results = [
        Purged(run, len(files[run.run_id]), sum(map(integrity.size_of, files[run.run_id])))
        for run in chosen
        if files[run.run_id] or run.run_id in new
    ]
    if yes:
        purging.delete(path for paths in files.values() for path in paths)
        for table in (table for table in SCHEMA.tables if table.kind is kinds.RUN):
            purging.drop_rows(facts.warehouse, table.name, files.keys())
    return results
