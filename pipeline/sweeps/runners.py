"""Compiling a sweep's kernels, and getting a crew for them: a device here, or a cluster's team."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from .. import backends
from ..backends import Device, Session, Variant
from ..backends.build import Build, Unsuited, build
from ..backends.cluster_devices import Team
from ..backends.sweep_protocol import Sweeper
from ..catalogue import Kernel
from ..exceptions import BuildError, InputError, SystemFailure
from ..parallel.progress import progress
from . import Exam, Plan, results
from .device_sweeper import Progress, Result, Rig, Step

Item = TypeVar("Item")


@dataclass(frozen=True)
class Listing:
    """What a run records of a program that is on another machine."""

    source: str
    launch_size: int | None


@dataclass(frozen=True)
class _Compiled:
    """What the workers made of the kernels that their device supports."""

    device: Device
    outcomes: dict[Kernel, Listing | BuildError]

    def supports(self, kernel: Kernel, variant: Variant) -> bool:
        return kernel in self.outcomes


@dataclass(frozen=True)
class TeamCrew:
    """Each task opens the device anew, so the steps are dealt into one for each worker.

    Checkpoints keep a task of that size cheap to lose.
    """

    team: Team
    variant: Variant
    #: How many blocks a vector draws on.
    mixing: int

    @property
    def size(self) -> int:
        return self.team.size

    def do(self, steps: Sequence[Step[Result]], progress: Progress) -> list[Result | SystemFailure]:
        if not steps:
            return []
        hands = _dealt(steps, self.size)
        calls = [partial(_take_steps, hand, self.variant, self.mixing) for hand in hands]
        played = self.team.do(calls)
        for step in steps:
            progress(step.label, step.lanes)
        return [played[n % len(hands)][n // len(hands)] for n in range(len(steps))]


def local_crew(
    session: Session, plans: list[Plan], variant: Variant, mixing: int
) -> tuple[Build[Sweeper], Rig]:
    with ThreadPoolExecutor(1) as host:
        preparing = host.submit(_prepare, plans)
        kernels = [plan.kernel for plan in plans]
        built = build(session, kernels, variant, partial(session.compile_sweeps, team=mixing))
        rig = Rig(built.programs)
        for kernel in built.programs:
            rig.judge(kernel)
    rig.exams = preparing.result()
    return built, rig


def team_crew(
    team: Team, plans: list[Plan], variant: Variant, mixing: int
) -> tuple[Build[Listing], TeamCrew]:
    kernels = [plan.kernel for plan in plans]
    calls = [partial(_listings, hand, variant, mixing) for hand in _dealt(kernels, team.size)]
    found = {kernel: outcome for hand in team.do(calls) for kernel, outcome in hand.items()}
    built = build(
        _Compiled(team.device, found), kernels, variant, lambda kept, _: {k: found[k] for k in kept}
    )
    return built, TeamCrew(team, variant, mixing)


def _prepare(plans: list[Plan]) -> dict[Kernel, Exam]:
    """The host's share of start-up, which it does while the driver compiles."""
    results.rehearse(plans[0])
    return {plan.kernel: Exam.of(plan) for plan in plans}


def _dealt(items: Sequence[Item], hands: int) -> list[Sequence[Item]]:
    return [items[first::hands] for first in range(min(hands, len(items)))]


# The rest runs on workers.


def _compiled(
    kernels: Sequence[Kernel], variant: Variant, mixing: int, device: str
) -> dict[Kernel, Sweeper | BuildError]:
    session = backends.connect(device)
    try:
        supported = [kernel for kernel in kernels if session.supports(kernel, variant)]
        return session.compile_sweeps(supported, variant, mixing) if supported else {}
    except InputError as refusal:
        raise Unsuited(str(refusal)) from None


def _listings(
    kernels: Sequence[Kernel], variant: Variant, mixing: int, device: str
) -> dict[Kernel, Listing | BuildError]:
    return {
        kernel: made if isinstance(made, BuildError) else Listing(made.source, made.launch_size)
        for kernel, made in _compiled(kernels, variant, mixing, device).items()
    }


def _take_steps(
    steps: Sequence[Step[Result]], variant: Variant, mixing: int, device: str
) -> list[Result | SystemFailure]:
    kernels = list(dict.fromkeys(step.kernel for step in steps))
    compiled = _compiled(kernels, variant, mixing, device)
    rig = Rig({k: made for k, made in compiled.items() if not isinstance(made, BuildError)})
    with progress(sum(step.lanes for step in steps)) as advance:
        return rig.do(steps, advance)
