"""The options and the output of `ulpmap sql`."""

from pathlib import Path
from typing import Annotated, Unpack

from typer import Argument, Option

from . import options as opt
from .options import Format


def command(
    query: Annotated[
        str,
        Argument(
            metavar="QUERY", help="A SELECT in DuckDB's SQL, a .sql file, or - for standard input."
        ),
    ],
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="FILE", help="Write the rows to this .parquet or .csv file."
        ),
    ] = None,
    form: opt.OutputFormat = Format.TABLE,
    **keywords: Unpack[opt.Common],
) -> None:
    """Query the warehouse: runs, lanes, errors, kernel_stats, binade_stats and more."""
    from ..commands.sql import sql, sql_as_arrow
    from .output import print_rows

    if output is None:
        print_rows(sql_as_arrow(query, **keywords), form)
    else:
        sql(query, output, **keywords)
