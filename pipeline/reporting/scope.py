"""What a report is about, and the queries in sql/report that its parts read."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import pyarrow as pa

from ..analysis.check.run_check import Criteria
from ..query.connections import connected
from ..query.run_names import stored_run
from ..warehouse import Facts, Run, engine
from ..warehouse.tables import Schema

Row = dict[str, Any]
#: The names of some kernels, by run id.
KernelsByRun = Mapping[str, Collection[str]]

_RUNS_AT_ONCE = 50
_WANTED = pa.schema([("run_id", pa.string()), ("kernel", pa.string())])


@dataclass(frozen=True)
class Scope:
    schema: Schema
    facts: Facts
    criteria: Criteria
    #: What every command on the page needs to find the runs, such as `--warehouse`.
    options: Sequence[str]
    silent_after: timedelta | None = None
    #: Set for the report of one run. Otherwise it is of the whole warehouse.
    only: Run | None = None
    #: How a command names that run: by its id, or by the path of its file.
    only_name: str | None = None

    def run(self, run_id: str) -> Run:
        return self.facts.run(run_id) or stored_run(run_id, self.facts)

    def rows(
        self,
        query: str,
        run_ids: Collection[str] | None = None,
        *,
        joins_lanes: bool = False,
        **tables: pa.Table,
    ) -> list[Row]:
        """The rows of one query, over these runs or all of the report's."""
        text = engine.statement(f"report/{query}")
        if run_ids is None and self.only:
            run_ids = [self.only.run_id]
        facts = self.facts.of_runs(run_ids) if run_ids else self.facts
        with connected(self.schema, facts, text, run_ids) as connection:
            for name, table in tables.items():
                connection.register(name, table)
            if joins_lanes:
                engine.keep_joins_as_written(connection)
            rows: list[Row] = connection.sql(text).to_arrow_table().to_pylist()
            return rows

    def rows_for(self, query: str, wanted: KernelsByRun) -> Iterator[Row]:
        """The rows of a query that reads the table `wanted`. Runs are read only as they are due."""
        for some in in_groups(wanted):
            pairs = [{"run_id": run_id, "kernel": k} for run_id in some for k in some[run_id]]
            yield from self.rows(query, some, wanted=pa.Table.from_pylist(pairs, _WANTED))


def in_groups(wanted: KernelsByRun) -> Iterator[KernelsByRun]:
    """A few runs at a time, in order, so that memory does not grow with their number."""
    items = [*wanted.items()]
    for start in range(0, len(items), _RUNS_AT_ONCE):
        yield dict(items[start : start + _RUNS_AT_ONCE])


def label(device: str | None, variant: str, host: str | None) -> str:
    """A timeline's name, which also stands for it in the page's address."""
    return " · ".join(filter(None, (device or "device not stated", variant, host)))


def label_of(run: Run) -> str:
    return label(run.provenance.model, run.variant, run.provenance.host)
