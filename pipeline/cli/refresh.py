"""The options and the output of `ulpmap refresh`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from ..exceptions import InputError
from . import options as opt
from .options import Format

log = logging.getLogger(__name__)


def command(
    full: Annotated[bool, typer.Option("--full", help="Rebuild everything.")] = False,
    inbox: Annotated[
        Path | None, typer.Option(metavar="DIR", help="First ingest this folder's new files.")
    ] = None,
    every: Annotated[
        str | None, typer.Option(metavar="TIME", help="Repeat at this interval, such as 15m.")
    ] = None,
    settle: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help="Skip files that changed within this time. Default: 60s."
        ),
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
    encoding: opt.Encoding = None,
    kernel: opt.TableKernel = None,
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
    from ..fleet.inbox import Inbox
    from ..fleet.ingest_options import IngestOptions
    from ..fleet.ingestion import require_none_refused
    from ..parallel import check_cluster_option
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
    reading = opt.reading(values, round_float64, empty_is_nan, encoding)
    how = IngestOptions.parse(stated, labels or (), path_pattern, strict, kernel, **reading)
    # Parsed once, so that a bad option ends the command, and does not just fail each round.
    watched = Inbox.parse(inbox, settle, how)
    if cluster is not None:
        check_cluster_option(cluster)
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
        require_none_refused(done.ingested)

    if every is None:
        one_round()
    else:
        repeat(one_round, every)
