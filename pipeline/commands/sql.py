"""`sql`: run the user's own query over the warehouse's views."""

import os
import re
from pathlib import Path

import polars as pl
import pyarrow as pa

from ..query import user_sql
from ..query.connections import as_frame
from ..query.run_names import Location
from ..text_files import read_text
from ..warehouse import Facts, Warehouse
from .schema import SCHEMA


def sql(query: str | os.PathLike[str], *, warehouse: Location = None) -> pl.DataFrame:
    """The result of a query, or of a file of SQL. The tables that it reads are refreshed first."""
    return as_frame(sql_as_arrow(query, warehouse))


def sql_as_arrow(query: str | os.PathLike[str], warehouse: Location = None) -> pa.Table:
    is_file = not isinstance(query, str) or re.fullmatch(r"(?i)-|[^\n;']*\.sql", query)
    text = read_text(Path(query)) if is_file else str(query)
    return user_sql.execute(SCHEMA, Facts.of(Warehouse.existing(warehouse)), text)
