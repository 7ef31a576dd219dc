"""The options and the output of `ulpmap report`."""

from pathlib import Path
from typing import Annotated, Unpack

from typer import Argument, Option

from . import options as opt
from .options import Format


class Options(opt.StatusCriteria, opt.Reading, total=False):
    pass


def command(
    run: Annotated[
        str | None, Argument(metavar="[RUN]", help="A run or a file. Default: the whole warehouse.")
    ] = None,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The page to write.")
    ] = Path("report.html"),
    **keywords: Unpack[Options],
) -> None:
    """Write a report of the devices' accuracy, as one HTML page that opens offline."""
    from ..commands.report import report
    from .output import print_heading

    print_heading([f"wrote {report(run, output, **keywords)}"], Format.JSON)
