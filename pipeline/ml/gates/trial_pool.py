"""Running many trials. Workers build and check side by side, but only one at a time is timed."""

import threading
import time
from collections import Counter, deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import NamedTuple

from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from ...parallel.tasks import cores
from ..candidates import device_choice, reads
from ..candidates.candidate import CandidateConfig
from ..candidates.worker import Worker
from ..ops.key import Key
from .case_set import CaseSet, KeptBytes
from .settings import TrialSettings
from .six_gates import DeviceLock, TrialRun
from .trial import FAIL, NUMERICAL, Trial

_MOST_WORKERS = 8
#: A worker takes about as long to start as this many trials take to run.
_TRIALS_PER_WORKER = 4
_PAUSE_S = 0.1


class Job(NamedTuple):
    """One build of a config, and the keys that it is judged for. They differ only in size."""

    config: CandidateConfig
    keys: list[TrialSettings]


def _default_workers(jobs: Sequence[Job]) -> int:
    """A callable's configs do not add workers, since each would load its framework again."""
    kernels = sum(len(job.keys) for job in jobs if job.config.candidate.bundle.arrays is None)
    ops = len({job.keys[0].key.op for job in jobs})
    wanted = max(kernels // _TRIALS_PER_WORKER, min(ops, cores() // 2))
    return max(1, min(cores(), _MOST_WORKERS, wanted))


class _CaseSets:
    """Each key's cases, from when its first trial begins until its last has ended."""

    def __init__(self, jobs: Sequence[Job], pool: ThreadPoolExecutor) -> None:
        self._jobs, self._pool, self._kept = jobs, pool, KeptBytes()
        self._remaining = Counter(settings.key for job in jobs for settings in job.keys)
        self._open: dict[Key, Future[CaseSet]] = {}
        self._lock = threading.Lock()
        self._device_check = pool.submit(device_choice.require_working, jobs[0].keys[0].device)

    def start(self, settings: TrialSettings) -> Future[CaseSet]:
        with self._lock:
            if settings.key not in self._open:
                self._open[settings.key] = self._pool.submit(self._made, settings)
            return self._open[settings.key]

    def _made(self, settings: TrialSettings) -> CaseSet:
        configs = [job.config for job in self._jobs if any(each is settings for each in job.keys)]
        made = CaseSet(settings, configs, self._kept)
        if failure := self._device_check.exception():
            made.close()
            raise failure
        return made

    def finish(self, key: Key) -> None:
        with self._lock:
            self._remaining[key] -= 1
            done = None if self._remaining[key] else self._open.pop(key)
        if done:
            done.result().close()

    def close(self) -> None:
        for future in list(self._open.values()):
            if not future.exception():
                future.result().close()


def run_trials(
    jobs: Sequence[Job], workers: int | None, budget_s: float | None
) -> Generator[Trial | None, None, None]:
    """Yield each trial as it ends, and None at each pause, so the caller can store what it has.

    No job begins after the budget is spent, but the first always runs.
    """
    waiting, lock, is_stopped = deque(jobs), DeviceLock(), threading.Event()
    ended = SimpleQueue[Trial | Future[None]]()
    deadline = None if budget_s is None else time.monotonic() + budget_s
    first = jobs[0].keys[0]
    started = [
        Worker(first.device, first.timeout_s) for _ in jobs[: workers or _default_workers(jobs)]
    ]

    def work(worker: Worker) -> None:
        with closing(worker):
            while job := _next(waiting):
                for settings in job.keys:
                    if is_stopped.is_set():
                        return
                    start_cases = partial(case_sets.start, settings)
                    trial = TrialRun(*job.config, settings, start_cases, worker).run(lock)
                    is_callable = job.config.candidate.bundle.arrays
                    ended.put(_with_reads(trial, worker) if is_callable else trial)
                    case_sets.finish(settings.key)
                if deadline is not None and time.monotonic() >= deadline:
                    waiting.clear()

    pool = ThreadPoolExecutor(2 * len(started) + 1)
    # References are computed side by side, and a BLAS that starts threads for each only slows them.
    with threadpool_limits(1, "blas"), closing(_CaseSets(jobs, pool)) as case_sets, pool:
        try:
            for worker in started:
                pool.submit(work, worker).add_done_callback(ended.put)
            for _ in started:
                while not isinstance(event := _next_event(ended), Future):
                    yield event
                event.result()
        finally:  # An interrupted trial is never yielded, so its candidate is not rejected.
            waiting.clear()
            is_stopped.set()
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


def _next(waiting: deque[Job]) -> Job | None:
    with suppress(IndexError):
        return waiting.popleft()
    return None
