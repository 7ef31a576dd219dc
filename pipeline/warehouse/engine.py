"""An in-memory DuckDB that knows the macros in sql/ and the catalogue's kernels."""

import functools
import os
import re
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from .. import oracle
from ..catalogue import CATALOGUE, casts
from ..exceptions import UlpmapError
from ..floats import F16, F32, FORMATS, FloatFormat

Connection = duckdb.DuckDBPyConnection

_FOLDER = resources.files("ulpmap._sql")
_OPEN_FILES = Path("/proc/self/fd")

_COMMENT = re.compile("--.*")
_CALL = re.compile(r'(\w+)"?\s*\(')

# The attributes of `FloatFormat` that SQL can look up by a format's name, and their types there.
_FORMAT_CONSTANTS = {
    "UINTEGER": (
        "sign", "magnitude_mask", "exponent_mask", "fraction_mask", "smallest_normal_bits",
        "infinity", "top", "quiet_nan",
    ),
    "UTINYINT": ("width", "fraction_width"),
    "INTEGER": ("bias", "max_exponent", "min_exponent", "subnormal_exponent"),
}  # fmt: skip


@functools.cache
def statement(name: str) -> str:
    return _FOLDER.joinpath(f"{name}.sql").read_text(encoding="utf-8")


def statements(folder: str) -> dict[str, str]:
    names = sorted(entry.name for entry in _FOLDER.joinpath(folder).iterdir())
    stems = [name.removesuffix(".sql") for name in names if name.endswith(".sql")]
    return {stem: statement(f"{folder}/{stem}") for stem in stems}


def without_comments(sql: str) -> str:
    return _COMMENT.sub("", sql)


def code_of(names: Iterable[str]) -> list[str]:
    """The words of these files and of every macro that they call, directly or not."""
    code = [statement(name) for name in names]
    return [" ".join(without_comments(sql).split()) for sql in (*code, *_macros_called_by(code))]


def depends_on_formats(sql: str) -> bool:
    """Whether some SQL may call a macro that takes a dtype.

    Every word counts, even in what looks like a comment, since `--` may be part of a string.
    """
    calls = (f"{word}()" for word in set(re.findall(r"\w+", sql)))
    return any(macro.startswith("CREATE MACRO format_") for macro in _macros_called_by(calls))


def preamble(code: Iterable[str] | None = None, only: FloatFormat | None = None) -> list[str]:
    """Statements that define the catalogue, and the macros that `code` calls or else all macros."""
    if code is None:
        code = [f"{name}()" for name in _macros()]
    shipped = [
        *CATALOGUE.values(),
        *casts.casts_to(F16).values(),
    ]  # Each format has the same casts.
    rows = (f"('{k.name}', {n}, {k.arity}, '{k.kind}')" for n, k in enumerate(shipped))
    integers = ", ".join(f"'{k.name}'" for k in shipped if not k.is_float)
    raised = ", ".join(f"'{k.name}': {k.version}" for k in shipped if k.version > 1)
    return [
        "SET GLOBAL TimeZone = 'UTC';",
        f"CREATE MACRO oracle_version() AS {oracle.VERSION};",
        f"CREATE MACRO raised_kernel_versions() AS MAP {{{raised}}}::MAP(VARCHAR, INTEGER);",
        f"CREATE MACRO is_integer_kernel(name) AS name IN ({integers});",
        *_macros_called_by(code, only),
        f"CREATE VIEW kernels (kernel, number, arity, kind) AS VALUES {', '.join(rows)};",
    ]


def _macros(only: FloatFormat | None = None) -> dict[str, str]:
    """The statement that makes each macro, by its name."""
    lookups = {
        f"format_{name}": _lookup_macro(name, sql_type, only)
        for sql_type, names in _FORMAT_CONSTANTS.items()
        for name in names
    }
    return F32.sql_macros() | lookups | statements("macros")


def _lookup_macro(constant: str, sql_type: str, only: FloatFormat | None) -> str:
    """A macro such as `format_sign(dtype)`. DuckDB folds it away if the dtype is a constant.

    An unknown dtype fails in the cast. With `error()`, DuckDB would take every macro to have side
    effects, and so would not let a query use the alias of a macro's result.
    """
    if only:
        return f"CREATE MACRO format_{constant}(dtype) AS ({getattr(only, constant)})::{sql_type};"
    cases = (f"WHEN '{name}' THEN {getattr(each, constant)}" for name, each in FORMATS.items())
    unknown = f"('expected the dtype {', '.join(FORMATS)}; found ' || dtype)::BIGINT"
    return (
        f"CREATE MACRO format_{constant}(dtype) AS "
        f"CASE dtype {' '.join(cases)} ELSE {unknown} END::{sql_type};"
    )


