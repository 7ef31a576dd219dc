"""A device with some kernels compiled, and the steps of a sweep that need one."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, Protocol, TypeVar

from ..backends.sweep_protocol import Judge, Sweeper
from ..catalogue import Kernel
from ..exceptions import SystemFailure
from . import kernel_sweep
from .audit import Exam
from .checkpoint import Checkpoint
from .kernel_sweep import Advance, Outcome
from .plan import Plan, Share
from .tally import Tally
from .verdicts import Case, Findings

log = logging.getLogger(__name__)

Result = TypeVar("Result")
#: Called with what is being worked on, and the number of lanes just finished.
Progress = Callable[[str, int], None]


@dataclass(frozen=True)
class Step(Generic[Result]):
    """It depends on no other, and gives the same on any rig with the same device and driver."""

    kernel: Kernel
    label: str
    lanes: int
    call: Callable[["Rig", Advance], Result]


class Crew(Protocol):
    """One rig, or several like ones."""

    @property
    def size(self) -> int: ...

    def do(self, steps: Sequence[Step[Result]], progress: Progress) -> list[Result | SystemFailure]:
        """What came of each. One that fails does not stop the others."""


class Rig:
    size = 1

    def __init__(self, sweepers: Mapping[Kernel, Sweeper]) -> None:
        self._sweepers = dict(sweepers)
        self._judges: dict[Kernel, Judge | None] = {}
        #: May be filled in beforehand.
        self.exams: dict[Kernel, Exam] = {}

    def do(self, steps: Sequence[Step[Result]], progress: Progress) -> list[Result | SystemFailure]:
        done: list[Result | SystemFailure] = []
        for step in steps:
            try:
                if step.kernel not in self._sweepers:
                    raise SystemFailure("it compiled on one worker, but not on another")
                done.append(step.call(self, partial(progress, step.label)))
            except SystemFailure as failure:
                done.append(failure)
        return done

    def judge(self, kernel: Kernel) -> Judge | None:
        if kernel not in self._judges:
            try:
                self._judges[kernel] = self._sweepers[kernel].judge()
            except SystemFailure as reason:
                kernel_sweep.warn_of_host(kernel, reason)
                self._judges[kernel] = None
        return self._judges[kernel]

    def sweep(
        self, advance: Advance, *, plan: Plan, share: Share, checkpoint: Checkpoint,
        on_host: bool, saves_end: bool,
    ) -> tuple[Tally, str]:  # fmt: skip
        """The share's tally, and where it was judged."""
        sweeper, judge = self._sweepers[plan.kernel], None if on_host else self.judge(plan.kernel)
        exam = self._exam(plan)
        outcome = kernel_sweep.sweep_kernel(sweeper, judge, plan, exam, checkpoint, advance, share)
        if saves_end:
            checkpoint.save(outcome.tally)
        return outcome.tally, outcome.judged_on

    def conclude(self, advance: Advance, *, outcome: Outcome) -> Tally | None:
        """The tally of several shares, with its worst lanes certified. None if they are not."""
        plan, judge = outcome.plan, self.judge(outcome.plan.kernel)
        is_sound = judge and kernel_sweep.conclude(judge, plan, self._exam(plan), outcome.tally)
        advance(0)
        return outcome.tally if is_sound else None

    def examine(self, advance: Advance, *, case: Case, share: Share) -> Findings:
        return case.examine(self._sweepers[case.outcome.plan.kernel], share, advance)

    def _exam(self, plan: Plan) -> Exam:
        return self.exams.get(plan.kernel) or Exam.of(plan)
