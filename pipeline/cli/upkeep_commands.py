"""Commands that fill the warehouse and keep it."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..exceptions import InputError
from . import options as opt
from .messages import printable
from .options import Format
from .query_commands import print_runs

if TYPE_CHECKING:
    from ..commands.ingest import Ingested

log = logging.getLogger(__name__)

StoredRuns = Annotated[
    list[str], typer.Argument(metavar="RUN...", help="Run ids, unique prefixes, or `latest`.")
]
TableKernel = Annotated[
    str | None, typer.Option(metavar="NAME", help="For tables that have no kernel column.")
]
Reason = Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for the record.")]


def ingest(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="Files, folders, or - for standard input."),
    ],
    device: opt.StatedDevice = None,
    backend: opt.StatedText = None,
    driver: opt.StatedText = None,
    host: opt.StatedText = None,
    options: opt.StatedText = None,
    subnormals: opt.StatedSubnormals = None,
    device_profile: opt.StatedDeviceProfile = None,
    captured_at: Annotated[
        str | None,
        typer.Option(metavar="DATE", help="For files that do not state it. UTC if no zone."),
    ] = None,
    labels: opt.StatedLabels = None,
    path_pattern: opt.PathPattern = None,
    values: opt.Values = None,
    round_float64: opt.RoundFloat64 = False,
    empty_is_nan: opt.EmptyIsNan = False,
    kernel: TableKernel = None,
    strict: opt.StrictFiles = False,
    cluster: opt.Cluster = None,
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Store the runs in corpus files. Exits 2 if any file is refused, after storing the rest."""
    from ..commands import ingest as ingesting
    from .output import print_records

    results = ingesting.ingest(
        paths,
        device=device,
        backend=backend,
        driver=driver,
        host=host,
        options=options,
        subnormals=subnormals,
        device_profile=device_profile,
        captured_at=captured_at,
        labels=labels or (),
        path_pattern=path_pattern,
        kernel=kernel,
        strict=strict,
        cluster=cluster,
        warehouse=warehouse,
        **opt.reading(values, round_float64, empty_is_nan),
    )
    columns = ("file", "status", "run_id", "device", "lanes", "rejected", "skipped", "error")
    rows = [
        (
            r.file,
            r.status,
            r.run.run_id,
            r.run.provenance.device,
            r.run.lanes,
            r.rejected,
            r.skipped,
            None,
        )
        if r.run
        else (r.file, r.status, *[None] * 5, r.error)
        for r in results
    ]
    print_records(columns[:-1] if form is Format.TABLE else columns, rows, form)
    _require_none_refused(results)


def refresh(
    full: Annotated[bool, typer.Option("--full", help="Rebuild everything.")] = False,
    inbox: Annotated[
        Path | None, typer.Option(metavar="DIR", help="First ingest this folder's new files.")
    ] = None,
    every: Annotated[
        str | None, typer.Option(metavar="TIME", help="Do it again so often, such as 15m.")
    ] = None,
    settle: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Leave files that changed so recently. Default: 60s."),
    ] = None,
    device: opt.StatedDevice = None,
    backend: opt.StatedText = None,
    driver: opt.StatedText = None,
    host: opt.StatedText = None,
    options: opt.StatedText = None,
    subnormals: opt.StatedSubnormals = None,
    device_profile: opt.StatedDeviceProfile = None,
    labels: opt.StatedLabels = None,
    path_pattern: opt.PathPattern = None,
    values: opt.Values = None,
    round_float64: opt.RoundFloat64 = False,
    empty_is_nan: opt.EmptyIsNan = False,
    kernel: TableKernel = None,
    strict: opt.StrictFiles = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Then write the HTML report here.")
    ] = None,
    cluster: opt.Cluster = None,
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Build the references and tables that are missing or stale, once or on a schedule."""
    from ..commands.refresh import refresh_from
    from ..fleet.inbox import inbox_of
    from ..fleet.ingest_task import Intake
    from ..parallel import require_reachable
    from .output import print_records
    from .schedule import repeat

    stated = {
        "device": device,
        "backend": backend,
        "driver": driver,
        "host": host,
        "options": options,
        "subnormals": subnormals,
        "device_profile": device_profile,
    }
    reading = opt.reading(values, round_float64, empty_is_nan)
    intake = Intake.of(stated, labels or (), path_pattern, strict, kernel, **reading)
    # Made once, so that a slip in the options ends the command and not just each round.
    watched = inbox_of(inbox, settle, intake)
    if cluster is not None:
        require_reachable(cluster)
    if full and every is not None:
        raise InputError("--full cannot go with --every: each round would rebuild everything")

    def one_round() -> None:
        done = refresh_from(watched, full, report, cluster, warehouse)
        for result in done.ingested:
            if result.run:
                log.info("%s gave run %s (%s)", result.file, result.run.run_id, result.status)
        if done.built or form is not Format.TABLE:
            rows = [(built.table, len(built.run_ids), built.reason) for built in done.built]
            print_records(("table", "runs", "reason"), rows, form)
        elif every is None:
            log.info("nothing is stale")
        _require_none_refused(done.ingested)

    if every is None:
        one_round()
    else:
        repeat(one_round, every)


def verify(
    clean: Annotated[
        bool, typer.Option("--clean", help="Remove abandoned files, and damaged derived ones.")
    ] = False,
    repair: Annotated[
        bool, typer.Option("--repair", help="Write lost manifests again, from the index.")
    ] = False,
    older_than: Annotated[
        str, typer.Option(metavar="TIME", help="How long a file must lie still to be abandoned.")
    ] = "1h",
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Check every stored file against its manifest. Exits 0 only if all are read and whole."""
    from ..commands import verify as verifying
    from ..wording import plural
    from .output import print_heading, print_records

    result = verifying.verify(
        clean=clean, repair=repair, older_than=older_than, warehouse=warehouse
    )
    rows = [
        (printable(str(f.path)), f.problem, f.detail, f.path in result.removed)
        for f in result.findings
    ]
    if rows or form is not Format.TABLE:
        print_records(("file", "problem", "detail", "removed"), rows, form)
    for path in result.repaired:
        log.info("%s has been written again", path)
    faults = sum(finding.problem in ("damaged", "missing") for finding in result.findings)
    print_heading([f"{plural(result.files, 'file')} checked; {faults:,} damaged or missing"], form)
    if not result.is_whole:
        print_heading(result.account.objections, form)
        raise typer.Exit(1)


def retire(
    runs: StoredRuns,
    reason: Reason = None,
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Hide runs from every view and table. Nothing is deleted."""
    from ..commands import retire as retiring

    print_runs(retiring.retire(runs, reason=reason, warehouse=warehouse), form)


def restore(
    runs: StoredRuns,
    reason: Reason = None,
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Bring retired runs back."""
    from ..commands import retire as retiring

    print_runs(retiring.restore(runs, reason=reason, warehouse=warehouse), form)


def _require_none_refused(results: list["Ingested"]) -> None:
    if refused := sum(result.status == "refused" for result in results):
        files = len({result.file for result in results})
        rest = "; the rest are stored" if refused < files else ""
        raise InputError(f"{refused:,} of {files:,} file(s) refused{rest}")
