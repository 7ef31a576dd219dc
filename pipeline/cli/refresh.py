"""The options and the output of `ulpmap refresh`."""

import logging
from pathlib import Path
from typing import Annotated, Unpack

from typer import Option

from ..exceptions import InputError
from . import options as opt
from .options import Format

log = logging.getLogger(__name__)


class Options(opt.Ingesting, total=False):
    full: Annotated[bool, Option(help="Rebuild everything.")]
    inbox: Annotated[Path, Option(metavar="DIR", help="First ingest this folder's new files.")]
    settle: Annotated[
        str, Option(metavar="TIME", help="Skip files that changed within this time. Default: 60s.")
    ]
    report: Annotated[Path, Option(metavar="FILE", help="Then write the HTML report here.")]


def command(
    every: Annotated[
        str | None, Option(metavar="TIME", help="Repeat at this interval, such as 15m.")
    ] = None,
    form: opt.OutputFormat = Format.TABLE,
    **keywords: Unpack[Options],
) -> None:
    """Build the references and tables that are missing or stale, once or on a schedule."""
    from ..commands.refresh import RefreshJob
    from ..fleet.ingestion import require_none_refused
    from .output import print_records
    from .schedule import repeat

    # Parsed once, so that a bad option ends the command, and does not just fail each round.
    job = RefreshJob.parse(**keywords)
    if job.full and every is not None:
        raise InputError("--full cannot go with --every: each round would rebuild everything")

    def one_round() -> None:
        done = job.run()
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
