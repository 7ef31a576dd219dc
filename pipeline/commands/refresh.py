"""`refresh`: ingest an inbox's new files, and rebuild what is stale."""

from dataclasses import dataclass
from typing import Self, Unpack

from ..fleet.inbox import Inbox
from ..fleet.ingest_options import IngestKeywords, IngestOptions
from ..fleet.ingestion import Ingested
from ..parallel import check_cluster_option, workers_at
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
    report: Location = None,
    cluster: str | None = None,
    warehouse: Location = None,
    **keywords: Unpack[IngestKeywords],
) -> Refresh:
    """Ingest the inbox's new files, as `ingest` would, then build what is missing or stale.

    If `cluster` is a Dask scheduler's address, its workers do both steps. If `report` is a path,
    the HTML report is then written there.
    """
    return RefreshJob.parse(full, inbox, settle, report, cluster, warehouse, **keywords).run()


@dataclass(frozen=True)
class RefreshJob:
    """The options of `refresh`, checked once, so that a schedule can run them again and again."""

    full: bool
    inbox: Inbox | None
    report: Location
    cluster: str | None
    warehouse: Location

    @classmethod
    def parse(
        cls,
        full: bool = False,
        inbox: Location = None,
        settle: str | float | None = None,
        report: Location = None,
        cluster: str | None = None,
        warehouse: Location = None,
        **keywords: Unpack[IngestKeywords],
    ) -> Self:
        if cluster is not None:
            check_cluster_option(cluster)
        folder = Inbox.parse(inbox, settle, IngestOptions.parse(**keywords))
        return cls(full, folder, report, cluster, warehouse)

    def run(self) -> Refresh:
        target = Warehouse.at(self.warehouse) if self.inbox else Warehouse.existing(self.warehouse)
        with workers_at(self.cluster, target.root) as workers:
            ingested = []
            if self.inbox:
                ingested = self.inbox.ingest(Facts.of(target, rebuild=self.full), workers)
                target.create()
            facts = Facts.of(target, rebuild=self.full)
            run_ids = facts.run_ids()
            fresh = table_builder.refresh(
                facts, run_ids, SCHEMA.tables, full=self.full, workers=workers
            )
            fresh.require_whole()
            again = table_builder.build_missing_references(facts, run_ids, workers)
        built = (
            [*fresh.built, Built("references", again, "missing files")] if again else fresh.built
        )
        views.write_script(SCHEMA, facts, fresh)
        for table in fresh.tables.values():
            table.remove_unlisted()
        _save_quick_hashes(facts, [key for kind, key in fresh.stale if kind == kinds.RUN.name])
        integrity.forget_deleted(target)
        if self.report is not None:
            write_report(output=self.report, warehouse=self.warehouse)
        return Refresh(built, ingested)


def _save_quick_hashes(facts: Facts, run_ids: list[str]) -> None:
    """Check these runs' files now, since a reader who cannot write cannot save their hashes."""
    files: dict[str, str | None] = dict.fromkeys(references.file_names(facts, run_ids).values())
    for run in facts.files(kinds.RUN.name, run_ids):
        files |= run.in_role("lanes")
    integrity.damaged(facts.warehouse, files)
