"""Where the steps of a sweep run: on a device of this machine, or on a cluster's workers."""

import socket
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from .. import backends
from ..backends import DeviceChoice, Session, Variant
from ..backends.build import Build
from ..backends.cluster_devices import WorkerGroup, one_worker_group
from ..backends.contract import Outcomes, Program, ProgramRecord, Sweeper, map_compiled
from ..backends.sweep_protocol import has_table
from ..backends.sweep_streamed import StreamedSweeper
from ..catalogue import Kernel
from ..catalogue.inputs import has_few_inputs
from ..exceptions import BuildError, SystemFailure
from ..floats import Bits
from ..parallel.progress import Progress, progress
from . import certified, results, verdicts
from .audit import AuditSample
from .kernel_sweep import Advance, KernelSweeper
from .plan import Plan
from .request import Request
from .tables import Table, tables_for

Result = TypeVar("Result")
_Compile = Callable[[Iterable[Kernel], Session], Outcomes[Sweeper]]


@dataclass(frozen=True)
class Step(Generic[Result]):
    """An independent piece of a sweep. Any worker with the same device gives the same result."""

    plan: Plan
    #: What the progress bar shows for it.
    label: str
    lanes: int
    call: Callable[[KernelSweeper, Advance], Result]


class LocalRunner:
    workers = 1

    def __init__(self, request: Request, session: Session) -> None:
        self.request, self.device, self._session = request, session.device, session
        self.hosts = self.checkpoint_owner = socket.gethostname()
        self._sweepers: dict[Kernel, KernelSweeper] = {}

    def compile(self) -> Build[Sweeper]:
        request = self.request
        plans = {k: plan for k, plan in request.plans.items() if not has_few_inputs(k)}
        first = next(iter(request.plans.values()))
        with ThreadPoolExecutor(1) as host:  # The host does its part while the driver compiles.
            host.submit(results.warm_up, first)
            tables = host.submit(_tables, plans.values(), self._session)

            def audit_sample(plan: Plan) -> AuditSample:
                return AuditSample.of(plan, tables.result().get(plan.kernel))

            limits = {kernel: host.submit(verdicts.limits_for, plans[kernel]) for kernel in plans}
            audit_samples = {kernel: host.submit(audit_sample, plans[kernel]) for kernel in plans}
            outcomes = _compiler(request)(request.plans, self._session)
            build = Build[Sweeper](self.device, request.variant).add([*request.plans], outcomes)
            for kernel in filter(plans.__contains__, build.programs):
                sweeper = build.programs[kernel]
                self._sweepers[kernel] = KernelSweeper(
                    sweeper, plans[kernel], tables.result().get(kernel), limits[kernel].result()
                )
                self._sweepers[kernel].judge()
                self._sweepers[kernel].audit_sample = audit_samples[kernel].result()
        certified.warm_up(first.kernel)
        return build

    def call(self, function: Callable[[Session], Result]) -> Result:
        return function(self._session)

    def run(self, steps: Sequence[Step[Result]], show: Progress) -> list[Result | SystemFailure]:
        return _run_steps(steps, self._sweepers, show)


