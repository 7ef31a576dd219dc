"""A sweep as steps for a crew, and their results put together as if one device had taken them all.

One rig sweeps each kernel whole. Several each take a share of its blocks; the worst lanes are then
certified from the merged tally, just as one rig would from its own.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ..analysis import check
from ..analysis.check import Verdict, binades
from ..catalogue import Kernel
from ..exceptions import SystemFailure
from .checkpoint import Checkpoint
from .device_sweeper import Crew, Progress, Result, Rig, Step
from .kernel_sweep import Outcome
from .plan import Plan
from .tally import Tally
from .verdicts import Case, Findings

# With so many kernels for each rig, whole ones balance well, and each is compiled only once.
_WHOLE_KERNELS = 4
#: Where a kernel was judged, if some rigs were trusted and others not.
_BOTH = "both"


@dataclass(frozen=True)
class Sweeping:
    crew: Crew
    checkpoints: Mapping[Kernel, Checkpoint]
    #: Told of each kernel that fails, which is then left out.
    fail: Callable[[Kernel, SystemFailure], None]

    def outcomes(
        self, plans: Sequence[Plan], progress: Progress, *, saves_last: bool
    ) -> list[Outcome]:
        size = self.crew.size
        rigs = 1 if len(plans) >= _WHOLE_KERNELS * size else size
        sweep = partial(self._sweep, rigs=rigs, progress=progress)
        outcomes = sweep(plans, on_host=False, saves_last=saves_last or size > 1)
        merged = [o for o in outcomes.values() if len(o.plan.shares(rigs)) > 1]
        doubted = [o.plan for o in merged if o.judged_on == _BOTH]
        screened = {o.plan.kernel: o for o in merged if o.judged_on == "device"}
        steps = [Step(k, k.name, 0, partial(Rig.conclude, outcome=o)) for k, o in screened.items()]
        outcomes = {k: o for k, o in outcomes.items() if k not in screened and o.judged_on != _BOTH}
        for kernel, (tally,) in self._do(steps, progress).items():
            if tally is None:
                doubted.append(screened[kernel].plan)
            else:
                outcomes[kernel] = replace(screened[kernel], tally=tally)
        for plan in doubted:  # Nothing that a device counted can be kept.
            progress(plan.kernel.name, -plan.lanes)
        outcomes |= sweep(doubted, on_host=True, saves_last=True)
        return [outcomes[plan.kernel] for plan in plans if plan.kernel in outcomes]

    def verdicts(self, cases: Sequence[Case], progress: Progress) -> list[Verdict]:
        """A device that fails now fails the sweep, since no kernel may go without its verdict."""
        size = self.crew.size
        steps = [
            Step(
                case.outcome.plan.kernel, f"judging {case.outcome.plan.kernel.name}", lanes,
                partial(Rig.examine, case=case, share=share),
            )
            for case in cases
            for share in case.outcome.plan.shares(size)
            if (lanes := case.outcome.plan.lanes_in(case.wanted(share)))
        ]  # fmt: skip
        found = replace(self, fail=_give_up)._do(steps, progress)
        return [
            case.decide([*found.get(case.outcome.plan.kernel, []), *_of_sample(case)])
            for case in cases
        ]

    def _sweep(
        self, plans: Sequence[Plan], rigs: int, progress: Progress, on_host: bool, saves_last: bool
    ) -> dict[Kernel, Outcome]:
        steps = [
            Step(
                plan.kernel, plan.kernel.name, plan.lanes_in(plan.blocks_of(share)),
                partial(
                    Rig.sweep, plan=plan, share=share, on_host=on_host,
                    checkpoint=self.checkpoints[plan.kernel].of_share(share),
                    saves_end=saves_last or plan is not plans[-1],
                ),
            )
            for plan in plans
            for share in plan.shares(rigs)
        ]  # fmt: skip
        parts = self._do(steps, progress)
        # A small search is all sample, and has no blocks.
        parts |= {p.kernel: [(Tally.empty(p), "host")] for p in plans if not p.lanes}
        return {p.kernel: _merged(p, parts[p.kernel]) for p in plans if p.kernel in parts}

    def _do(self, steps: Sequence[Step[Result]], progress: Progress) -> dict[Kernel, list[Result]]:
        """The results of each kernel that has had no failure."""
        done: dict[Kernel, list[Result]] = {}
        failures: dict[Kernel, SystemFailure] = {}
        for step, result in zip(steps, self.crew.do(steps, progress), strict=True):
            if isinstance(result, SystemFailure):
                failures.setdefault(step.kernel, result)
            else:
                done.setdefault(step.kernel, []).append(result)
        for kernel, failure in failures.items():
            done.pop(kernel, None)
            self.fail(kernel, failure)
        return done


def _merged(plan: Plan, parts: list[tuple[Tally, str]]) -> Outcome:
    tallies, places = zip(*parts, strict=True)
    return Outcome(plan, Tally.merged(tallies), places[0] if len(set(places)) == 1 else _BOTH)


def _of_sample(case: Case) -> list[Findings]:
    """A search's sample is on the host already, so its unproven lanes need not be run again."""
    sample = case.outcome.sample
    if sample is None:
        return []
    tally = check.Tally(sample.kernel.name)
    tally.add(check.judge(case.profile, sample[binades.lie_in(sample, case.unproven)]))
    return [Findings(tally, is_steady=True)]


def _give_up(kernel: Kernel, failure: SystemFailure) -> None:
    raise failure
