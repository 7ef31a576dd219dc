"""The options and the output of `ulpmap ingest`."""

from collections import Counter
from typing import Annotated, Unpack

from typer import Argument, Option

from . import options as opt
from .options import Format


class Options(opt.Ingesting, total=False):
    captured_at: Annotated[
        str, Option(metavar="DATE", help="For files with no date. Default zone: UTC.")
    ]


def command(
    paths: Annotated[
        list[str], Argument(metavar="PATH...", help="Files, folders, or - for standard input.")
    ],
    form: opt.OutputFormat = Format.TABLE,
    **keywords: Unpack[Options],
) -> None:
    """Store the runs that corpus files hold. If a file is refused, store the rest and exit 2."""
    from ..commands.ingest import ingest
    from ..fleet.ingestion import require_none_refused
    from ..wording import plural
    from .layout import Narrowing
    from .output import print_records, print_sentences

    results = ingest(paths, **keywords)
    columns = ("file", "status", "run_id", "device", "lanes", "rejected", "skipped", "error")
    rows: list[tuple[object, ...]] = []
    for result in results:
        run, counts = result.run, (result.rejected, result.skipped)
        cells = (run.run_id, run.provenance.device, run.lanes, *counts) if run else (None,) * 5
        rows.append((result.file, result.status, *cells, result.error))
    # In a table the errors are left out, since standard error has already shown them.
    narrowing = Narrowing(is_grouped=True, wrapping=["device"], spare=["skipped"])
    print_records(columns[:-1] if form is Format.TABLE else columns, rows, form, narrowing)
    if form is Format.TABLE and len(results) > 1:
        statuses = Counter(result.status for result in results)
        outcomes = ", ".join(f"{count:,} {status}" for status, count in statuses.items())
        print_sentences(f"{plural(len({result.file for result in results}), 'file')}: {outcomes}")
    require_none_refused(results)
