"""`history`: the named queries in sql/history, over a choice of runs."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime

import duckdb
import polars as pl

from ..exceptions import InputError
from ..fleet.history_passes import LISTINGS, Pass, joined, planned
from ..floats.text import parse_float
from ..parallel.progress import watched
from ..query import views
from ..query.run_names import Location, RunName, describe, opened
from ..warehouse import Facts, Run, Warehouse, engine
from ..warehouse.files import Damage
from ..wording import counted
from .runs import kernel_names, period, select
from .sql import as_frame, connected, failure_of

log = logging.getLogger(__name__)

# The others compare bits between devices' runs, so have no use for a baseline or a sweep's totals.
_MEASURING = ("across_devices", "across_drivers", "regressions")
_OF_ONE_INPUT = ("first_change", "odd_one_out")
_OF_CHANGES = ("regressions", "first_change")


def questions() -> dict[str, str]:
    """Each query's name, and what one of its rows is."""
    first_lines = (engine.statement(f"history/{name}").partition("\n")[0] for name in views.HISTORY)
    described = (line.removeprefix("-- One row is ").rstrip(".") for line in first_lines)
    return dict(zip(views.HISTORY, described, strict=True))


def history(
    question: str,
    *,
    device: str | None = None,
    driver: str | None = None,
    host: str | None = None,
    kernels: Sequence[str] = (),
    labels: Mapping[str, str] | Sequence[str] = (),
    since: str | datetime | None = None,
    until: str | datetime | None = None,
    order_by: str | None = None,
    baseline: RunName | None = None,
    operands: Sequence[str] = (),
    warehouse: Location = None,
) -> pl.DataFrame:
    """Answer a named question about the runs that fit the filters, which are those of `runs`.

    Runs are in order of time, or of the label `order_by`. They are measured against the reference,
    or against `baseline`.
    """
    name = question.lower().replace("-", "_")
    _require_fitting(name, baseline, operands)
    facts = Facts.of(Warehouse.existing(warehouse))
    for run_id, reason in facts.unknown("run").items():
        doubtful = facts.run(run_id)
        if doubtful is None or select([doubtful], device, None, host, (), labels, None, None):
            raise Damage(f"the history may lack a run, or have one that is retired: {reason}")
    devices = [run for run in facts.runs() if run.provenance.kind == "device"]
    asked = select(devices, device, driver, host, (), labels, since, until)
    # What a driver or a night changed is seen only beside the runs before it.
    chosen = (
        select(devices, device, None, host, (), labels, None, None)
        if asked and name in _OF_CHANGES
        else asked
    )
    usable = _usable(chosen, order_by, with_sweeps=name in _MEASURING and baseline is None)
    run_ids = [run.run_id for run in usable]
    if absent := set(kernel_names(kernels)).difference(*(run.arities for run in usable)):
        raise InputError(f"none of these runs has the kernel {', '.join(sorted(absent))}")
    first, last = period(since, until)
    variables = {
        "until": last.isoformat() if last and name not in _OF_CHANGES else None,
        "kernel_names": kernel_names(kernels) or None,
        "order_by": order_by,
        "operands": [parse_float(text) for text in operands] or None,
    }
    with ExitStack() as stack:
        guests = []
        if baseline is not None:
            target = stack.enter_context(opened(baseline, warehouse))
            if target.sweep:
                raise InputError("a sweep keeps few lanes, so it cannot be a baseline")
            log.info("measured against %s", describe(baseline, target))
            variables["baseline"] = target.run_id
            guests = [] if target.run_id in run_ids else [target]
        asked_ids = [run.run_id for run in asked]
        rows = _ask(facts, name, variables, run_ids, guests, asked_ids)
    if name not in _OF_CHANGES:
        return rows
    time = pl.col("time")
    is_in_period = time.is_between(time if first is None else first, time if last is None else last)
    rows = rows.filter(pl.col("run_id").is_in(asked_ids), is_in_period)
    return rows.drop("series", "position", "time")


