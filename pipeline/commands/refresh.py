"""`refresh`: ingest an inbox's new files, and rebuild what is stale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Unpack

from .. import corpus
from ..fleet.inbox import Inbox
from ..fleet.ingest_options import IngestOptions
from ..fleet.ingestion import Ingested
from ..parallel import workers_at
from ..query import views
from ..query.run_names import Location
from ..warehouse import Facts, Warehouse, integrity, kinds, references, table_builder
from ..warehouse.table_builder import Built
from .report import report as write_report
from .schema import SCHEMA


@dataclass(frozen=True)
class Refresh:
    #: For each `table` that was built: the `run_ids` of its new rows, and the `reason`.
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

    If `cluster` is a Dask scheduler's address, its workers do both steps. If `report` is a path,
    the HTML report is then written there.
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
    ingest_options = IngestOptions.parse(stated, labels, path_pattern, strict, kernel, **reading)
    folder = Inbox.parse(inbox, settle, ingest_options)
    return refresh_from(folder, full, report, cluster, warehouse)


def refresh_from(
    inbox: Inbox | None, full: bool, report: Location, cluster: str | None, warehouse: Location
) -> Refresh:
    target = Warehouse.at(warehouse) if inbox else Warehouse.existing(warehouse)
    with workers_at(cluster, target.root) as workers:
        ingested = []
        if inbox:
            ingested = inbox.ingest(Facts.of(target, rebuild=full), workers)
            target.create()
        facts = Facts.of(target, rebuild=full)
        run_ids = facts.run_ids()
        fresh = table_builder.refresh(facts, run_ids, SCHEMA.tables, full=full, workers=workers)
        fresh.require_whole()
        again = table_builder.build_missing_references(facts, run_ids, workers)
    built = [*fresh.built, Built("references", again, "missing files")] if again else fresh.built
    views.write_script(SCHEMA, facts, fresh)
    for table in fresh.tables.values():
        table.remove_unlisted()
    _save_quick_hashes(facts, [key for kind, key in fresh.stale if kind == kinds.RUN.name])
    integrity.forget_deleted(target)
    if report is not None:
        write_report(output=report, warehouse=warehouse)
    return Refresh(built, ingested)


def _save_quick_hashes(facts: Facts, run_ids: list[str]) -> None:
    """Check these runs' files now, since a reader who cannot write cannot save their hashes."""
    files: dict[str, str | None] = dict.fromkeys(references.file_names(facts, run_ids).values())
    for run in facts.files(kinds.RUN.name, run_ids):
        files |= run.in_role("lanes")
    integrity.damaged(facts.warehouse, files)
