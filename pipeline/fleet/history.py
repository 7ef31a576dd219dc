"""Answer the named questions in sql/history, over the runs that the user's filters select."""

import json
import logging
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

import polars as pl

from ..analysis.comparable import require_comparable
from ..exceptions import InputError
from ..parallel.progress import with_progress
from ..query import views
from ..query.connections import as_frame, connected
from ..query.run_filters import RunFilters
from ..query.run_names import RunName, describe, opened
from ..warehouse import Facts, Run, engine
from ..warehouse.files import Damage
from ..warehouse.tables import Schema
from ..wording import counted
from . import history_operands, history_passes
from .history_passes import KERNELS_READ, Pass
from .timelines import without_future_dates

log = logging.getLogger(__name__)

# The other questions only compare bits, so they can use neither a baseline nor a sweep's totals.
_MEASURING_ERRORS = ("across_devices", "across_drivers", "regressions")
_TAKING_OPERANDS = ("first_change", "odd_one_out")
_COMPARING_OVER_TIME = ("regressions", "first_change")
_COMPARING_DEVICES = ("agreement", "odd_one_out")

_APPEARANCES = """
SELECT
    run_id, series, capture, first_part, position, time, driver, step, input_set, lane_set,
    is_sweep, dtype
FROM appearances ORDER BY position
"""

#: Gives the rows of a query over some runs.
_Ask = Callable[[Pass, str], pl.DataFrame]


