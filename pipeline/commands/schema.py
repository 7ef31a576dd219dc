"""The derived tables, each declared once. Table T is the source `stored_T` of the views in sql/."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .. import oracle
from ..analysis import behaviour, check
from ..analysis.check import run_verdicts
from ..analysis.stats import distributions, lane_stats
from ..blas.facts import TALLIES
from ..catalogue import CATALOGUE
from ..fleet import fingerprints
from ..lanes.identity import content_id
from ..ml.facts import CONTENDERS
from ..warehouse import engine, kinds, references, sweep_facts
from ..warehouse.facts import Facts
from ..warehouse.run import Run


@dataclass(frozen=True)
class Table:
    """Some rows for each fact of one kind, which depend on no other fact."""

    kind: kinds.Kind
    #: Those after the fact's key.
    columns: pa.Schema
    #: Gives them for the fact with a key. A run's references are ready by then.
    rows: Callable[[Facts, str], pa.Table]
    #: The files in sql/ that it uses, beside the macros. A change to one makes it stale.
    statements: tuple[str, ...] = ()
    #: Gives the version of anything else that it depends on, by what to call that.
    versions: Callable[[], dict[str, Any]] = dict

    @property
    def schema(self) -> pa.Schema:
        return self.kind.keyed(self.columns)

    def recipe(self) -> dict[str, Any]:
        names = (*(f"macros/{name}" for name in engine.MACROS), *self.statements)
        sql = {"sql": content_id([engine.statement(name) for name in names]), **self.versions()}
        return {"oracle": oracle.VERSION, **sql} if self.kind is kinds.RUN else sql

    def keyed_rows(self, facts: Facts, key: str) -> pa.Table:
        rows = self.rows(facts, key)
        return rows.add_column(0, self.kind.key, pa.repeat(key, len(rows))).cast(self.schema)


def of_device_runs(columns: pa.Schema, rows: Callable[[Run], pa.Table]) -> Table:
    def of_run(facts: Facts, run_id: str) -> pa.Table:
        run = _device_run(facts, run_id)
        return rows(run) if run else columns.empty_table()

    return Table(kinds.RUN, columns, of_run)


def _device_run(facts: Facts, run_id: str) -> Run | None:
    """A reference is never ranked as a device, so it gets no rows."""
    run = facts.run(run_id)
    return run if run and run.provenance.kind == "device" else None


def by_statement(kind: kinds.Kind, role: str, statement: str, columns: pa.Schema) -> Table:
    """From one SELECT over `fact_rows`: a fact's file, less its lists and maps, which are bulky."""

    def rows(facts: Facts, key: str) -> pa.Table:
        stored = facts.data(kind.name, key, role)
        if stored is None:
            return columns.empty_table()
        flat = pa.schema(field for field in kind.files[role] if not pa.types.is_nested(field.type))
        with stored.open() as file:
            fact_rows = kinds.completed(file.read(flat.names), flat)
        with engine.connect() as connection:
            connection.register("fact_rows", fact_rows)
            return connection.sql(engine.statement(statement)).to_arrow_table()

    return Table(kind, columns, rows, (statement,))


def float_kernels(run: Run) -> list[str]:
    return [name for name in run.arities if name in CATALOGUE and CATALOGUE[name].is_float]


def _statistics(split: lane_stats.Split | None) -> Table:
    parts = sweep_facts.BINADE if split else []
    fields = [("kernel", pa.string()), *parts, *sweep_facts.MEASURES, ("coverage", pa.string())]
    columns = pa.schema(fields)

    def rows(facts: Facts, run_id: str) -> pa.Table:
        found = _measured(facts, run_id)
        return columns.empty_table() if found is None else found.parts if split else found.kernels

    return Table(kinds.RUN, columns, rows, lane_stats.STATEMENTS)


@lru_cache(maxsize=4)  # A task asks for both tables in turn, and has `facts` of its own.
def _measured(facts: Facts, run_id: str) -> lane_stats.Statistics | None:
    run = _device_run(facts, run_id)
    if run is None:
        return None
    if run.sweep:
        stored = sweep_facts.read(run, "sweep_stats")
        stored = stored.filter(
            pc.is_in(stored["kernel"], pa.array(float_kernels(run), pa.string()))
        )
        both = [sweep_facts.ranked(stored, by_binade=by_binade) for by_binade in (False, True)]
    else:
        found = lane_stats.compute(run, float_kernels(run), split="binade")
        both = [rows.append_column("coverage", pa.repeat("sample", len(rows))) for rows in found]
    return lane_stats.Statistics(*both)


def _inferred(run: Run) -> pa.Table:
    """A sweep keeps only its worst lanes, which would mislead."""
    return behaviour.SCHEMA.empty_table() if run.sweep else behaviour.infer(references.samples(run))


TABLES = {
    "kernel_stats": _statistics(None),
    "binade_stats": _statistics("binade"),
    "distributions": of_device_runs(distributions.SCHEMA, distributions.of),
    "fingerprints": of_device_runs(fingerprints.SCHEMA, fingerprints.of),
    "verdicts": replace(
        of_device_runs(sweep_facts.VERDICTS, run_verdicts.usual_verdicts),
        versions=lambda: {"tolerances": check.shipped_id()},
    ),
    "behaviour": replace(
        of_device_runs(behaviour.SCHEMA, _inferred), versions=lambda: {"traits": behaviour.VERSION}
    ),
    "fixture_tallies": by_statement(kinds.SUITE, "fixture_runs", "stats/fixture_tallies", TALLIES),
    "contenders": by_statement(kinds.TUNING, "trials", "stats/contenders", CONTENDERS),
}