def _require_fitting(name: str, baseline: RunName | None, operands: Sequence[str]) -> None:
    if name not in views.HISTORY:
        raise InputError(
            f"expected one of the questions {', '.join(views.HISTORY)}; found {name!r}"
        )
    if baseline is not None and name not in _MEASURING:
        raise InputError(f"--baseline is for {', '.join(_MEASURING)}; {name} only compares bits")
    if operands and name not in _OF_ONE_INPUT:
        raise InputError(f"--operand is for {' and '.join(_OF_ONE_INPUT)}")


def _usable(runs: list[Run], order_by: str | None, with_sweeps: bool) -> list[Run]:
    usable, left_out = [], Counter[str]()
    for run in runs:
        steps = {"driver": run.provenance.driver} | dict(run.provenance.labels)
        if run.sweep and not with_sweeps:
            left_out["sweeps, which keep few lanes"] += 1
        elif order_by is not None and steps.get(order_by) is None:
            left_out[f"with no label {order_by}"] += 1
        else:
            usable.append(run)
    if not usable:
        why = f": left out are those {counted(left_out, 'run')}" if left_out else ""
        raise InputError(f"no device's run fits{why}. `ulpmap runs` lists them.")
    if left_out:
        log.warning("left out: %s", counted(left_out, "run"))
    return usable


def _ask(
    facts: Facts,
    name: str,
    variables: Mapping[str, object],
    run_ids: list[str],
    guests: list[Run],
    asked_ids: list[str],
) -> pl.DataFrame:
    # The other questions are answered from the derived tables, unless there is a baseline.
    with_lanes = name in LISTINGS or "baseline" in variables

    @contextmanager
    def over(part: Pass, *queries: str) -> Iterator[engine.Connection]:
        text = "\n".join(queries)
        with connected(facts, text, part.run_ids, guests, with_lanes=with_lanes) as connection:
            try:
                engine.keep_joins_as_written(connection)
                chosen = {"run_ids": part.run_ids, "pass_kernels": part.kernels, **variables}
                for variable, value in chosen.items():
                    connection.execute(f"SET VARIABLE {variable} = ?", [value])
                yield connection
            except duckdb.Error as error:
                raise failure_of(error, facts) from None

    def answer(part: Pass) -> pl.DataFrame:
        query = (
            f"FROM {name}_with_position"
            if name in _OF_CHANGES
            else engine.statement(f"history/{name}")
        )
        with over(part, query) as connection:
            return as_frame(connection.sql(query).to_arrow_table())

    if name not in LISTINGS:
        return answer(Pass(run_ids))
    evidence = _evidence(name, bool(variables["operands"]))
    layout = [
        "SELECT run_id, series, position FROM timeline ORDER BY series",
        f"SELECT series, run_id, kernel, lanes FROM {LISTINGS[name]}",
    ]
    with over(Pass(run_ids), *layout, *evidence) as connection:
        for query, lack in evidence.items():
            if not connection.execute(query, {"selected": asked_ids}).fetchall():
                raise InputError(f"nothing was compared: {lack}")
        timeline, listed = (as_frame(connection.sql(query).to_arrow_table()) for query in layout)
    passes = planned(name, timeline, listed)
    return joined(name, [answer(part) for part in watched(passes, "comparing")], timeline)


def _evidence(name: str, has_operands: bool) -> dict[str, str]:
    """Queries that must each give a row, and what is lacking if one does not."""
    needed = {}
    if name in _OF_CHANGES:
        needed["earlier_run"] = "no run has an earlier one of its device and variant"
    elif name in ("agreement", "odd_one_out"):
        needed["other_device"] = "there is only one device and variant"
    if has_operands:
        needed["named_input"] = "no run has that input"
    return {engine.statement(f"history/evidence/{query}"): lack for query, lack in needed.items()}