class ClusterRunner:
    """Every task opens the device and compiles again, so each worker gets only one per round.

    Checkpoints make it cheap to lose such a large task.
    """

    def __init__(self, request: Request, group: WorkerGroup) -> None:
        self.request, self.device, self._group = request, group.device, group
        #: Any worker of the group may resume another's checkpoint, so this names no host.
        self.checkpoint_owner = f"a cluster's {group.device.processor or 'device'}"

    @property
    def workers(self) -> int:
        return len(self._group.workers.usable_workers())

    @property
    def hosts(self) -> str:
        return ",".join(sorted(self._group.hosts))

    def compile(self) -> Build[ProgramRecord]:
        kernels, compile = list(self.request.plans), _compiler(self.request)
        calls = [partial(_compile_on_worker, compile, some) for some in self._divide(kernels)]
        outcomes = {k: outcome for reply in self._group.run(calls) for k, outcome in reply.items()}
        return Build[ProgramRecord](self.device, self.request.variant).add(kernels, outcomes)

    def call(self, function: Callable[[Session], Result]) -> Result:
        return self._group.run([function])[0]

    def run(self, steps: Sequence[Step[Result]], show: Progress) -> list[Result | SystemFailure]:
        if not steps:
            return []
        compile = _compiler(self.request)
        calls = [partial(_run_on_worker, compile, some) for some in self._divide(steps)]
        replies = self._group.run(calls)
        for step in steps:
            show(step.label, step.lanes)
        return [replies[n % len(calls)][n // len(calls)] for n in range(len(steps))]

    def _divide(self, items: Sequence[Result]) -> list[Sequence[Result]]:
        """Give each worker some of the items, round-robin."""
        count = min(self.workers, len(items))
        return [items[first::count] for first in range(count)]


Runner = LocalRunner | ClusterRunner


@contextmanager
def open_runner(
    request: Request, device: DeviceChoice, cluster: str | WorkerGroup | None, shared: Path
) -> Iterator[Runner]:
    if cluster is None:
        yield LocalRunner(
            request, backends.connect(device, request.variant, request.kernels[0].dtype)
        )
    else:
        with one_worker_group(cluster, device, shared) as group:
            yield ClusterRunner(request, group)


def _compiler(request: Request) -> _Compile:
    has_verdicts = any(plan.profile for plan in request.plans.values())
    return partial(_compile, request.variant, request.blocks_per_vector, has_verdicts)


# The rest runs wherever the device is.


def _compile(
    variant: Variant,
    blocks_per_vector: int,
    has_verdicts: bool,
    kernels: Iterable[Kernel],
    session: Session,
) -> Outcomes[Sweeper]:
    supported = [kernel for kernel in kernels if session.supports(kernel, variant)]
    few, many = ([k for k in supported if has_few_inputs(k) == each] for each in (True, False))
    outcomes = (
        session.compile_sweeps(many, variant, blocks_per_vector, has_verdicts) if many else {}
    )

    def without_blocks(kernel: Kernel, program: Program) -> Sweeper:
        return StreamedSweeper(program, kernel.arity, variant.width, "it has no blocks")

    return outcomes | map_compiled(without_blocks, session.compile(few, variant) if few else {})


def _tables(plans: Iterable[Plan], session: Session) -> dict[Kernel, Table]:
    unary = [plan for plan in plans if has_table(plan.kernel) and session.needs_tables]
    return tables_for({plan.kernel: np.unique(plan.binades) for plan in unary})


def _compile_on_worker(
    compile: _Compile, kernels: Sequence[Kernel], session: Session
) -> Outcomes[ProgramRecord]:
    return map_compiled(ProgramRecord.of, compile(kernels, session))


def _run_on_worker(
    compile: _Compile, steps: Sequence[Step[Result]], session: Session
) -> list[Result | SystemFailure]:
    plans = {step.plan.kernel: step.plan for step in steps}
    tables = _tables(plans.values(), session)
    sweepers = {
        kernel: KernelSweeper(
            outcome, plans[kernel], tables.get(kernel), verdicts.limits_for(plans[kernel])
        )
        for kernel, outcome in compile(plans, session).items()
        if not isinstance(outcome, BuildError)
    }
    with progress(sum(step.lanes for step in steps)) as show:
        return _run_steps(steps, sweepers, show)


def _run_steps(
    steps: Sequence[Step[Result]], sweepers: dict[Kernel, KernelSweeper], show: Progress
) -> list[Result | SystemFailure]:
    """A step that fails does not stop the others."""
    done: list[Result | SystemFailure] = []
    for step in steps:
        try:
            if step.plan.kernel not in sweepers:
                raise SystemFailure("the kernel compiled on one worker, but not on another")
            sweeper = sweepers[step.plan.kernel].for_plan(step.plan)
            done.append(step.call(sweeper, partial(show, step.label)))
        except SystemFailure as failure:
            done.append(failure)
    return done


def run_samples(
    samples: dict[Kernel, Bits], variant: Variant, session: Session
) -> dict[Kernel, Bits | SystemFailure]:
    outputs: dict[Kernel, Bits | SystemFailure] = {}
    for kernel, program in session.compile(list(samples), variant).items():
        try:
            if isinstance(program, BuildError):
                raise program
            outputs[kernel] = program.run(samples[kernel])
        except SystemFailure as failure:
            outputs[kernel] = failure
    return outputs
