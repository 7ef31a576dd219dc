"""`scan`: one of the warehouse's views as a polars lazy frame."""

from collections.abc import Iterator, Sequence

import duckdb
import polars as pl
from polars.io.plugins import register_io_source

from ..exceptions import InputError
from ..query import views
from ..query.connections import connected
from ..query.run_names import Location, RunName, stored_run
from ..warehouse import Facts, Run, Warehouse
from .schema import SCHEMA


def scan(view: str, *, runs: Sequence[RunName] = (), warehouse: Location = None) -> pl.LazyFrame:
    """A view as a polars lazy frame, over the warehouse as it is now.

    Only the columns that the frame uses are read. With `runs`, no other run's files are read.
    """
    names = views.view_names()
    if view not in names:
        raise InputError(f"expected one of the views {', '.join(names)}; found {view!r}")
    facts = Facts.of(Warehouse.existing(warehouse))
    named = [runs] if isinstance(runs, str | Run) else runs
    run_ids = [stored_run(name, facts).run_id for name in named] or None
    with connected(SCHEMA, facts, f"FROM {view}", run_ids) as connection:
        schema = pl.DataFrame(connection.view(view).limit(0).to_arrow_table()).schema

    def batches(
        columns: list[str] | None, predicate: pl.Expr | None, limit: int | None, size: int | None
    ) -> Iterator[pl.DataFrame]:
        # The files are checked again for each scan, since a frame may be collected much later.
        with connected(SCHEMA, facts, f"FROM {view}", run_ids) as connection:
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
