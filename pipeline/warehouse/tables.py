"""How a subject declares a derived table. table_builder.py builds and stores the rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import pyarrow as pa

from . import kinds
from .facts import Facts
from .run import Run


@dataclass(frozen=True)
class Table:
    """Rows that are computed from each fact of one kind, and from no other fact.

    SQL reads them as `stored_<name>`. The fields after `rows` say what makes stored rows stale.
    """

    name: str
    kind: kinds.Kind
    #: The columns that follow the fact's key.
    columns: pa.Schema
    #: Computes the rows of the fact with a given key.
    rows: Callable[[Facts, str], pa.Table]
    #: The files in sql/ that `rows` runs. The macros that they call are found automatically.
    statements: tuple[str, ...] = ()
    #: Whether the rows depend on the oracle's version, and on the version of each kernel in a run.
    uses_references: bool = False
    #: Other versions that all rows depend on. `refresh` reports a change as "changed <key>".
    versions: Mapping[str, Callable[[], object]] = field(default_factory=dict)
    #: Versions by a kernel's name. A change makes only the runs that have that kernel stale.
    kernel_versions: Mapping[str, Callable[[], Mapping[str, object]]] = field(default_factory=dict)

    @classmethod
    def of_device_runs(
        cls,
        name: str,
        columns: pa.Schema,
        rows: Callable[[Run], pa.Table],
        *,
        uses_references: bool = True,
    ) -> Self:
        """A table with rows for each run of a device. A reference corpus gets no rows."""
        of_fact = partial(_rows_of_device_run, columns, rows)
        return cls(name, kinds.RUN, columns, of_fact, uses_references=uses_references)

    @classmethod
    def from_sql(
        cls, name: str, kind: kinds.Kind, role: str, statement: str, columns: pa.Schema
    ) -> Self:
        """A table made by one SELECT over `fact_rows`, which is a fact's file in the given role.

        `fact_rows` leaves out the columns of lists and maps, because they are large.
        """
        rows = partial(_rows_from_sql, kind, role, statement, columns)
        return cls(name, kind, columns, rows, (statement,))

    @property
    def schema(self) -> pa.Schema:
        return self.kind.keyed(self.columns)

    def keyed_rows(self, facts: Facts, key: str) -> pa.Table:
        rows = self.rows(facts, key)
        return rows.add_column(0, self.kind.key, pa.repeat(key, len(rows))).cast(self.schema)


@dataclass(frozen=True)
class Schema:
    """Everything that the views in sql/ read. commands/schema.py makes the one that ulpmap uses."""

    kinds: Sequence[kinds.Kind]
    tables: Sequence[Table]
    #: Small tables that come from the code and not from facts, by their names in SQL.
    constants: Mapping[str, Callable[[], pa.Table]]


def _rows_of_device_run(
    columns: pa.Schema, rows: Callable[[Run], pa.Table], facts: Facts, run_id: str
) -> pa.Table:
    run = facts.run(run_id)
    return rows(run) if run and run.provenance.kind == "device" else columns.empty_table()


def _rows_from_sql(
    kind: kinds.Kind, role: str, statement: str, columns: pa.Schema, facts: Facts, key: str
) -> pa.Table:
    from . import engine  # Declaring a table must not need DuckDB.

    stored = facts.data(kind.name, key, role)
    if stored is None:
        return columns.empty_table()
    flat = pa.schema(column for column in kind.files[role] if not pa.types.is_nested(column.type))
    with stored.open() as file:
        fact_rows = kinds.completed(file.read(flat.names), flat)
    select = engine.statement(statement)
    with engine.connect(code=[select]) as connection:
        connection.register("fact_rows", fact_rows)
        return connection.sql(select).to_arrow_table()
