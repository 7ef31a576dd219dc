"""One whole sweep: compile, sweep each kernel, apply any profile, and store the run."""

import logging
import time
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyarrow as pa

from .. import oracle
from ..analysis.error_limit import ErrorLimit
from ..backends.build import Build, provenance_of
from ..backends.sweep_protocol import has_table
from ..catalogue import Catalogue, Kernel
from ..exceptions import InputError, SystemFailure
from ..lanes.identity import content_id
from ..parallel.progress import progress
from ..query.run_names import Location
from ..warehouse import Run, RunWriter, Warehouse, sweep_facts
from ..wording import counted
from . import results, search, shards, worst_inputs
from .checkpoint import Checkpoint
from .kernel_sweep import KernelSweeper
from .request import Request
from .runners import Runner, Step, run_samples

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sweep:
    run: Run
    #: The rows of `stats`, plus `coverage`. This is Arrow, because a device host may lack polars.
    rows: pa.Table
    #: The time to compile, with the rest of the start-up after the device was opened.
    compile_seconds: float
    #: The time from the audit, which is the first launch, until the run was stored and synced.
    sweep_seconds: float
    #: If there was a profile: the rows of `check`, and a description of the profile.
    verdicts: pa.Table | None = None
    profile: str | None = None
    #: Why the sweep fails its profile. Empty if it passes.
    objections: tuple[str, ...] = ()
    #: A description of everything that the profile did not judge.
    skipped: tuple[str, ...] = ()
    #: With `worst`: that many lanes of each kernel, worst first, in bits and as hex floats.
    worst: pa.Table | None = None

    def __bool__(self) -> bool:
        return not (self.objections or self.run.failures)


def run_sweep(
    runner: Runner,
    profile_name: ErrorLimit | Location,
    target: Warehouse,
    *,
    named: bool,
    worst: int = 0,
) -> Sweep:
    """If the kernels were `named` by the user, a profile passes only if it judges every one."""
    request, profile = runner.request, None
    if profile_name is not None:
        from ..analysis.check import load_profile
        from . import verdict_rows

        stated = provenance_of(runner.device, request.variant, Catalogue.holding(request.kernels))
        profile = load_profile(profile_name, stated)
        request = runner.request = request.under(profile)
    started = time.perf_counter()
    build = runner.compile()
    samples = {
        k: request.plans[k].sample_operands() for k in build.programs if request.plans[k].has_sample
    }
    call = partial(run_samples, samples, request.variant)
    sample_outputs = build.drop_failed(runner.call(call)) if samples else {}
    # Without a table, a verdict needs a second pass.
    will_rerun = bool(profile) and not all(map(has_table, build.programs))
    settings = request.settings
    has_more = will_rerun or settings.adaptive

    with RunWriter(target) as writer, _checkpoints(build, runner, target) as checkpoints:
        writer.prepare()
        compiled = time.perf_counter()
        swept = build.drop_failed(shards.sweep(runner, checkpoints, save_last=has_more))
        build.require_programs()
        for kernel in swept.keys() & sample_outputs.keys():
            swept[kernel] = swept[kernel].with_sample(samples[kernel], sample_outputs[kernel])
        if settings.adaptive:
            stored_in = target if request.uses_stored_lanes else None
            searches = search.carry_on(runner, swept, checkpoints, stored_in)
            swept = build.drop_failed(searches.results)
            build.require_programs()
            settings = replace(settings, started_from=searches.started_from)
            writer.attach(sweep_facts.FIXED_STATS, searches.fixed_stats)
        request = _with_unsettled(request, swept.values())
        swept = _with_worst_lanes(runner, swept, worst) if worst else swept
        stats = pa.concat_tables(map(results.statistics, swept.values()))
        verdicts = profile and verdict_rows.rows_to_store(runner, profile, swept.values())
        # Each table is written in the background, so the slowest to encode goes first.
        writer.attach("sweep_stats", stats)
        blocks = pa.concat_tables(map(results.checksums, swept.values()))
        writer.attach("sweep_blocks", blocks if settings.adaptive else blocks.drop_columns("stage"))
        if verdicts:
            writer.attach("sweep_verdicts", pa.Table.from_pylist(verdicts, sweep_facts.VERDICTS))
        for result in swept.values():
            writer.add(results.kept_lanes(result))
        run = writer.commit(replace(build.provenance(), host=runner.hosts), settings)
        for kernel in swept:
            checkpoints[kernel].discard()
        stored = time.perf_counter()

    sweep = Sweep(run, sweep_facts.ranked(stats), compiled - started, stored - compiled)
    if worst:
        listed = (worst_inputs.rows(kernel, result.worst) for kernel, result in swept.items())
        sweep = replace(sweep, worst=pa.concat_tables(listed))
    return (
        replace(sweep, **verdict_rows.outcome(run, profile, request, named)) if profile else sweep
    )


def _with_worst_lanes(
    runner: Runner, swept: dict[Kernel, results.KernelResult], count: int
) -> dict[Kernel, results.KernelResult]:
    """A list that cannot be made is left empty, with a warning, so that the sweep is not lost."""
    found = {k: worst_inputs.among_kept(result, count) for k, result in swept.items()}
    steps = [
        Step(
            r.plan, f"listing {k.name}", 0, partial(KernelSweeper.list_worst, result=r, count=count)
        )
        for k, r in swept.items()
        if len(r.plan.specs)
    ]
    with progress(0) as show:
        for step, lanes in zip(steps, runner.run(steps, show), strict=True):
            kernel = step.plan.kernel
            if isinstance(lanes, SystemFailure):
                log.warning("the worst inputs of %s cannot be listed: %s", kernel.name, lanes)
            found[kernel] = found[kernel][:0] if isinstance(lanes, SystemFailure) else lanes
    return {kernel: replace(result, worst=found[kernel]) for kernel, result in swept.items()}


def _with_unsettled(request: Request, swept: Collection[results.KernelResult]) -> Request:
    """The request, with the lanes that turned out to have no reference added to its count."""
    if lacking := ", ".join(each.plan.kernel.name for each in swept if not each.tally.lanes):
        raise InputError(f"nothing is stored, since no input of {lacking} has a reference")
    found = {e.plan.kernel.name: e.without_reference for e in swept if e.without_reference}
    if found:
        log.warning("left out, with no reference: %s", counted(found))
    return replace(request, without_reference=request.without_reference | found)


@contextmanager
def _checkpoints(
    build: Build[Any], runner: Runner, target: Warehouse
) -> Iterator[dict[Kernel, Checkpoint]]:
    """Each file is named by what its own kernel's results depend on, and by no other kernel."""
    device = provenance_of(build.device, build.variant, Catalogue())
    device = replace(device, host=runner.checkpoint_owner)
    # Code that could change without our noticing gets names that no later sweep will look for.
    shared = device.to_json() if build.is_self_contained else uuid.uuid4().hex
    checkpoints = {}
    for kernel, program in build.programs.items():
        reference = kernel.name, kernel.version, *kernel.meaning, oracle.VERSION
        plan = runner.request.plans[kernel]
        key = content_id(shared, reference, program.source, program.launch_size, plan.fingerprint)
        checkpoints[kernel] = Checkpoint(target.unfinished.absolute() / f"{key}.npz")
    try:
        yield checkpoints
    except KeyboardInterrupt:
        then = "carry on" if build.is_self_contained else "start again"
        log.warning("interrupted, so nothing is stored yet: the same command will %s", then)
        raise
    finally:
        if not build.is_self_contained:
            for checkpoint in checkpoints.values():
                checkpoint.discard()
