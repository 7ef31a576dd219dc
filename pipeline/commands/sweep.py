"""`sweep`: judge every input of unary kernels, or search those of the others."""

import logging
import time
import uuid
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from .. import catalogue, oracle
from ..analysis import check as verdicts
from ..analysis.account import NO_REFERENCE, Account
from ..analysis.check import Profile, load_profile, run_verdicts
from ..analysis.check import outcome as gate
from ..backends import Device
from ..backends.build import Build, DeviceName, connect, require_between, variant_of
from ..backends.cluster_devices import Team, team_at
from ..catalogue import Kernel
from ..exceptions import InputError, SystemFailure
from ..floats.text import Range
from ..lanes import Provenance
from ..lanes.identity import content_id
from ..parallel.progress import progress
from ..query.run_names import Location
from ..sweeps import Outcome, Plan, results, search_sample
from ..sweeps.checkpoint import Checkpoint
from ..sweeps.device_sweeper import Crew
from ..sweeps.search_sample_runs import SampleOutputs, run_samples
from ..sweeps.shards import Sweeping
from ..sweeps.verdicts import Case
from ..sweeps.runners import local_crew, team_crew
from ..warehouse import Run, RunWriter, Warehouse, sweep_facts
from ..warehouse.run import SweepSettings
from ..wording import counted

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
    #: All that the profile's gate did not judge, in words.
    skipped: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return not (self.objections or self.run.failures)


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
    account = Account([kernel.name for kernel in selected] if kernels else ())
    plans = _plans(selected, within, settings, mixing, account)

    def profile_for(opened: Device) -> Profile | None:
        known = Provenance(
            backend=opened.backend, api=opened.api, language=opened.language,
            subnormals=opened.subnormals, device_profile=opened.device_profile,
            options=variant.options, form=variant.form,
        )  # fmt: skip
        return None if profile is None else load_profile(profile, known)

    with ExitStack() as stack:
        built: Build[Any]
        crew: Crew
        team = None if cluster is None else stack.enter_context(team_at(cluster, device, target))
        if team:
            held_to, started = profile_for(team.device), time.perf_counter()
            built, crew = team_crew(team, plans, variant, mixing)
        else:
            session = connect(device, variant)
            held_to, started = profile_for(session.device), time.perf_counter()
            built, crew = local_crew(session, plans, variant, mixing)
        samples: SampleOutputs = {}
        if searched := [kernel for kernel in built.programs if kernel.arity > 1]:
            sample = partial(run_samples, searched, variant, settings.seed)
            samples = team.do([sample])[0] if team else sample(session)
        for kernel, outputs in samples.items():
            if isinstance(outputs, SystemFailure):
                built.fail(kernel, outputs)
        target.create()
        compiled = time.perf_counter()

        plans = [plan for plan in plans if plan.kernel in built.programs]
        checkpoints = _checkpoints(built, team, plans, settings, target)
        try:
            sweeping = Sweeping(crew, checkpoints, built.fail)
            outcomes = _outcomes(sweeping, plans, samples, saves_last=held_to is not None)
            run, stats = _store(built, sweeping, team, outcomes, settings, held_to, target)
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
    return _gated(swept, held_to, account)


def _gated(swept: Sweep, profile: Profile, account: Account) -> Sweep:
    run = swept.run
    found = {row["kernel"]: row for row in run_verdicts.verdicts(run, profile)}
    for name, failure in run.failures.items():
        found[name] = gate.as_failed_run(gate.without_lanes(name), failure)
    for name in set(account.named) - found.keys():
        has_no_inputs = name in account.left_out.get(NO_REFERENCE, ())
        why = "no input has a reference" if has_no_inputs else "the device has no such form of it"
        found[name] = gate.without_lanes(name, why)
    rows = gate.ranked(found.values())
    account.add_verdicts(rows)
    return replace(
        swept,
        verdicts=pa.Table.from_pylist(rows, verdicts.SCHEMA),
        profile=str(profile),
        objections=(*gate.objections(rows, account),),
        skipped=(*account.omissions,),
    )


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
    kernels: list[Kernel],
    within: Range | None,
    settings: SweepSettings,
    mixing: int,
    account: Account,
) -> list[Plan]:
    plans = [Plan.of(k, within, settings.search_lanes or 0, mixing, settings.seed) for k in kernels]
    if skipped := {plan.kernel.name: plan.skipped for plan in plans if plan.skipped}:
        log.warning("left out, with no reference: %s", counted(skipped))
    for name, lanes in skipped.items():
        account.leave_out(NO_REFERENCE, lanes, name)
    plans = [plan for plan in plans if plan.lanes or plan.coverage == "search"]
    if not plans:
        raise InputError("nothing to sweep: no input in the range has a reference")
    return plans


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


def _outcomes(
    sweeping: Sweeping, plans: list[Plan], samples: SampleOutputs, *, saves_last: bool
) -> list[Outcome]:
    with progress(sum(plan.lanes for plan in plans)) as advance:
        outcomes = sweeping.outcomes(plans, advance, saves_last=saves_last)
    for number, outcome in enumerate(outcomes):
        if isinstance(out_bits := samples.get(outcome.plan.kernel), np.ndarray):
            outcomes[number] = search_sample.with_sample(outcome, out_bits)
    return outcomes


def _store(
    built: Build[Any],
    sweeping: Sweeping,
    team: Team | None,
    outcomes: list[Outcome],
    settings: SweepSettings,
    profile: Profile | None,
    target: Warehouse,
) -> tuple[Run, pa.Table]:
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
