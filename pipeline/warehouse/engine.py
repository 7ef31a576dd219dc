"""An in-memory DuckDB that knows the macros in sql/ and the catalogue."""

import functools
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import resources

import duckdb
import pyarrow as pa

from ..catalogue import CATALOGUE, NUMBERS
from ..exceptions import UlpmapError

Connection = duckdb.DuckDBPyConnection

_FOLDER = resources.files("ulpmap._sql")

# In dependency order: DuckDB binds a macro when it is created.
MACROS = (
    "is_nan", "ordinal", "canonical", "binade", "hex_bits", "float_value", "finite_value",
    "ulp", "ulp_error", "difference_class", "classes",
)  # fmt: skip


@functools.cache
def statement(name: str) -> str:
    return _FOLDER.joinpath(f"{name}.sql").read_text(encoding="utf-8")


@contextmanager
def connect(memory_limit: str | None = None) -> Iterator[Connection]:
    """Work that outgrows the limit spills to a temporary folder, not to the current one."""
    with tempfile.TemporaryDirectory(prefix="ulpmap-") as spill, duckdb.connect() as connection:
        settings = {"temp_directory": spill, "memory_limit": memory_limit}
        for name, value in settings.items():
            if value:
                connection.execute(f"SET {name} = ?", [value])
        connection.execute("SET enable_progress_bar = false")
        for name in MACROS:
            connection.execute(statement(f"macros/{name}"))
        connection.register("kernels", _catalogue())
        yield connection


def _catalogue() -> pa.Table:
    return pa.Table.from_pylist(
        [
            {"kernel": name, "number": NUMBERS[name], "arity": k.arity, "kind": k.kind.value}
            for name, k in CATALOGUE.items()
        ]
    )


class _Stream:
    """Only Arrow's C stream: given a pyarrow reader, DuckDB reads ahead without bound."""

    def __init__(self, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
        self._schema, self._batches = schema, batches
        self.failure: UlpmapError | None = None

    def __arrow_c_schema__(self) -> object:
        return self._schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return pa.RecordBatchReader.from_batches(self._schema, self._read()).__arrow_c_stream__()

    def _read(self) -> Iterator[pa.RecordBatch]:
        try:
            yield from self._batches
        except UlpmapError as failure:
            self.failure = failure
            raise


@contextmanager
def streaming(
    connection: Connection, name: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch]
) -> Iterator[None]:
    """Offer batches as a table that one query may scan, once."""
    stream = _Stream(schema, batches)
    connection.register(name, stream)
    try:
        yield
    except duckdb.Error:
        if stream.failure:
            raise stream.failure from None
        raise
    finally:
        connection.unregister(name)
