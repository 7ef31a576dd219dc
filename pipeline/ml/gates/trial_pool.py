"""Running many trials. Workers build and check side by side, but only one at a time is timed."""

import os
import time
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from queue import Empty, SimpleQueue

from msgspec.structs import replace

from ..candidates import reads
from ..candidates.candidate import CandidateConfig
from ..candidates.worker import Worker
from .settings import TrialSettings, prepare_cases
from .six_gates import DeviceLock, TrialRun
from .trial import FAIL, NUMERICAL, Trial

_MOST_WORKERS = 8
#: A worker takes about as long to start as this many trials take to run.
_TRIALS_PER_WORKER = 4
_PAUSE_S = 0.1


def _default_workers(configs: Sequence[CandidateConfig]) -> int:
    """Callables do not add workers, since each worker would load their framework again."""
    kernels = sum(candidate.bundle.arrays is None for candidate, _ in configs)
    return max(1, min(os.cpu_count() or 1, _MOST_WORKERS, kernels // _TRIALS_PER_WORKER))


def run_trials(
    configs: Sequence[CandidateConfig],
    settings: TrialSettings,
    workers: int | None,
    budget_s: float | None,
) -> Generator[Trial | None, None, None]:
    """Yield each trial as it ends, and None at each pause, so the caller can store what it has.

    No trial begins after the budget is spent, but the first always runs.
    """
    waiting, lock = deque(configs), DeviceLock()
    ended = SimpleQueue[Trial | Future[None]]()
    deadline = None if budget_s is None else time.monotonic() + budget_s
    workers = workers or _default_workers(configs)
    started = [Worker(settings.key, settings.device, settings.timeout_s) for _ in configs[:workers]]

    def work(worker: Worker) -> None:
        with closing(worker):
            while each := _next(waiting):
                trial = TrialRun(*each, settings, case_set.result, worker).run(lock)
                ended.put(_with_reads(trial, worker) if each.candidate.bundle.arrays else trial)
                if deadline is not None and time.monotonic() >= deadline:
                    waiting.clear()

    with ThreadPoolExecutor(len(started) + 1) as pool:
        case_set = pool.submit(prepare_cases, settings, configs)
        try:
            for worker in started:
                pool.submit(work, worker).add_done_callback(ended.put)
            for _ in started:
                while not isinstance(event := _next_event(ended), Future):
                    yield event
                event.result()
        finally:  # An interrupted trial is never yielded, so its candidate is not rejected.
            waiting.clear()
            for worker in started:
                worker.interrupt()


def _with_reads(trial: Trial, worker: Worker) -> Trial:
    """Add all that the process has read, since a module may remember an earlier config's reads."""
    read = reads.from_journal(worker.scratch, trial.candidate_id)
    trial = replace(trial, reads=read.text)
    # Only the last gate sets `clock`. A trial that got so far has no exception's message in it.
    if trial.clock or trial.reason is None:
        return trial
    gates = [
        replace(gate, detail=read.without_values(gate.detail)) if gate.result == FAIL else gate
        for gate in trial.gates
    ]
    reason = trial.reason if trial.problem == NUMERICAL else read.without_values(trial.reason)
    return replace(trial, gates=gates, reason=reason)


def _next_event(ended: SimpleQueue[Trial | Future[None]]) -> Trial | Future[None] | None:
    with suppress(Empty):
        return ended.get(timeout=_PAUSE_S)
    return None


def _next(waiting: deque[CandidateConfig]) -> CandidateConfig | None:
    with suppress(IndexError):
        return waiting.popleft()
    return None
