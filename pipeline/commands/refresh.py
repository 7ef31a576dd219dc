"""`refresh`: take in what an inbox holds, and rebuild what is stale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Unpack

from .. import corpus
from ..fleet.inbox import Inbox, collect, inbox_of
from ..fleet.ingest_task import Intake
from ..parallel import workers_at
from ..parallel.progress import watched
from ..query import views
from ..query.run_names import Location
from ..warehouse import Facts, Warehouse, integrity, kinds, references, tables
from ..warehouse.tables import Built
from . import report as reporting
from .ingest import Ingested
from .schema import TABLES


@dataclass(frozen=True)
class Refresh:
    #: Each `table` that gained rows, their `run_ids`, and the `reason`.
    built: list[Built]
    ingested: list[Ingested]


def refresh(
    *,
    full: bool = False,
    inbox: Location = None,
    settle: str | float | None = None,
    device: str | None = None,
    backend: str | None = None,
    driver: str | None = None,
    host: str | None = None,
    options: str | None = None,
    subnormals: str | None = None,
    device_profile: str | None = None,
    labels: Mapping[str, str] | Sequence[str] = (),
    path_pattern: str | None = None,
    kernel: str | None = None,
    strict: bool = False,
    report: Location = None,
    cluster: str | None = None,
    warehouse: Location = None,
    **reading: Unpack[corpus.ReadOptions],
) -> Refresh:
    """Ingest the inbox's new files, as `ingest` would, then build what is missing or stale.

    With `cluster`, a Dask scheduler's address, its workers do both. `report` is a page to write.
    """
    stated = {
        "device": device,
        "backend": backend,
        "driver": driver,
        "host": host,
        "options": options,
        "subnormals": subnormals,
        "device_profile": device_profile,
    }
    intake = Intake.of(stated, labels, path_pattern, strict, kernel, **reading)
    return refresh_from(inbox_of(inbox, settle, intake), full, report, cluster, warehouse)


def refresh_from(
    inbox: Inbox | None, full: bool, report: Location, cluster: str | None, warehouse: Location
) -> Refresh:
    target = Warehouse.at(warehouse) if inbox else Warehouse.existing(warehouse)
    with workers_at(cluster, target.root) as workers:
        ingested = []
        if inbox:
            ingested = collect(inbox, Facts.of(target, rebuild=full), workers)
            target.create()
        facts = Facts.of(target, rebuild=full)
        fresh = tables.refresh(
            facts, facts.run_ids(), TABLES, full=full, workers=workers, watched=watched
        )
        fresh.require_whole()
        renewed = tables.renew_references(facts, facts.run_ids(), workers, watched)
    built = [*fresh.built, *[Built("references", renewed, "missing files")] * bool(renewed)]
    views.write_script(facts, fresh)
    for table in fresh.tables.values():
        table.remove_unlisted()
    _note_new_files(facts, [key for kind, key in fresh.stale if kind == kinds.RUN.name])
    integrity.forget_deleted(target)
    if report is not None:
        reporting.report(output=report, warehouse=warehouse)
    return Refresh(built, ingested)


def _note_new_files(facts: Facts, run_ids: list[str]) -> None:
    """Check these runs' files once now, so that a reader who cannot write gets the quick check."""
    files: dict[str, str | None] = {}
    for run in facts.files(kinds.RUN.name, run_ids):
        files |= run.in_role("lanes") | {references.name_for(run.input_set): None}
    integrity.damaged(facts.warehouse, files)
