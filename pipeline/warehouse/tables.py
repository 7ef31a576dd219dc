"""How a subject declares a derived table. table_builder.py builds and stores the rows."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Self

import pyarrow as pa

from . import kinds
from .facts import Facts
from .run import Run
from .run_batches import RunBatch


@dataclass(frozen=True)
class Batch:
    """Facts of one kind whose rows are computed together. Every table is given the same object."""

    facts: Facts
    keys: Sequence[str]

    @cached_property
    def runs(self) -> list[Run]:
        return list(filter(None, map(self.facts.run, self.keys)))

    @cached_property
    def sampled(self) -> RunBatch:
        return RunBatch([run for run in self.runs if _is_sampled(run)])


@dataclass(frozen=True)
class Table:
    """Rows that are computed from each fact of one kind, and from no other fact.

    SQL reads them as `stored_<name>`. The fields after `rows` say what makes stored rows stale.
    """

    name: str
    kind: kinds.Kind
    #: The columns that follow the fact's key.
    columns: pa.Schema
    #: Computes the rows of each fact in a batch, in the batch's order.
    rows: Callable[[Batch], Iterable[pa.Table]]
    #: The files in sql/ that `rows` runs. The macros that they call are found automatically.
    statements: tuple[str, ...] = ()
    #: Whether the rows depend on the oracle's version, and on the version of each kernel in a run.
    uses_references: bool = False
    #: Other versions that all rows depend on. `refresh` reports a change as "changed <key>".
    versions: Mapping[str, Callable[[], object]] = field(default_factory=dict)
    #: Versions by a kernel's name. A change makes only the runs that have that kernel stale.
    kernel_versions: Mapping[str, Callable[[], Mapping[str, object]]] = field(default_factory=dict)
    #: All that a sampled run's rows depend on besides its lanes. Runs that agree share their rows.
    settings_of: Callable[[Run], Hashable] | None = None

    @classmethod
    def of_device_runs(
        cls,
        name: str,
        columns: pa.Schema,
        of_samples: Callable[[RunBatch], Iterable[pa.Table]],
        of_sweep: Callable[[Run], pa.Table] | None = None,
        *,
        uses_references: bool = True,
    ) -> Self:
        """A table with rows for each run of a device. A reference corpus gets no rows.

        `of_samples` may use only the runs' lanes, unless the table is given `settings_of`.
        """
        rows = partial(_rows_of_device_runs, columns, of_samples, of_sweep)
        return cls(
            name, kinds.RUN, columns, rows, uses_references=uses_references, settings_of=_nothing
        )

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

    def likeness(self, run: Run) -> Hashable:
        """Equal only for runs that have equal rows. A sweep's rows do not come from its lanes."""
        if self.settings_of is None or not _is_sampled(run):
            return run.run_id
        return run.lane_set, self.settings_of(run)

    def keyed(self, keys: Iterable[str], rows: Iterable[pa.Table]) -> pa.Table:
        """Several facts' rows as one table, with each fact's key before its rows."""
        tables = (
            its_rows.add_column(0, self.kind.key, pa.repeat(key, len(its_rows)))
            for key, its_rows in zip(keys, rows, strict=True)
        )
        # A cast has a fixed cost for each column, so tables of equal types are joined first.
        alike = itertools.groupby(tables, lambda table: table.schema)
        joined = (pa.concat_tables(some).combine_chunks() for _, some in alike)
        return pa.concat_tables(table.cast(self.schema) for table in joined).combine_chunks()


@dataclass(frozen=True)
class Schema:
    """Everything that the views in sql/ read. commands/schema.py makes the one that ulpmap uses."""

    kinds: Sequence[kinds.Kind]
    tables: Sequence[Table]
    #: Small tables that come from the code and not from facts, by their names in SQL.
    constants: Mapping[str, Callable[[], pa.Table]]


def _is_sampled(run: Run) -> bool:
    """Whether a device gave the run, and the run has all of its lanes, unlike a sweep."""
    return run.provenance.kind == "device" and not run.sweep


def _nothing(run: Run) -> None:
    return None


def _rows_of_device_runs(
    columns: pa.Schema,
    of_samples: Callable[[RunBatch], Iterable[pa.Table]],
    of_sweep: Callable[[Run], pa.Table] | None,
    batch: Batch,
) -> Iterator[pa.Table]:
    sampled = iter(of_samples(batch.sampled) if batch.sampled.runs else ())
    for run in batch.runs:
        if _is_sampled(run):
            yield next(sampled)
        else:
            is_swept = run.provenance.kind == "device"
            yield of_sweep(run) if is_swept and of_sweep else columns.empty_table()


def _rows_from_sql(
    kind: kinds.Kind, role: str, statement: str, columns: pa.Schema, batch: Batch
) -> Iterator[pa.Table]:
    from . import engine  # Declaring a table must not need DuckDB.

    flat = pa.schema(column for column in kind.files[role] if not pa.types.is_nested(column.type))
    select = engine.statement(statement)
    for key in batch.keys:
        stored = batch.facts.data(kind.name, key, role)
        if stored is None:
            yield columns.empty_table()
            continue
        with stored.open() as file:
            fact_rows = kinds.completed(file.read(flat.names), flat)
        with engine.connect(code=[select]) as connection:
            connection.register("fact_rows", fact_rows)
            yield connection.sql(select).to_arrow_table()
