"""The options and the output of `ulpmap purge`."""

from typing import Annotated, Unpack

from typer import Argument, Option

from . import options as opt
from .options import Format


class Options(opt.RunFilters, opt.FormatFilter, total=False):
    yes: Annotated[bool, Option(help="Really delete. This cannot be undone.")]


def command(
    runs: Annotated[
        list[str] | None,
        Argument(metavar="[RUN]...", help="Retired runs. Default: all that fit the filters."),
    ] = None,
    form: opt.OutputFormat = Format.TABLE,
    **keywords: Unpack[Options],
) -> None:
    """Delete the data of retired runs. Without --yes, only show what would be deleted."""
    from rich import filesize

    from ..commands.purge import purge
    from ..wording import plural
    from .layout import Narrowing
    from .output import print_heading, print_records

    results = purge(runs or (), **keywords)
    rows = [
        (r.run.run_id, r.run.provenance.host, r.run.provenance.device, r.run.time, r.files, r.bytes)
        for r in results
    ]
    if rows or form is not Format.TABLE:
        columns = ("run_id", "host", "device", "time", "files", "bytes")
        print_records(columns, rows, form, Narrowing(spare=["files"], wrapping=["device"]))
    amount = f"{filesize.decimal(sum(r.bytes for r in results))} of {plural(len(results), 'run')}"
    if not results:
        print_heading(["nothing to purge: `ulpmap retire` chooses the runs"], form)
    elif "yes" in keywords:
        print_heading([f"deleted {amount}"], form)
    else:
        print_heading([f"would delete {amount}: add --yes to do it"], form)
