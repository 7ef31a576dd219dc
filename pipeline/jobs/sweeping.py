"""`sweep`: judge every input of unary kernels, or search those of the others."""

import logging
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import pyarrow as pa

from .. import catalogue, oracle, verdicts
from ..backends.screening import Judge, Sweeper
from ..catalogue import Kernel
from ..exceptions import InputError, SystemFailure
from ..floats.text import Range
from ..records import Provenance
from ..records.identity import content_id
from ..sweeps import Exam, Outcome, Plan, results, sweep_kernel
from ..sweeps.checkpoint import Checkpoint
from ..sweeps.judging import Case
from ..verdicts import Profile, gate, load_profile
from ..warehouse import Run, RunWriter, Warehouse, judging, sweep_facts
from ..warehouse.run import SweepSettings
from .building import Build, build, connect, require_between, variant_of
from .notes import counted
from .progress import progress
from .resolving import Location

log = logging.getLogger(__name__)

DEFAULT_SEARCH_LANES = 1 << 28
MOST_SEARCH_LANES = 1 << 36  # So that a binade's total distance fits 63 bits.


@dataclass(frozen=True)
class Sweep:
    run: Run
    #: The rows of `stats`, and `coverage`. An Arrow table, since a device host may lack polars.
    rows: pa.Table
    #: Compiling, with the rest of start-up after the device is open.
    compile_seconds: float
    #: From the audit, which is the first launch, to the stored result.
    sweep_seconds: float
    #: The rows of `check`, and the profile in words, if there was one.
    verdicts: pa.Table | None = None
    profile: str | None = None
    #: Why the profile's gate says no. Empty if it says yes.
    objections: tuple[str, ...] = ()


def sweep(
    *,
    device: str | None = None,
    kernels: Sequence[str] = (),
    width: int = 1,
    options: str = "",
    native: bool = False,
    expr: str | None = None,
    source: Location = None,
    entry: str | None = None,
    range: str | None = None,
    order: Literal["mixed", "adjacent"] = "mixed",
    lanes: int | None = None,
    seed: int | None = None,
    profile: Location = None,
    warehouse: Location = None,
) -> Sweep:
    """Sweep kernels (by default all the unary ones) and store the result as one run.

    With a `profile` (`default` for the one that the device calls for), every input gets a verdict.
    If it is interrupted, the same call carries on from where it had got to.
    """
    target = Warehouse.at(warehouse)
    selected = [k for k in catalogue.select(kernels) if kernels or k.arity == 1]
    variant = variant_of(selected, width, options, native, expr, source, entry)
    within = None if range is None else Range.parse(range)
    if order not in ("mixed", "adjacent"):
        raise InputError(f"expected the order mixed or adjacent; found {order!r}")
    settings = _settings(selected, within, order if width > 1 else "adjacent", lanes, seed or 0)
    team = width if settings.order == "mixed" else 1

    plans = _plans(selected, within, settings, team)

    session = connect(device, variant)
    known = Provenance(language=session.device.language, options=options, form=variant.form)
    held_to = None if profile is None else load_profile(profile, known)
    started = time.perf_counter()
    with ThreadPoolExecutor(1) as host:
        preparing = host.submit(_prepare, plans)
        planned = [plan.kernel for plan in plans]
        built = build(session, planned, variant, partial(session.compile_sweeps, team=team))
        judges = {kernel: _judge(kernel, sweeper) for kernel, sweeper in built.programs.items()}
    exams = preparing.result()
    target.create()
    compiled = time.perf_counter()

    plans = [plan for plan in plans if plan.kernel in judges]
    try:
        run, stats = _sweep_all(built, judges, exams, plans, settings, held_to, target)
    except KeyboardInterrupt:
        log.warning("interrupted, so nothing is stored yet: the same command will carry on")
        raise
    stored = time.perf_counter()
    swept = Sweep(run, sweep_facts.ranked(stats), compiled - started, stored - compiled)
    if held_to is None:
        return swept
    rows = gate.ranked(judging.verdicts(run, held_to))
    table, objections = pa.Table.from_pylist(rows, verdicts.SCHEMA), gate.objections(rows)
    return replace(swept, verdicts=table, profile=str(held_to), objections=(*objections,))


