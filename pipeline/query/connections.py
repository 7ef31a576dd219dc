"""DuckDB connections that have the warehouse's views, and what their errors mean to the user."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

import duckdb
import polars as pl
import pyarrow as pa

from ..exceptions import InputError, SystemFailure
from ..warehouse import Facts, Run, engine
from ..warehouse.files import Damage
from ..warehouse.tables import Schema
from . import views
from .sources import WITHHELD


@contextmanager
def connected(
    schema: Schema,
    facts: Facts,
    query: str | None = None,
    run_ids: Collection[str] | None = None,
    extra_runs: Sequence[Run] = (),
    *,
    with_lanes: bool = True,
    variables: Mapping[str, object] | None = None,
) -> Iterator[engine.Connection]:
    """A connection with the views that `query` names, over `run_ids`. Each defaults to all.

    Raises Damage if any file behind those views is damaged, and turns DuckDB's errors in the block
    into ulpmap's. If the views mention lanes but the query reads none, turn `with_lanes` off to
    skip checking the files of lanes.
    """
    unknown = facts.unknown("run") if run_ids is None else {}
    chosen = facts.run_ids() if run_ids is None else run_ids
    connection, withheld = views.open_views(
        schema, facts, query, chosen, unknown, extra_runs, with_lanes, variables
    )
    with connection:
        if withheld:
            raise Damage(withheld[0])
        try:
            yield connection
        except duckdb.Error as error:
            raise failure_of(error, facts) from None


def as_frame(table: pa.Table) -> pl.DataFrame:
    try:
        return pl.DataFrame(table)
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"polars cannot hold the result: rename or cast its columns. {error}"
        ) from None


def failure_of(error: duckdb.Error, facts: Facts) -> InputError | SystemFailure:
    """Decide whether the machine, a stored file or the query itself is at fault."""
    if isinstance(error, duckdb.OutOfMemoryException):
        return SystemFailure(f"the query ran out of memory or temporary space: {error}")
    if WITHHELD in str(error):
        return Damage(str(error).partition(WITHHELD)[2])
    root = engine.folder_name(facts.warehouse.root)
    if any(f"{root}/{place}/" in str(error).partition("\n")[0] for place in ("facts", "derived")):
        return views.unreadable_file(error)
    return InputError(f"the query failed: {error}")