class NothingCompared(InputError):
    """The runs give the question nothing to compare, so an empty answer would be no good news."""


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
        selected_ids, runs = self._choose_runs(facts)
        run_ids = [run.run_id for run in runs]
        operands = self.operands and json.dumps(history_operands.by_kernel(self.operands, runs))
        is_over_time = self.name in _COMPARING_OVER_TIME
        first, last = self.filters.period
        variables = {
            "until": last.isoformat() if last and not is_over_time else None,
            "kernel_names": self.filters.kernel_names or None,
            "order_by": self.order_by,
            "kernel_operands": operands or None,
        }
        baseline: Run | None = None

        def ask(part: Pass, query: str) -> pl.DataFrame:
            # Without a baseline, the other questions need only the derived tables.
            with_lanes = self.name in KERNELS_READ or self.baseline is not None
            extra = [baseline] if baseline and baseline.run_id not in part.run_ids else []
            with connected(
                schema,
                facts.of_runs(part.run_ids),
                query,
                part.run_ids,
                extra,
                with_lanes=with_lanes,
                variables={"pass_kernels": part.kernels, **variables},
            ) as connection:
                engine.keep_joins_as_written(connection)
                return as_frame(connection.sql(query).to_arrow_table())

        with ExitStack() as stack:
            if self.baseline is not None:
                named = opened(self.baseline, facts.warehouse.root, dtype=self.filters.dtype)
                baseline = stack.enter_context(named)
                if baseline.sweep:
                    raise InputError("a sweep keeps few lanes, so it cannot be a baseline")
                self._require_comparable(runs, baseline)
                log.info("measured against %s", describe(self.baseline, baseline))
                variables["baseline"] = baseline.run_id
            appearances = ask(Pass(run_ids), _APPEARANCES)
            self._require_evidence(ask, appearances, pl.col("run_id").is_in(selected_ids))
            rows = self._run_passes(ask, appearances)
        if not is_over_time:
            return rows
        time = pl.col("time")
        in_period = time.is_between(first or time, last or time)
        rows = rows.filter(pl.col("run_id").is_in(selected_ids), in_period)
        query = engine.statement(f"history/{self.name}")  # It joins the hosts that agree.
        with engine.connect(code=[query]) as connection:
            connection.register(f"{self.name}_by_host", rows.to_arrow())
            return as_frame(connection.sql(query).to_arrow_table())

    def _choose_runs(self, facts: Facts) -> tuple[list[str], list[Run]]:
        """The ids of the runs that the filters select, and the runs in their timelines."""
        of_timelines = replace(self.filters, kernels=(), driver=None, since=None, until=None)
        every = [run for run in facts.all_runs if run.provenance.kind == "device"]
        is_relevant = of_timelines.provenance_test([run.provenance for run in every])
        for run_id, reason in facts.unknown("run").items():
            run = facts.run(run_id)
            if run is None or is_relevant(run.provenance):
                raise Damage(f"the history may lack a run, or include a retired one: {reason}")
        selected = replace(self.filters, kernels=()).select(every)
        # To show what one driver or one night changed, the runs before it are needed too.
        with_earlier = selected and self.name in _COMPARING_OVER_TIME
        runs = of_timelines.select(every) if with_earlier else selected
        needed = self._usable(without_future_dates(runs))
        kernels = {
            name
            for each in {run.input_set: run for run in needed}.values()
            for name in each.arities
        }
        if absent := set(self.filters.kernel_names) - kernels:
            raise InputError(f"none of these runs has the kernel {', '.join(sorted(absent))}")
        return [run.run_id for run in selected], needed

    def _require_comparable(self, runs: list[Run], baseline: Run) -> None:
        for run in {run.input_set: run for run in runs}.values():
            try:
                require_comparable(run, baseline, self.filters.kernel_names)
            except InputError as error:
                advice = ". Choose the runs with --dtype." * (run.dtype != baseline.dtype)
                raise InputError(f"run {run.run_id} and the baseline: {error}{advice}") from None

    def _usable(self, runs: list[Run]) -> list[Run]:
        usable, left_out = [], Counter[str]()
        with_sweeps = self.name in _MEASURING_ERRORS and self.baseline is None
        for run in runs:
            labels = {
                "driver": run.provenance.driver,
                "time": run.time,
                **dict(run.provenance.labels),
            }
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

    def _require_evidence(self, ask: _Ask, appearances: pl.DataFrame, is_selected: pl.Expr) -> None:
        """An empty answer is good news only if something was compared."""
        selected = appearances.filter(is_selected)
        has_earlier = pl.col("first_part") > pl.min("first_part").over("series")
        if (
            self.name in _COMPARING_OVER_TIME
            and appearances.filter(is_selected & has_earlier).is_empty()
        ):
            raise NothingCompared(
                "nothing was compared: no run has an earlier run of the same host, device and "
                "variant, apart from the parts of its own capture. `--order-by time` compares "
                "across hosts."
            )
        is_among_others = pl.col("series").n_unique().over("dtype") > 1
        if self.name in _COMPARING_DEVICES and selected.filter(is_among_others).is_empty():
            raise NothingCompared(
                "nothing was compared: there is only one host, device and variant"
                + " of each dtype" * (selected["dtype"].n_unique() > 1)
            )
        if self.operands:
            examples = selected.unique("input_set")["run_id"].to_list()
            if ask(Pass(examples), "FROM lanes_of_operands LIMIT 1").is_empty():
                raise NothingCompared("nothing was compared: no run has that input")

    def _run_passes(self, ask: _Ask, appearances: pl.DataFrame) -> pl.DataFrame:
        name, needed = self.name, history_passes.needed_runs(self.name, appearances)
        query = f"FROM {name}_by_host" if name in _COMPARING_OVER_TIME else f"FROM {name}"
        if name not in KERNELS_READ:
            return ask(Pass(needed), query)
        sizes = ask(Pass(needed), f"SELECT run_id, kernel, lanes FROM {KERNELS_READ[name]}")
        timeline = (
            appearances.filter(pl.col("run_id").is_in(needed)).select("run_id", "series").unique()
        )
        passes = history_passes.plan(name, timeline.sort("series"), sizes.join(timeline, "run_id"))
        answers = [ask(part, query) for part in with_progress(passes or [Pass([])], "comparing")]
        return history_passes.merge(name, answers, appearances)
