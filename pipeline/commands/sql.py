"""`sql`, `connect` and `scan`: the warehouse's views, for queries of one's own."""

import logging
import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
from polars.io.plugins import register_io_source

from .. import corpus
from ..exceptions import InputError, SystemFailure
from ..parallel.progress import watched
from ..query import views
from ..query.run_names import Location, RunName, stored_run
from ..query.sources import WITHHELD
from ..warehouse import Facts, Run, Warehouse, engine
from ..warehouse.files import Damage
from ..wording import plural

log = logging.getLogger(__name__)

# What is created stays in memory, and settings are locked, so only a variable can be set.
_HARMLESS = ("SELECT", "CREATE", "SET", "EXPLAIN", "MULTI")
# These can lie within a statement of any kind: a COPY may be one of a SELECT's WITH clauses.
_WRITING = re.compile(rb"(?i)(copy|export|attach|json_execute_serialized_sql)\b")
# A string that may be a run's id, the start of one, or a LIKE pattern for one.
_ID_PREFIX = re.compile(r"'([0-9a-f]{2,})%?'")
_NOT_NAMED = "a run that it does not name"


def sql(query: str | os.PathLike[str], *, warehouse: Location = None) -> pl.DataFrame:
    """The result of a query, or of a file of SQL. The tables that it reads are refreshed first."""
    return as_frame(sql_as_arrow(query, warehouse))


def connect(*, warehouse: Location = None) -> duckdb.DuckDBPyConnection:
    """An in-memory DuckDB with every view and macro, over the warehouse as it is now.

    Its files are checked now. A query that needs a damaged one fails, and names the file.
    """
    facts = Facts.of(Warehouse.existing(warehouse))
    connection, withheld = _connection(facts, None, facts.run_ids(), facts.unknown("run"))
    for reason in withheld:
        if reason not in facts.lost.values():  # Those have had their warning.
            log.warning("%s", reason)
    return connection


def scan(view: str, *, runs: Sequence[RunName] = (), warehouse: Location = None) -> pl.LazyFrame:
    """A view as a polars lazy frame, over the warehouse as it is now.

    Only the columns that are used are read. With `runs`, so are only those runs' lanes and tables.
    """
    names = views.view_names()
    if view not in names:
        raise InputError(f"expected one of the views {', '.join(names)}; found {view!r}")
    facts = Facts.of(Warehouse.existing(warehouse))
    named = [runs] if isinstance(runs, str | Run) else runs
    run_ids = [stored_run(name, facts).run_id for name in named] or None
    with connected(facts, f"FROM {view}", run_ids) as connection:
        schema = pl.DataFrame(connection.view(view).limit(0).to_arrow_table()).schema

    def batches(
        columns: list[str] | None, predicate: pl.Expr | None, limit: int | None, size: int | None
    ) -> Iterator[pl.DataFrame]:
        # The files are checked again for each scan, since a frame may be collected much later.
        with connected(facts, f"FROM {view}", run_ids) as connection:
            connection.execute("SET VARIABLE run_ids = ?", [run_ids])
            rows = connection.view(view)
            if run_ids and "run_id" in schema:
                rows = rows.filter(
                    duckdb.ColumnExpression("run_id").isin(*map(duckdb.ConstantExpression, run_ids))
                )
            if columns:
                rows = rows.select(*map(duckdb.ColumnExpression, columns))
            with (rows if limit is None else rows.limit(limit)).to_arrow_reader(1 << 17) as reader:
                for batch in reader:
                    frame = pl.DataFrame(batch)
                    yield frame if predicate is None else frame.filter(predicate)

    return register_io_source(batches, schema=schema)


def sql_as_arrow(query: str | os.PathLike[str], warehouse: Location) -> pa.Table:
    text = _text_of(query)
    facts = Facts.of(Warehouse.existing(warehouse))
    try:
        _require_harmless(text)
        try:
            return _answer(facts, text, naming_views=text)
        except duckdb.CatalogException:  # It may name a view in a way that was not noticed.
            return _answer(facts, text, naming_views=None)
    except duckdb.Error as error:
        raise failure_of(error, facts) from None


