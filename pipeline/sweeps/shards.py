"""Dividing a sweep into steps, and merging their results into exactly what one device would give.

A single worker sweeps each kernel whole. Several workers each take a shard of its blocks, and the
worst lanes are then certified from the merged tally.
"""

from collections.abc import Mapping, Sequence
from functools import partial

from ..catalogue import Kernel
from ..exceptions import SystemFailure
from ..parallel.progress import Progress, progress
from .checkpoint import Checkpoint
from .kernel_sweep import KernelSweeper
from .plan import Plan
from .results import KernelResult
from .runners import Runner, Step
from .tally import SweepTally

# With this many kernels for each worker, whole kernels balance well and are compiled only once.
_ENOUGH_KERNELS_PER_WORKER = 4
#: A value of `judged_on`, for a kernel of which only some shards were judged on the device.
_BOTH = "both"

Results = dict[Kernel, KernelResult | SystemFailure]


def sweep(runner: Runner, checkpoints: Mapping[Kernel, Checkpoint], *, save_last: bool) -> Results:
    """Sweep the kernels that have checkpoints. `save_last` saves the last one's finished tally."""
    all_plans, workers = [runner.request.plans[kernel] for kernel in checkpoints], runner.workers
    shards = 1 if len(all_plans) >= _ENOUGH_KERNELS_PER_WORKER * workers else workers
    with progress(sum(plan.lanes for plan in all_plans)) as show:
        save_last = save_last or workers > 1
        return _sweep(runner, all_plans, checkpoints, show, shards, save_last=save_last)


def sweep_one(
    runner: Runner,
    plan: Plan,
    checkpoint: Checkpoint,
    show: Progress,
    shards: int,
    *,
    on_host: bool,
) -> KernelResult:
    """Sweep one part of a search, and save its finished tally."""
    checkpoints = {plan.kernel: checkpoint}
    found = _sweep(runner, [plan], checkpoints, show, shards, on_host=on_host, save_last=True)
    if isinstance(result := found[plan.kernel], SystemFailure):
        raise result
    return result


def _sweep(
    runner: Runner,
    all_plans: Sequence[Plan],
    checkpoints: Mapping[Kernel, Checkpoint],
    show: Progress,
    shards: int,
    *,
    on_host: bool = False,
    save_last: bool,
) -> Results:
    def sweep_shards(plans: Sequence[Plan], *, on_host: bool, save_last: bool) -> Results:
        steps = []
        for plan in plans:
            for shard in plan.shards(shards):
                call = partial(
                    KernelSweeper.sweep,
                    shard=shard,
                    checkpoint=checkpoints[plan.kernel].of_shard(shard),
                    on_host=on_host,
                    save_at_end=save_last or plan is not plans[-1],
                )
                lanes = plan.lanes_in(plan.blocks_of(shard))
                steps.append(Step(plan, plan.kernel.name, lanes, call))
        parts = list(zip(steps, runner.run(steps, show), strict=True))
        return {p.kernel: _merge(p, [part for s, part in parts if s.plan is p]) for p in plans}

    results = sweep_shards(all_plans, on_host=on_host, save_last=save_last)
    merged = [
        result
        for result in results.values()
        if isinstance(result, KernelResult) and len(result.plan.shards(shards)) > 1
    ]
    untrusted = [result.plan for result in merged if result.judged_on == _BOTH]
    steps = [
        Step(r.plan, r.plan.kernel.name, 0, partial(KernelSweeper.certify, tally=r.tally))
        for r in merged
        if r.judged_on == "device"
    ]
    for step, certified in zip(steps, runner.run(steps, show), strict=True):
        if certified is None:
            untrusted.append(step.plan)
        else:
            results[step.plan.kernel] = certified
    for plan in untrusted:  # Nothing that a device counted for these kernels can be kept.
        show(plan.kernel.name, -plan.lanes)
    return results | sweep_shards(untrusted, on_host=True, save_last=True)


def _merge(plan: Plan, parts: list[KernelResult | SystemFailure]) -> KernelResult | SystemFailure:
    if not parts:  # A small search is all sample, and has no blocks.
        return KernelResult(plan, SweepTally.empty(plan), "host")
    tallies, places = [], set()
    for part in parts:
        if isinstance(part, SystemFailure):
            return part
        tallies.append(part.tally)
        places.add(part.judged_on)
    judged_on = _BOTH if len(places) > 1 else places.pop()
    return KernelResult(plan, SweepTally.merged(tallies), judged_on)
