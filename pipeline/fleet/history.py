"""Answer the named questions in sql/history, over the runs that the user's filters select."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace

import polars as pl

from ..exceptions import InputError
from ..floats.text import parse_float
from ..parallel.progress import with_progress
from ..query import views
from ..query.connections import as_frame, connected
from ..query.run_filters import RunFilters
from ..query.run_names import RunName, describe, opened
from ..warehouse import Facts, Run, engine
from ..warehouse.files import Damage
from ..warehouse.tables import Schema
from ..wording import counted
from . import history_passes
from .history_passes import KERNELS_READ, Pass

log = logging.getLogger(__name__)

# The other questions only compare bits, so they can use neither a baseline nor a sweep's totals.
_MEASURING_ERRORS = ("across_devices", "across_drivers", "regressions")
_TAKING_OPERANDS = ("first_change", "odd_one_out")
_COMPARING_OVER_TIME = ("regressions", "first_change")
_COMPARING_DEVICES = ("agreement", "odd_one_out")

_Connect = Callable[[Pass, str], AbstractContextManager[engine.Connection]]


def questions() -> dict[str, str]:
    """What one row of each question is, from the first line of its SQL file."""
    first_lines = (engine.statement(f"history/{name}").partition("\n")[0] for name in views.HISTORY)
    described = (line.removeprefix("-- One row is ").rstrip(".") for line in first_lines)
    return dict(zip(views.HISTORY, described, strict=True))


@dataclass(frozen=True)
class HistoryQuery:
    """A question's name, with the arguments of `ulpmap.history`."""

    name: str
    filters: RunFilters
    order_by: str | None
    baseline: RunName | None
    operands: Sequence[str]

    def __post_init__(self) -> None:
        if self.name not in views.HISTORY:
            names = ", ".join(views.HISTORY)
            raise InputError(f"expected one of the questions {names}; found {self.name!r}")
        if self.baseline is not None and self.name not in _MEASURING_ERRORS:
            names = ", ".join(_MEASURING_ERRORS)
            raise InputError(f"--baseline is only for {names}; {self.name} just compares bits")
        if self.operands and self.name not in _TAKING_OPERANDS:
            raise InputError(f"--operand is only for {' and '.join(_TAKING_OPERANDS)}")

    def answer(self, schema: Schema, facts: Facts) -> pl.DataFrame:
        selected_ids, run_ids = self._choose_runs(facts)
        is_over_time = self.name in _COMPARING_OVER_TIME
        first, last = self.filters.period
        variables = {
            "until": last.isoformat() if last and not is_over_time else None,
            "kernel_names": self.filters.kernel_names or None,
            "order_by": self.order_by,
            "operands": [parse_float(text) for text in self.operands] or None,
        }
        extra_runs: list[Run] = []
        # Without a baseline, the other questions need only the derived tables.
        with_lanes = self.name in KERNELS_READ or self.baseline is not None

        @contextmanager
        def connect(part: Pass, query: str) -> Iterator[engine.Connection]:
            with connected(
                schema, facts, query, part.run_ids, extra_runs, with_lanes=with_lanes
            ) as connection:
                engine.keep_joins_as_written(connection)
                values = {"run_ids": part.run_ids, "pass_kernels": part.kernels, **variables}
                for variable, value in values.items():
                    connection.execute(f"SET VARIABLE {variable} = ?", [value])
                yield connection

        with ExitStack() as stack:
            if self.baseline is not None:
                baseline = stack.enter_context(opened(self.baseline, facts.warehouse.root))
                if baseline.sweep:
                    raise InputError("a sweep keeps few lanes, so it cannot be a baseline")
                log.info("measured against %s", describe(self.baseline, baseline))
                variables["baseline"] = baseline.run_id
                if baseline.run_id not in run_ids:
                    extra_runs.append(baseline)
            rows = self._run_passes(connect, run_ids, selected_ids)
        if not is_over_time:
            return rows
        time = pl.col("time")
        in_period = time.is_between(first or time, last or time)
        rows = rows.filter(pl.col("run_id").is_in(selected_ids), in_period)
        return rows.drop("series", "position", "time")

    def _choose_runs(self, facts: Facts) -> tuple[list[str], list[str]]:
        """The ids of the runs that the filters select, and of the runs that must be read."""
        series_filters = replace(self.filters, kernels=(), driver=None, since=None, until=None)
        for run_id, reason in facts.unknown("run").items():
            run = facts.run(run_id)
            if run is None or series_filters.select([run]):
                raise Damage(f"the history may lack a run, or include a retired one: {reason}")
        runs = series_filters.select([r for r in facts.runs() if r.provenance.kind == "device"])
        selected = replace(self.filters, kernels=()).select(runs)
        # To show what one driver or one night changed, the runs before it are needed too.
        needed = self._usable(runs if selected and self.name in _COMPARING_OVER_TIME else selected)
        if absent := set(self.filters.kernel_names).difference(*(run.arities for run in needed)):
            raise InputError(f"none of these runs has the kernel {', '.join(sorted(absent))}")
        return [run.run_id for run in selected], [run.run_id for run in needed]

    def _usable(self, runs: list[Run]) -> list[Run]:
        usable, left_out = [], Counter[str]()
        with_sweeps = self.name in _MEASURING_ERRORS and self.baseline is None
        for run in runs:
            labels = {"driver": run.provenance.driver} | dict(run.provenance.labels)
            if run.sweep and not with_sweeps:
                left_out["sweeps, which keep few lanes"] += 1
            elif self.order_by is not None and labels.get(self.order_by) is None:
                left_out[f"runs with no label {self.order_by}"] += 1
            else:
                usable.append(run)
        if not usable:
            why = f" Left out: {counted(left_out, 'run')}." if left_out else ""
            raise InputError(f"no run of a device fits.{why} `ulpmap runs` lists the stored runs.")
        if left_out:
            log.warning("left out: %s", counted(left_out, "run"))
        return usable

    def _run_passes(
        self, connect: _Connect, run_ids: list[str], selected_ids: list[str]
    ) -> pl.DataFrame:
        name, query = self.name, engine.statement(f"history/{self.name}")
        if name in _COMPARING_OVER_TIME:
            query = f"FROM {name}_with_position"

        def run_pass(part: Pass) -> pl.DataFrame:
            with connect(part, query) as connection:
                return as_frame(connection.sql(query).to_arrow_table())

        if name not in KERNELS_READ:
            return run_pass(Pass(run_ids))
        evidence = self._evidence()
        planning = [
            "SELECT run_id, series, position FROM timeline ORDER BY series",
            f"SELECT series, run_id, kernel, lanes FROM {KERNELS_READ[name]}",
        ]
        with connect(Pass(run_ids), "\n".join([*planning, *evidence])) as connection:
            for check, problem in evidence.items():
                if not connection.execute(check, {"selected": selected_ids}).fetchall():
                    raise InputError(f"nothing was compared: {problem}")
            timeline, sizes = (as_frame(connection.sql(sql).to_arrow_table()) for sql in planning)
        passes = with_progress(history_passes.plan(name, timeline, sizes), "comparing")
        return history_passes.merge(name, [run_pass(part) for part in passes], timeline)

    def _evidence(self) -> dict[str, str]:
        """An empty answer is good news only if something was compared.

        Each of these queries must therefore give a row. Its value is the problem if it gives none.
        """
        needed = {}
        if self.name in _COMPARING_OVER_TIME:
            needed["earlier_run"] = "no run has an earlier run of the same device and variant"
        if self.name in _COMPARING_DEVICES:
            needed["other_device"] = "there is only one device and variant"
        if self.operands:
            needed["named_input"] = "no run has that input"
        return {engine.statement(f"history/evidence/{file}"): why for file, why in needed.items()}
