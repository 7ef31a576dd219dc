"""DuckDB connections that have the warehouse's views, and what their errors mean to the user."""

import logging
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

import duckdb
import polars as pl
import pyarrow as pa

from ..exceptions import InputError, SystemFailure
from ..warehouse import Facts, Run, engine
from ..warehouse.files import Damage
from ..warehouse.tables import Schema
from ..wording import plural
from . import views
from .sources import WITHHELD

log = logging.getLogger(__name__)


@contextmanager
def connected(
    schema: Schema,
    facts: Facts,
    query: str | None = None,
    run_ids: Collection[str] | None = None,
    extra_runs: Sequence[Run] = (),
    *,
    with_lanes: bool = True,
) -> Iterator[engine.Connection]:
    """A connection with the views that `query` names, over `run_ids`. Each defaults to all.

    Raises Damage if any file behind those views is damaged, and turns DuckDB's errors in the block
    into ulpmap's. If the views mention lanes but the query reads none, turn `with_lanes` off to
    skip checking the files of lanes.
    """
    unknown = facts.unknown("run") if run_ids is None else {}
    chosen = facts.run_ids() if run_ids is None else run_ids
    connection, withheld = open_views(schema, facts, query, chosen, unknown, extra_runs, with_lanes)
    with connection:
        if withheld:
            raise Damage(withheld[0])
        try:
            yield connection
        except duckdb.Error as error:
            raise failure_of(error, facts) from None


def open_views(
    schema: Schema,
    facts: Facts,
    query: str | None,
    run_ids: Collection[str],
    unchecked: Mapping[str, str],
    extra_runs: Sequence[Run] = (),
    with_lanes: bool = True,
) -> tuple[engine.Connection, list[str]]:
    """A new connection after `views.create`, and each reason why its views withhold rows."""
    connection = engine.connect(code=views.code_behind(query))
    try:
        defined = views.create(
            connection, schema, facts, run_ids, query=query, unchecked=unchecked,
            extra_runs=extra_runs, with_lanes=with_lanes,
        )  # fmt: skip
    except duckdb.Error as error:
        raise _unreadable_file(error) from None
    for kind, count in Counter(kind for kind, _ in defined.refreshed).items():
        log.info("refreshed the tables for %s first", plural(count, kind))
    return connection, defined.withheld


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
        return _unreadable_file(error)
    return InputError(f"the query failed: {error}")


def _unreadable_file(error: duckdb.Error) -> SystemFailure:
    return SystemFailure(
        f"a stored file cannot be read: {str(error).splitlines()[0]}. "
        f"`ulpmap verify` lists every damaged file."
    )
