"""`sweep`: judge every input of unary kernels, or search those of the others."""

import logging
import time
import uuid
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, Literal

import pyarrow as pa

from .. import catalogue, oracle, verdicts
from ..catalogue import Kernel
from ..exceptions import InputError
from ..floats.text import Range
from ..records import Provenance
from ..records.identity import content_id
from ..sweeps import Outcome, Plan, results
from ..sweeps.checkpoint import Checkpoint
from ..sweeps.judging import Case
from ..sweeps.rig import Crew
from ..sweeps.sharing import Sweeping
from ..verdicts import Profile, gate, load_profile
from ..warehouse import Run, RunWriter, Warehouse, judging, sweep_facts
from ..warehouse.run import SweepSettings
from .building import Build, DeviceName, connect, require_between, variant_of
from .crews import local_crew, team_crew
from .fleet import Team, team_at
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
    device: DeviceName = None,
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
    cluster: str | Team | None = None,
    warehouse: Location = None,
) -> Sweep:
    """Sweep kernels (by default all the unary ones) and store the result as one run.

    With a `profile` (`default` for the one that the device calls for), every input gets a verdict.
    If it is interrupted, the same call carries on from where it had got to.
    With `cluster`, a Dask scheduler's address, the workers that have the device share the sweep.
    """
    target = Warehouse.at(warehouse)
    selected = [k for k in catalogue.select(kernels) if kernels or k.arity == 1]
    variant = variant_of(selected, width, options, native, expr, source, entry)
    within = None if range is None else Range.parse(range)
    if order not in ("mixed", "adjacent"):
        raise InputError(f"expected the order mixed or adjacent; found {order!r}")
    settings = _settings(selected, within, order if width > 1 else "adjacent", lanes, seed or 0)
    mixing = width if settings.order == "mixed" else 1
    plans = _plans(selected, within, settings, mixing)

    def profile_for(language: str) -> Profile | None:
        known = Provenance(language=language, options=options, form=variant.form)
        return None if profile is None else load_profile(profile, known)

    with ExitStack() as stack:
        built: Build[Any]
        crew: Crew
        team = None if cluster is None else stack.enter_context(team_at(cluster, device, target))
        if team:
            held_to, started = profile_for(team.device.language), time.perf_counter()
            built, crew = team_crew(team, plans, variant, mixing)
        else:
            session = connect(device, variant)
            held_to, started = profile_for(session.device.language), time.perf_counter()
            built, crew = local_crew(session, plans, variant, mixing)
        target.create()
        compiled = time.perf_counter()

        plans = [plan for plan in plans if plan.kernel in built.programs]
        checkpoints = _checkpoints(built, team, plans, settings, target)
        try:
            sweeping = Sweeping(crew, checkpoints, built.fail)
            run, stats = _sweep_all(built, sweeping, team, plans, settings, held_to, target)
        except KeyboardInterrupt:
            then = "carry on" if built.is_self_contained else "start again"
            log.warning("interrupted, so nothing is stored yet: the same command will %s", then)
            raise
        finally:
            if not built.is_self_contained:
                for checkpoint in checkpoints.values():
                    checkpoint.discard()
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
    kernels: list[Kernel], within: Range | None, settings: SweepSettings, mixing: int
) -> list[Plan]:
    plans = [Plan.of(k, within, settings.search_lanes or 0, mixing, settings.seed) for k in kernels]
    if skipped := {plan.kernel.name: plan.skipped for plan in plans if plan.skipped}:
        log.warning("left out, with no reference: %s", counted(skipped))
    if not any(plan.lanes for plan in plans):
        raise InputError("nothing to sweep: no input in the range has a reference")
    return [plan for plan in plans if plan.lanes]


def _checkpoints(
    built: Build[Any],
    team: Team | None,
    plans: list[Plan],
    settings: SweepSettings,
    target: Warehouse,
) -> dict[Kernel, Checkpoint]:
    where = replace(built.provenance(), source_hash=None, captured_at=None, failures=())
    if team:  # Any of its workers may carry on from any other.
        where = replace(where, host=f"a cluster's {team.device.processor or 'device'}")
    # Code that may have changed unseen gets checkpoints that no later sweep can find.
    checkpoints, stated = {}, where.to_json() if built.is_self_contained else uuid.uuid4().hex
    for plan in plans:
        source = built.programs[plan.kernel].source
        key = content_id(stated, source, vars(settings), plan.fingerprint)
        checkpoints[plan.kernel] = Checkpoint(target.unfinished.absolute() / f"{key}.npz")
    return checkpoints


def _sweep_all(
    built: Build[Any],
    sweeping: Sweeping,
    team: Team | None,
    plans: list[Plan],
    settings: SweepSettings,
    profile: Profile | None,
    target: Warehouse,
) -> tuple[Run, pa.Table]:
    with progress(sum(plan.lanes for plan in plans)) as advance:
        outcomes = sweeping.outcomes(plans, advance, saves_last=profile is not None)
    built.require_some()

    stats = pa.concat_tables(map(results.statistics, outcomes))
    judged = profile and _verdicts(profile, sweeping, outcomes)
    provenance = built.provenance()
    if team:
        provenance = replace(provenance, host=",".join(sorted(team.hosts)))
    with RunWriter(target) as writer:
        for outcome in outcomes:
            writer.add(results.kept_lanes(outcome))
        writer.attach("sweep_stats", stats)
        writer.attach("sweep_blocks", pa.concat_tables(map(results.checksums, outcomes)))
        if judged:
            writer.attach("sweep_verdicts", judged)
        run = writer.commit(provenance, settings)
    for outcome in outcomes:
        sweeping.checkpoints[outcome.plan.kernel].discard()
    return run, stats


def _verdicts(profile: Profile, sweeping: Sweeping, outcomes: list[Outcome]) -> pa.Table:
    cases = [Case.of(profile, outcome) for outcome in outcomes]
    with progress(sum(case.unproven_lanes for case in cases)) as advance:
        rows = sweeping.verdicts(cases, advance)
    return pa.Table.from_pylist([row | profile.columns for row in rows], sweep_facts.VERDICTS)
