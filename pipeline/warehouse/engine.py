"""An in-memory DuckDB that knows the macros in sql/ and the catalogue."""

import functools
import os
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
from ..catalogue import CATALOGUE, NUMBERS
from ..exceptions import UlpmapError
from ..ml import ops

Connection = duckdb.DuckDBPyConnection

_FOLDER = resources.files("ulpmap._sql")
_OPEN_FILES = Path("/proc/self/fd")

# In dependency order: DuckDB binds a macro when it is created.
MACROS = (
    "is_nan", "ordinal", "canonical", "binade", "hex_bits", "float_value", "finite_value",
    "ulp", "ulp_error", "difference_class", "classes", "grade", "natural_order", "device_model",
    "bin_limit", "is_in_this_pass",
)  # fmt: skip


@functools.cache
def statement(name: str) -> str:
    return _FOLDER.joinpath(f"{name}.sql").read_text(encoding="utf-8")


def statements(folder: str) -> dict[str, str]:
    names = sorted(entry.name for entry in _FOLDER.joinpath(folder).iterdir())
    stems = [name.removesuffix(".sql") for name in names if name.endswith(".sql")]
    return {stem: statement(f"{folder}/{stem}") for stem in stems}


def preamble() -> list[str]:
    """The statements that every other one may rely on."""
    rows = (f"('{name}', {NUMBERS[name]}, {k.arity}, '{k.kind}')" for name, k in CATALOGUE.items())
    integers = ", ".join(f"'{name}'" for name, k in CATALOGUE.items() if not k.is_float)
    versions = ", ".join(f"('{op}', {version})" for op, version in ops.VERSIONS.items())
    return [
        "SET GLOBAL TimeZone = 'UTC';",
        *(statement(f"macros/{name}") for name in MACROS),
        f"CREATE MACRO oracle_version() AS {oracle.VERSION};",
        "CREATE MACRO are_current_gates(op, version) AS "
        f"(split_part(op, '(', 1), version) IN ({versions});",
        f"CREATE MACRO is_integer_kernel(name) AS name IN ({integers});",
        f"CREATE VIEW kernels (kernel, number, arity, kind) AS VALUES {', '.join(rows)};",
    ]


def connect(memory_limit: str | None = None) -> Connection:
    """Work that outgrows the limit spills to a temporary folder, not to the current one."""
    settings: dict[str, Any] = {
        "temp_directory": _spill_folder(),
        "autoinstall_known_extensions": False,
        "allow_persistent_secrets": False,
        "python_enable_replacements": False,
    }
    if memory_limit:
        settings["memory_limit"] = memory_limit
    connection = duckdb.connect(config=settings)
    connection.execute("\n".join(["SET enable_progress_bar = false;", *preamble()]))
    return connection


def folder_name(folder: Path) -> str:
    """A name by which DuckDB can reach a folder.

    DuckDB takes only UTF-8, and its patterns treat a backslash as a separator. Linux allows such
    names, and gives every open folder a plain one as well.
    """
    name = folder.absolute().as_posix()
    if (name.isprintable() and "\\" not in name) or not _OPEN_FILES.is_dir() or not folder.exists():
        return name
    return _opened_folder(name, folder.stat().st_ino)


@functools.cache
def _opened_folder(name: str, inode: int) -> str:
    """It stays open for good, since a connection may read from it at any time."""
    return f"{_OPEN_FILES}/{os.open(name, os.O_RDONLY)}"


def _spill_folder() -> str:
    """DuckDB makes and removes it. With no writable temporary folder, queries stay in memory."""
    try:
        return f"{folder_name(Path(tempfile.gettempdir()))}/ulpmap-{uuid.uuid4().hex}"
    except FileNotFoundError:
        return ""


def keep_joins_as_written(connection: Connection) -> None:
    """DuckDB cannot tell how many lanes a stream or a view has, and may hold them all for a join.

    After this it holds a join's right side, so that is where the small one must be written.
    """
    connection.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")


class _Stream:
    """Only Arrow's C stream: given a pyarrow reader, DuckDB reads ahead without bound."""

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
