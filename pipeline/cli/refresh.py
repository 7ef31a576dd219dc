"""The options and the output of `ulpmap refresh`."""

import gc
import logging
from pathlib import Path
from typing import Annotated, Unpack

from typer import Option

from ..exceptions import InputError, UlpmapError
from . import options as opt
from .options import Format

log = logging.getLogger(__name__)

# A round makes many small objects that are not garbage. At Python's default threshold, the cycle
# collector takes over a tenth of the time. A library must not change it, so only the command does.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 20_000


class Options(opt.Ingesting, opt.StatusCriteria, total=False):
    full: Annotated[bool, Option(help="Rebuild everything.")]
    inbox: Annotated[Path, Option(metavar="DIR", help="First ingest this folder's new files.")]
    settle: Annotated[
        str, Option(metavar="TIME", help="Skip files that changed within this time. Default: 60s.")
    ]
    tables: Annotated[
        Path, Option(metavar="DIR", help="Keep a table for each .sql file in this folder.")
    ]
    publish: Annotated[
        Path, Option(metavar="DIR", help="Keep the current tables here, as plain Parquet files.")
    ]
    report: Annotated[Path, Option(metavar="FILE", help="Then write the HTML report here.")]


def command(
    every: Annotated[
        str | None, Option(metavar="TIME", help="Repeat at this interval, such as 15m.")
    ] = None,
    form: opt.OutputFormat = Format.TABLE,
    **keywords: Unpack[Options],
) -> None:
    """Build the references and tables that are missing or stale, once or on a schedule.

    The options of `status`, such as --profile, are for --publish and --report.
    """
    from ..commands.refresh import Refresh, RefreshJob
    from ..fleet.ingestion import require_none_refused
    from .schedule import repeat
    from .tables.refresh import print_round

    # Parsed once, so that a bad option ends the command, and does not just fail each round.
    job = RefreshJob(**keywords)
    if job.full and every is not None:
        raise InputError("--full cannot go with --every: each round would rebuild everything")

    def one_round() -> None:
        done = Refresh()
        try:
            job.run(done)
        except UlpmapError:  # A scheduler must still learn what the round did before that.
            print_round(done, form)
            raise
        if not print_round(done, form) and every is None:
            log.info("nothing is stale")
        require_none_refused(done.ingested)

    thresholds = gc.get_threshold()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    try:
        if every is None:
            one_round()
        else:
            repeat(one_round, every)
    finally:
        gc.set_threshold(*thresholds)
