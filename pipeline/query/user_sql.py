"""Running a user's own SQL, which may read the warehouse and other files but may write nothing."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import duckdb
import pyarrow as pa

from ..exceptions import InputError
from ..plain_rows import distinct_names
from ..warehouse import Facts
from ..warehouse.tables import Schema
from . import stamped_files, user_tables
from .connections import failure_of
from .views import open_views

Result = TypeVar("Result")
Consumer = Callable[[duckdb.DuckDBPyRelation], Result]

_BATCH_ROWS = 1 << 17
# CREATE makes tables only in memory. Settings are locked, so SET can only set a variable.
_READ_ONLY = ("SELECT", "CREATE", "SET", "EXPLAIN", "MULTI")
# These can appear inside a statement of any kind: a COPY may be in a SELECT's WITH clause.
_WRITING = re.compile(rb"(?i)(copy|export|attach|json_execute_serialized_sql)\b")
# A string that may be a run's id, the start of one, or a LIKE pattern for one.
_ID_PREFIX = re.compile(r"'([0-9a-f]{2,})%?'")
_NOT_NAMED = "a run that it does not name"


def execute(schema: Schema, facts: Facts, text: str, consume: Consumer[Result]) -> Result:
    """Give `consume` the rows of the last statement in `text`. It may be called more than once."""
    try:
        _require_read_only(text)
        try:
            return _try_named_runs_first(schema, facts, text, text, consume)
        except duckdb.CatalogException:  # The query may name a view or a macro indirectly.
            return _try_named_runs_first(schema, facts, text, None, consume)
    except duckdb.Error as error:
        raise failure_of(error, facts) from None


def _require_read_only(text: str) -> None:
    kinds = [statement.type.name for statement in duckdb.extract_statements(text)]
    if not kinds:
        raise InputError("expected a query; found none")
    encoded = text.encode()
    writes = any(_WRITING.match(encoded, start) for start, _ in duckdb.tokenize(text))
    if writes or not set(kinds).issubset(_READ_ONLY):
        raise InputError("expected a SELECT: `sql` only reads. To write a file, give `-o FILE`.")


def _try_named_runs_first(
    schema: Schema, facts: Facts, text: str, views_of: str | None, consume: Consumer[Result]
) -> Result:
    """If a query has run ids in it, first check and open only the files of those runs.

    The other runs' rows are withheld. If the query fails for that reason, it is run over every run.
    """

    def result(run_ids: list[str], unchecked: dict[str, str]) -> Result:
        with open_views(schema, facts, views_of, run_ids, unchecked)[0] as connection:
            user_tables.create_views(connection, facts, named_in=text)
            connection.execute("SET lock_configuration = true")
            rows = connection.sql(text)
            if rows is None:
                raise InputError("expected the last statement to be a SELECT")
            return consume(rows)

    every, unknown = facts.run_ids(), facts.unknown("run")
    prefixes = tuple(_ID_PREFIX.findall(text))
    named = [run_id for run_id in every if run_id.startswith(prefixes)]
    if 0 < len(named) < len(every):
        others = dict.fromkeys(set(every).difference(named), _NOT_NAMED)
        try:
            return result(named, others | unknown)
        except duckdb.Error as error:
            if _NOT_NAMED not in str(error):
                raise
    return result(every, unknown)


def as_stream(rows: duckdb.DuckDBPyRelation) -> pa.RecordBatchReader:
    """The rows in batches, with no two columns of one name."""
    reader = rows.to_arrow_reader(_BATCH_ROWS)
    names = distinct_names(reader.schema.names)
    schema = pa.schema(
        field.with_name(name) for field, name in zip(reader.schema, names, strict=True)
    )

    def batches() -> Iterator[pa.RecordBatch]:
        try:
            yield from (batch.rename_columns(names) for batch in reader)
        except (OSError, pa.ArrowException) as error:  # This is how Arrow passes on DuckDB's error.
            raise duckdb.Error(str(error)) from None

    return pa.RecordBatchReader.from_batches(schema, batches())


def write_stamped(
    schema: Schema, facts: Facts, query: str, path: Path, stamp: dict[str, str]
) -> None:
    """Replace a Parquet file with a query's rows, and record the stamp in it."""
    execute(schema, facts, query, lambda rows: stamped_files.write(path, as_stream(rows), stamp))
