"""The options and the output of `ulpmap sql`."""

from typing import Annotated

import typer

from . import options as opt
from .options import Format


def command(
    query: Annotated[
        str,
        typer.Argument(
            metavar="QUERY", help="A SELECT in DuckDB's SQL, a .sql file, or - for standard input."
        ),
    ],
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Query the warehouse: runs, lanes, errors, kernel_stats, binade_stats and more."""
    from ..commands.sql import sql_as_arrow
    from .output import print_rows

    print_rows(sql_as_arrow(query, warehouse), form)
