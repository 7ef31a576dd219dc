"""`refresh` and `sql`."""

import duckdb
import polars as pl
import pyarrow as pa

from ..exceptions import InputError, SystemFailure
from ..warehouse import Run, Warehouse, engine, tables, views
from .progress import progress
from .resolving import Location

# A CREATE stays in memory, and PIVOT needs one. Nothing here can write a file.
_HARMLESS = (duckdb.StatementType.SELECT, duckdb.StatementType.CREATE)


def refresh(*, full: bool = False, warehouse: Location = None) -> dict[str, list[str]]:
    """Build the references and tables that are missing or stale; what was built, by run id."""
    return _refresh(_existing(warehouse).runs(), full=full)


def sql(query: str, *, warehouse: Location = None) -> pl.DataFrame:
    """The result of a query over the warehouse's views, which are refreshed first."""
    try:
        return pl.DataFrame(sql_as_arrow(query, warehouse))
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"polars cannot hold the result: rename or cast its columns. {error}"
        ) from None


def sql_as_arrow(query: str, warehouse: Location) -> pa.Table:
    runs = _existing(warehouse).runs()
    with engine.connect() as connection:
        try:
            kinds = [statement.type for statement in connection.extract_statements(query)]
            if not kinds or not all(kind in _HARMLESS for kind in kinds):
                raise InputError("expected a SELECT: `sql` only reads the warehouse")
            _refresh(runs, full=False)
            _create_views(connection, runs)
            return connection.sql(query).to_arrow_table()
        except duckdb.Error as error:
            raise InputError(f"the query failed: {error}") from None


def _create_views(connection: engine.Connection, runs: list[Run]) -> None:
    try:
        views.create(connection, runs)
    except duckdb.Error as error:
        raise SystemFailure(
            f"a stored file cannot be read: {str(error).splitlines()[0]}. "
            f"`ulpmap refresh --full` rebuilds derived files."
        ) from None


def _existing(folder: Location) -> Warehouse:
    warehouse = Warehouse.at(folder)
    if not warehouse.root.is_dir():
        raise InputError(f"there is no warehouse at {warehouse.root}: `ulpmap run` makes one")
    return warehouse


def _refresh(runs: list[Run], *, full: bool) -> dict[str, list[str]]:
    built = {}
    with progress(len(runs)) as advance:
        for run in runs:
            built[run.run_id] = tables.refresh(run, full=full)
            advance("refreshing", 1)
    return {run_id: names for run_id, names in built.items() if names}