def connected(
    facts: Facts,
    query: str | None = None,
    run_ids: Collection[str] | None = None,
    guests: Sequence[Run] = (),
    *,
    with_lanes: bool = True,
) -> engine.Connection:
    """With the views that the query names, or with all, over some runs, or over all.

    Raises Damage if any file behind those views is damaged. A caller whose query reads no lanes,
    though its views mention them, saves checking them with `with_lanes` off.
    """
    unknown = facts.unknown("run") if run_ids is None else {}
    chosen = facts.run_ids() if run_ids is None else run_ids
    connection, withheld = _connection(facts, query, chosen, unknown, guests, with_lanes)
    if withheld:
        connection.close()
        raise Damage(withheld[0])
    return connection


def _connection(
    facts: Facts,
    query: str | None,
    run_ids: Collection[str],
    unchecked: Mapping[str, str],
    guests: Sequence[Run] = (),
    with_lanes: bool = True,
) -> tuple[engine.Connection, list[str]]:
    """A connection with its views, and each reason why those withhold some rows."""
    connection = engine.connect()
    try:
        defined = views.create(
            connection, facts, run_ids, query=query, unchecked=unchecked, guests=guests,
            with_lanes=with_lanes, watched=watched,
        )  # fmt: skip
    except duckdb.Error as error:
        raise _damage(error) from None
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
    if isinstance(error, duckdb.OutOfMemoryException):
        return SystemFailure(f"the query ran out of memory or temporary space: {error}")
    if WITHHELD in str(error):
        return Damage(str(error).partition(WITHHELD)[2])
    root = engine.folder_name(facts.warehouse.root)
    if any(f"{root}/{place}/" in str(error).partition("\n")[0] for place in ("facts", "derived")):
        return _damage(error)
    return InputError(f"the query failed: {error}")


def _damage(error: duckdb.Error) -> SystemFailure:
    return SystemFailure(
        f"a stored file cannot be read: {str(error).splitlines()[0]}. "
        f"`ulpmap verify` names all that is damaged."
    )


def _text_of(query: str | os.PathLike[str]) -> str:
    is_query = isinstance(query, str) and query != "-"
    if is_query and not re.fullmatch(r"(?i)[^\n;']*\.sql", str(query)):
        return str(query)
    return corpus.read_text(Path(query))


def _require_harmless(text: str) -> None:
    kinds = [statement.type.name for statement in duckdb.extract_statements(text)]
    if not kinds:
        raise InputError("expected a query; found none")
    encoded = text.encode()
    writes = any(_WRITING.match(encoded, start) for start, _ in duckdb.tokenize(text))
    if writes or not set(kinds).issubset(_HARMLESS):
        raise InputError(
            "expected a SELECT: `sql` only reads. For a file, add `--format csv > FILE`."
        )


def _answer(facts: Facts, text: str, naming_views: str | None) -> pa.Table:
    """A query that names some runs is first tried with only their files, which need less checking.

    The other runs' rows are withheld, so the query fails if it needs them. It then gets every run.
    """
    every, unknown = facts.run_ids(), facts.unknown("run")
    prefixes = tuple(_ID_PREFIX.findall(text))
    named = [run_id for run_id in every if run_id.startswith(prefixes)]
    if 0 < len(named) < len(every):
        others = dict.fromkeys(set(every).difference(named), _NOT_NAMED)
        try:
            return _result(_connection(facts, naming_views, named, others | unknown)[0], text)
        except duckdb.Error as error:
            if _NOT_NAMED not in str(error):
                raise
    return _result(_connection(facts, naming_views, every, unknown)[0], text)


def _result(connection: engine.Connection, text: str) -> pa.Table:
    with connection:
        connection.execute("SET lock_configuration = true")
        rows = connection.sql(text)
        if rows is None:
            raise InputError("expected the last statement to be a SELECT")
        return rows.to_arrow_table()
