"""The options and the output of `ulpmap report`."""

from pathlib import Path
from typing import Annotated

import typer

from . import options as opt
from .options import Format


def command(
    run: Annotated[
        str | None,
        typer.Argument(metavar="[RUN]", help="A run or a file. Default: the whole warehouse."),
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The page to write.")
    ] = Path("report.html"),
    values: opt.Values = None,
    round_float64: opt.RoundFloat64 = False,
    empty_is_nan: opt.EmptyIsNan = False,
    encoding: opt.Encoding = None,
    warehouse: opt.Warehouse = None,
) -> None:
    """Write a report of the devices' accuracy, as one HTML page that opens offline."""
    from ..commands.report import report
    from .output import print_heading

    reading = opt.reading(values, round_float64, empty_is_nan, encoding)
    path = report(run, output, warehouse=warehouse, **reading)
    print_heading([f"wrote {path}"], Format.JSON)