def _macros_called_by(code: Iterable[str], only: FloatFormat | None = None) -> list[str]:
    """Each macro comes after those that it calls, because DuckDB binds a macro on creation."""
    unvisited, ordered = _macros(only), []

    def visit(sql: str) -> None:
        for name in _CALL.findall(without_comments(sql)):
            if macro := unvisited.pop(name.lower(), None):
                visit(macro)
                ordered.append(macro)

    for sql in code:
        visit(sql)
    return ordered


def connect(
    memory_limit: str | None = None,
    code: Iterable[str] | None = None,
    only: FloatFormat | None = None,
) -> Connection:
    """A query that needs more memory than the limit spills to the temporary folder.

    Pass the SQL that will be run as `code` to save the time of defining unused macros.
    With `only`, every macro works in that format, whatever dtype it is given. DuckDB then plans
    a query in half the time.
    """
    settings: dict[str, Any] = {
        "temp_directory": _spill_folder(),
        "autoinstall_known_extensions": False,
        "allow_persistent_secrets": False,
        "python_enable_replacements": False,
    }
    if memory_limit:
        settings["memory_limit"] = memory_limit
    connection = duckdb.connect(config=settings)
    connection.execute("\n".join(["SET enable_progress_bar = false;", *preamble(code, only)]))
    return connection


def folder_name(folder: Path) -> str:
    """A name by which DuckDB can reach a folder.

    DuckDB accepts only UTF-8 paths, and takes a backslash for a separator. Linux allows other
    names, so such a folder is opened, and then reached through /proc/self/fd.
    """
    name = folder.absolute().as_posix()
    if (name.isprintable() and "\\" not in name) or not _OPEN_FILES.is_dir() or not folder.exists():
        return name
    return _opened_folder(name, folder.stat().st_ino)


@functools.cache
def _opened_folder(name: str, inode: int) -> str:
    """The folder is never closed, because a connection may read from it at any time."""
    return f"{_OPEN_FILES}/{os.open(name, os.O_RDONLY)}"


def _spill_folder() -> str:
    """DuckDB makes and removes the folder. If none can be written, queries stay in memory."""
    try:
        return f"{folder_name(Path(tempfile.gettempdir()))}/ulpmap-{uuid.uuid4().hex}"
    except FileNotFoundError:
        return ""


def keep_joins_as_written(connection: Connection) -> None:
    """Make DuckDB hold the right side of each join in memory, so write the small table there.

    DuckDB cannot tell how many lanes a stream or a view has, and might otherwise hold them all.
    """
    connection.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")


class _Stream:
    """Offers only Arrow's C stream. Given a pyarrow reader, DuckDB reads ahead without limit."""

    def __init__(self, schema: pa.Schema, batches: Callable[[], Iterable[pa.RecordBatch]]) -> None:
        self._schema, self._batches = schema, batches
        self.failure: UlpmapError | None = None

    def __arrow_c_schema__(self) -> object:
        return self._schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return pa.RecordBatchReader.from_batches(self._schema, self._read()).__arrow_c_stream__()

    def _read(self) -> Iterator[pa.RecordBatch]:
        try:
            yield from self._batches()
        except UlpmapError as failure:
            self.failure = failure
            raise


def create_streamed_view(
    connection: Connection,
    name: str,
    schema: pa.Schema,
    batches: Callable[[], Iterable[pa.RecordBatch]],
) -> None:
    """A view that calls `batches` each time that it is scanned."""
    connection.from_arrow(_Stream(schema, batches)).create_view(name)


@contextmanager
def streaming(
    connection: Connection, name: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch]
) -> Iterator[None]:
    """Offer batches as a table that one query may scan, once."""
    stream = _Stream(schema, lambda: batches)
    connection.register(name, stream)
    try:
        yield
    except duckdb.Error:
        if stream.failure:
            raise stream.failure from None
        raise
    finally:
        connection.unregister(name)
