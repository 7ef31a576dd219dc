"""The rows of `sweep --profile`, and whether they pass."""

from collections.abc import Collection
from functools import partial
from typing import Any

import pyarrow as pa

from ..analysis.check import SCHEMA, Profile, Verdict, gate, run_verdicts, with_note
from ..analysis.check.limit_verdicts import from_maxima
from ..analysis.completeness import NO_REFERENCE, Completeness
from ..catalogue import Kernel
from ..exceptions import SystemFailure
from ..oracle import Sample
from ..parallel.progress import progress
from ..warehouse import Run
from .kernel_sweep import KernelSweeper
from .request import Request
from .results import KernelResult, kept_lanes, statistics
from .runners import Runner, Step
from .search_verdicts import ProfileCheck, RerunResult
from .verdicts import row_of


def rows_to_store(
    runner: Runner, profile: Profile, results: Collection[KernelResult]
) -> list[Verdict]:
    """The rows to store, in the order of the results."""
    searches = [result for result in results if not result.plan.profile]
    if profile.limit:
        of_searches = (_limit_verdict(profile, result) for result in searches)
    else:
        of_searches = (row for row in _search_verdicts(runner, profile, searches))
    rows = [
        row_of(result.plan, result.tally.lanes, result.tally.verdict_counts, result.tally.witnesses)
        if result.plan.profile
        else next(of_searches)
        for result in results
    ]
    return [row | profile.columns_for(row["kernel"]) for row in rows]


def _limit_verdict(profile: Profile, result: KernelResult) -> Verdict:
    """The statistics decide a limit, so nothing is run again."""
    lanes = kept_lanes(result)
    kept = Sample.of(result.plan.kernel, lanes.operand_bits, lanes.out_bits)
    rows = statistics(result).to_pylist()
    return with_note(profile, from_maxima(profile, rows, kept[kept.right.defined]))


def _search_verdicts(
    runner: Runner, profile: Profile, results: list[KernelResult]
) -> list[Verdict]:
    """A failure here fails the whole sweep, since every kernel needs its row."""
    if not results:
        return []
    checks, workers = [ProfileCheck.of(profile, result) for result in results], runner.workers
    steps = []
    for check in checks:
        plan = check.result.plan
        for shard in plan.shards(workers):
            if lanes := plan.lanes_in(check.unproven_blocks(shard)):
                call = partial(KernelSweeper.rerun, check=check, shard=shard)
                steps.append(Step(plan, f"judging {plan.kernel.name}", lanes, call))
    reruns: dict[Kernel, list[RerunResult]] = {check.result.plan.kernel: [] for check in checks}
    with progress(sum(check.unproven_lanes for check in checks)) as show:
        for step, rerun in zip(steps, runner.run(steps, show), strict=True):
            if isinstance(rerun, SystemFailure):
                raise rerun
            reruns[step.plan.kernel].append(rerun)
    return [check.decide(reruns[check.result.plan.kernel]) for check in checks]


def outcome(run: Run, profile: Profile, request: Request, named: bool) -> dict[str, Any]:
    """The fields of a `Sweep` that a profile adds.

    Its rows are the stored ones, and one for each kernel that was asked for but has none.
    """
    completeness = Completeness([kernel.name for kernel in request.kernels] if named else ())
    for name, lanes in request.without_reference.items():
        completeness.leave_out(NO_REFERENCE, lanes, name)
    found = {row["kernel"]: row for row in run_verdicts.verdicts(run, profile)}
    for name, failure in run.failures.items():
        found[name] = gate.as_failed_run(gate.without_lanes(name), failure)
    for name in set(completeness.named) - found.keys():
        has_no_inputs = name in request.without_reference
        why = "no input has a reference" if has_no_inputs else "the device has no such form of it"
        found[name] = gate.without_lanes(name, why)
    rows = gate.ranked(found.values())
    completeness.add_verdicts(rows)
    return {
        "verdicts": pa.Table.from_pylist(rows, SCHEMA),
        "profile": str(profile),
        "objections": tuple(gate.problems(rows, completeness)),
        "skipped": tuple(completeness.omissions),
    }
