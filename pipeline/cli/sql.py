"""The options and the output of `ulpmap sql`."""

from typing import Annotated, Unpack

from typer import Argument

from . import options as opt
from .options import Format


def command(
    query: Annotated[
        str,
        Argument(
            metavar="QUERY", help="A SELECT in DuckDB's SQL, a .sql file, or - for standard input."
        ),
    ],
    form: opt.OutputFormat = Format.TABLE,
    **keywords: Unpack[opt.Common],
) -> None:
    """Query the warehouse: runs, lanes, errors, kernel_stats, binade_stats and more."""
    from ..commands.sql import sql_as_arrow
    from .output import print_rows

    print_rows(sql_as_arrow(query, **keywords), form)
