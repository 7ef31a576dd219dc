"""The options and the output of `ulpmap sync`."""

from typing import Annotated, Unpack

from typer import Argument, Option

from . import options as opt
from .options import Format


class Options(opt.Common, total=False):
    verify: Annotated[
        bool, Option(help="Also read the files that the target has, and replace damaged ones.")
    ]


def command(
    source: Annotated[
        str,
        Argument(metavar="SOURCE", help="A warehouse's folder, or a URL such as s3://BUCKET/lab."),
    ],
    target: Annotated[
        str | None, Argument(metavar="[TARGET]", help="The same. Default: the warehouse.")
    ] = None,
    form: opt.OutputFormat = Format.TABLE,
    **keywords: Unpack[Options],
) -> None:
    """Copy the facts that TARGET lacks, as a backup or to merge two sites. Nothing is deleted."""
    from ..commands.sync import sync
    from .output import print_heading, print_records

    done = sync(source, target, **keywords)
    print_records(
        ("manifests", "data_files", "bytes"), [(done.manifests, done.data_files, done.bytes)], form
    )
    has_copied = done.manifests or done.data_files
    print_heading(["\nThose were copied." if has_copied else "\nThe target was up to date."], form)
