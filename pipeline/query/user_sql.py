"""Running a user's own SQL, which may read the warehouse and other files but may write nothing."""

import re

import duckdb
import pyarrow as pa

from ..exceptions import InputError
from ..warehouse import Facts, engine
from ..warehouse.tables import Schema
from .connections import failure_of
from .views import open_views

# CREATE makes tables only in memory. Settings are locked, so SET can only set a variable.
_READ_ONLY = ("SELECT", "CREATE", "SET", "EXPLAIN", "MULTI")
# These can appear inside a statement of any kind: a COPY may be in a SELECT's WITH clause.
_WRITING = re.compile(rb"(?i)(copy|export|attach|json_execute_serialized_sql)\b")
# A string that may be a run's id, the start of one, or a LIKE pattern for one.
_ID_PREFIX = re.compile(r"'([0-9a-f]{2,})%?'")
_NOT_NAMED = "a run that it does not name"


def execute(schema: Schema, facts: Facts, text: str) -> pa.Table:
    """The result of the last statement in `text`."""
    try:
        _require_read_only(text)
        try:
            return _try_named_runs_first(schema, facts, text, text)
        except duckdb.CatalogException:  # The query may name a view or a macro indirectly.
            return _try_named_runs_first(schema, facts, text, None)
    except duckdb.Error as error:
        raise failure_of(error, facts) from None


def _require_read_only(text: str) -> None:
    kinds = [statement.type.name for statement in duckdb.extract_statements(text)]
    if not kinds:
        raise InputError("expected a query; found none")
    encoded = text.encode()
    writes = any(_WRITING.match(encoded, start) for start, _ in duckdb.tokenize(text))
    if writes or not set(kinds).issubset(_READ_ONLY):
        raise InputError(
            "expected a SELECT: `sql` only reads. For a file, add `--format csv > FILE`."
        )


def _try_named_runs_first(
    schema: Schema, facts: Facts, text: str, views_of: str | None
) -> pa.Table:
    """If a query has run ids in it, first check and open only the files of those runs.

    The other runs' rows are withheld. If the query fails for that reason, it is run over every run.
    """
    every, unknown = facts.run_ids(), facts.unknown("run")
    prefixes = tuple(_ID_PREFIX.findall(text))
    named = [run_id for run_id in every if run_id.startswith(prefixes)]
    if 0 < len(named) < len(every):
        others = dict.fromkeys(set(every).difference(named), _NOT_NAMED)
        try:
            return _result(open_views(schema, facts, views_of, named, others | unknown)[0], text)
        except duckdb.Error as error:
            if _NOT_NAMED not in str(error):
                raise
    return _result(open_views(schema, facts, views_of, every, unknown)[0], text)


def _result(connection: engine.Connection, text: str) -> pa.Table:
    with connection:
        connection.execute("SET lock_configuration = true")
        rows = connection.sql(text)
        if rows is None:
            raise InputError("expected the last statement to be a SELECT")
        return rows.to_arrow_table()