def _settings(
    kernels: list[Kernel], within: Range | None, order: str, lanes: int | None, seed: int
) -> SweepSettings:
    searched = ", ".join(kernel.name for kernel in kernels if kernel.arity > 1)
    if searched and within:
        raise InputError(f"--range is for kernels of one operand, and not for {searched}")
    if lanes is not None and not searched:
        raise InputError(
            "--lanes is the size of a search, for kernels of several operands. "
            "To sweep fewer inputs of a unary kernel, give --range."
        )
    if searched and lanes is None:
        lanes = DEFAULT_SEARCH_LANES
    require_between("--lanes", 1 if lanes is None else lanes, 1, MOST_SEARCH_LANES)
    require_between("--seed", seed, 0)
    return SweepSettings(str(within) if within else None, order, seed, lanes, oracle.VERSION)


def _plans(
    kernels: list[Kernel], within: Range | None, settings: SweepSettings, team: int
) -> list[Plan]:
    plans = [Plan.of(k, within, settings.search_lanes or 0, team, settings.seed) for k in kernels]
    if skipped := {plan.kernel.name: plan.skipped for plan in plans if plan.skipped}:
        log.warning("left out, with no reference: %s", counted(skipped))
    if not any(plan.lanes for plan in plans):
        raise InputError("nothing to sweep: no input in the range has a reference")
    return [plan for plan in plans if plan.lanes]


def _judge(kernel: Kernel, sweeper: Sweeper) -> Judge | None:
    try:
        return sweeper.judge()
    except SystemFailure as reason:
        log.warning("%s is judged on the host, which is slow: %s", kernel.name, reason)
        return None


def _prepare(plans: list[Plan]) -> dict[Kernel, Exam]:
    """The host's share of start-up, which it does while the driver compiles."""
    results.rehearse(plans[0])
    return {plan.kernel: Exam.of(plan) for plan in plans}


def _sweep_all(
    built: Build[Sweeper],
    judges: dict[Kernel, Judge | None],
    exams: dict[Kernel, Exam],
    plans: list[Plan],
    settings: SweepSettings,
    profile: Profile | None,
    target: Warehouse,
) -> tuple[Run, pa.Table]:
    where = replace(built.provenance(), source_hash=None, captured_at=None, failures=()).to_json()
    outcomes: list[Outcome] = []
    checkpoints = []
    with progress(sum(plan.lanes for plan in plans)) as advance:
        for plan in plans:
            kernel, sweeper = plan.kernel, built.programs[plan.kernel]
            key = content_id(where, sweeper.source, vars(settings), plan.fingerprint)
            checkpoint = Checkpoint(target.unfinished / f"{key}.npz")
            judge, exam, advancing = judges[kernel], exams[kernel], partial(advance, kernel.name)
            try:
                outcome = sweep_kernel(sweeper, judge, plan, exam, checkpoint, advancing)
            except SystemFailure as failure:
                built.fail(kernel, failure)
                continue
            if profile or plan is not plans[-1]:
                checkpoint.save(outcome.tally)
            outcomes.append(outcome)
            checkpoints.append(checkpoint)
    built.require_some()

    stats = pa.concat_tables(map(results.statistics, outcomes))
    judged = profile and _verdicts(profile, built, outcomes)
    with RunWriter(target) as writer:
        for outcome in outcomes:
            writer.add(results.kept_lanes(outcome))
        writer.attach("sweep_stats", stats)
        writer.attach("sweep_blocks", pa.concat_tables(map(results.checksums, outcomes)))
        if judged:
            writer.attach("sweep_verdicts", judged)
        run = writer.commit(built.provenance(), settings)
    for checkpoint in checkpoints:
        checkpoint.discard()
    return run, stats


def _verdicts(profile: Profile, built: Build[Sweeper], outcomes: list[Outcome]) -> pa.Table:
    cases = [Case.of(profile, outcome) for outcome in outcomes]
    rows = []
    with progress(sum(case.unproven_lanes for case in cases)) as advance:
        for case in cases:
            kernel = case.outcome.plan.kernel
            row = case.decide(built.programs[kernel], partial(advance, f"judging {kernel.name}"))
            rows.append(row | profile.columns)
    return pa.Table.from_pylist(rows, sweep_facts.VERDICTS)
