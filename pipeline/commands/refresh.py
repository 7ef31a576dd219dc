"""`refresh`: ingest an inbox's new files, rebuild what is stale, and publish the results."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Unpack, cast

from ..analysis.check.run_check import Criteria
from ..analysis.error_limit import limit_or_profile
from ..exceptions import InputError, UlpmapError
from ..fleet import own_tables, publication
from ..fleet.inbox import Inbox
from ..fleet.ingest_options import IngestKeywords, IngestOptions
from ..fleet.ingestion import Ingested
from ..lanes.identity import content_id
from ..lanes.times import parse_duration
from ..parallel import Workers, check_cluster_option, workers_at
from ..query import shell_script, views
from ..query.run_filters import RunFilters
from ..query.run_names import Location
from ..warehouse import Facts, Warehouse, integrity, kinds, references, table_builder
from ..warehouse.purging import read_beside_purges
from ..warehouse.table_builder import Built
from .schema import SCHEMA
from .status import status_of


@dataclass
class Refresh:
    #: For each `table` that was built: the `run_ids` of its new rows, and the `reason`.
    built: list[Built] = field(default_factory=list)
    ingested: list[Ingested] = field(default_factory=list)
    #: Each of the user's own tables that was `rebuilt` or `removed`, or that `failed`.
    tables: list[own_tables.Outcome] = field(default_factory=list)
    #: The published files that were replaced.
    published: list[Path] = field(default_factory=list)


class RefreshKeywords(IngestKeywords, total=False):
    full: bool
    #: A folder whose new files are ingested first, once they have not changed for `settle`.
    inbox: Location
    settle: str | float | None
    #: A folder of the user's own tables, with one SELECT in each file.
    tables: Location
    #: A folder in which to keep the current tables as plain files.
    publish: Location
    #: Where to write the HTML report.
    report: Location
    #: A Dask scheduler's address. Its workers ingest the files and build the tables.
    cluster: str | None
    warehouse: Location
    #: The rest are as for `status`, which `publish` writes and `report` shows.
    silent_after: str | float | None
    profile: Location
    max_ulp: float | None
    max_error: float | None
    known_failures: Location
    allow_rejects: bool
    allow_unknown_kernels: bool


def refresh(**keywords: Unpack[RefreshKeywords]) -> Refresh:
    """Ingest the inbox's new files, as `ingest` would, then build what is missing or stale."""
    done = Refresh()
    RefreshJob(**keywords).run(done)
    return done


class RefreshJob:
    """The options of `refresh`, checked once, so that a schedule can run them again and again."""

    def __init__(self, **keywords: Unpack[RefreshKeywords]) -> None:
        self.full, self._warehouse = keywords.pop("full", False), keywords.pop("warehouse", None)
        self._tables, self._publish = keywords.pop("tables", None), keywords.pop("publish", None)
        self._report, self._cluster = keywords.pop("report", None), keywords.pop("cluster", None)
        self._silent_after = keywords.pop("silent_after", None)
        limits = keywords.pop("max_ulp", None), keywords.pop("max_error", None)
        self._criteria = Criteria(
            limit_or_profile(keywords.pop("profile", None), *limits),
            keywords.pop("known_failures", None),
            keywords.pop("allow_rejects", False),
            keywords.pop("allow_unknown_kernels", False),
        )
        inbox, settle = keywords.pop("inbox", None), keywords.pop("settle", None)
        self.inbox = Inbox.parse(
            inbox, settle, IngestOptions.parse(**cast(IngestKeywords, keywords))
        )
        self._criteria.validate()
        if self._cluster is not None:
            check_cluster_option(self._cluster)
        if self._silent_after is not None:
            parse_duration(self._silent_after)
        if self._publish is not None:
            folder = Path(self._publish)
            Warehouse.at(self._warehouse).require_outside(folder)
            if inbox is not None and folder.resolve().is_relative_to(Path(inbox).resolve()):
                raise InputError(f"{folder} is in the inbox, so its files would be ingested")
        elif self._report is None and (self._silent_after, self._criteria) != (None, Criteria()):
            raise InputError(
                "the options of `status`, such as --profile, need --publish or --report"
            )

    def run(self, done: Refresh) -> None:
        """Each step is added to `done`, so that it can be reported even if a later step fails."""
        target = (
            Warehouse.at(self._warehouse) if self.inbox else Warehouse.existing(self._warehouse)
        )
        with workers_at(self._cluster, target.root) as workers:
            if self.inbox:
                done.ingested += self.inbox.ingest(Facts.of(target, rebuild=self.full), workers)
                target.create()
            if self.full:
                Facts.of(target, rebuild=True, quiet=True)
                target.comparisons.unlink(missing_ok=True)
            try:
                read_beside_purges(target, partial(self._build, done, workers))
            except UlpmapError:
                if self._publish is not None:
                    publication.withdraw(Path(self._publish))
                raise
        if self._report is not None:
            from .report import report_of_warehouse  # It imports the code behind every view.

            report_of_warehouse(self._report, self._criteria, self._silent_after, self._warehouse)
        if failed := [outcome.reason for outcome in done.tables if outcome.action == "failed"]:
            raise InputError("\n".join(failed))

    def _build(self, done: Refresh, workers: Workers, facts: Facts) -> None:
        run_ids = facts.run_ids()
        fresh = table_builder.refresh(
            facts, run_ids, SCHEMA.tables, full=self.full, workers=workers
        )
        done.built += fresh.built
        fresh.require_whole()
        if again := table_builder.build_missing_references(facts, run_ids, workers):
            done.built.append(Built("references", again, "missing files"))
        for table in fresh.tables.values():
            table.remove_unlisted()
        _save_quick_hashes(facts, [key for kind, key in fresh.stale if kind == kinds.RUN.name])
        integrity.forget_deleted(facts.warehouse)

        # The views' text names every file that they read, so it changes whenever a table does.
        definitions = views.for_the_shell(SCHEMA, facts, fresh)
        state_id = content_id(facts.state_id, definitions)
        try:
            if self._tables is not None:
                done.tables += own_tables.refresh(
                    SCHEMA, facts, Path(self._tables), state_id, self.full
                )
        finally:
            shell_script.write(facts, definitions)
        if self._publish is not None:
            status = status_of(
                facts, RunFilters(), self._criteria, self._silent_after, self._warehouse
            )
            rows = status.rows.to_arrow()
            done.published += publication.publish(
                SCHEMA, facts, Path(self._publish), state_id, rows
            )


def _save_quick_hashes(facts: Facts, run_ids: list[str]) -> None:
    """Check these runs' files now, since a reader who cannot write cannot save their hashes."""
    files: dict[str, str | None] = dict.fromkeys(references.file_names(facts, run_ids).values())
    for run in facts.files(kinds.RUN.name, run_ids):
        files |= run.in_role("lanes")
    integrity.damaged(facts.warehouse, files)
