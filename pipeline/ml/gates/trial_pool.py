"""Running many trials: workers build and check side by side, and take turns to time."""

import functools
import os
import time
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from queue import Empty, SimpleQueue

from ..candidates import reads
from ..candidates.worker import Worker
from .device_lock import Turns
from .settings import Entrant, Terms, course_for
from .six_gates import try_out
from .trial import FAIL, NUMERICAL, Trial

_MOST_WORKERS = 8
#: A worker takes about as long to start as so many trials take to run.
_TRIALS_A_WORKER = 4
_PAUSE_S = 0.1


def usual_workers(entrants: Sequence[Entrant]) -> int:
    """Callables get one, since each worker would load their framework again."""
    kernels = sum(candidate.bundle.arrays is None for candidate, _ in entrants)
    return max(1, min(os.cpu_count() or 1, _MOST_WORKERS, kernels // _TRIALS_A_WORKER))


def run_trials(
    entrants: Sequence[Entrant], terms: Terms, workers: int, budget_s: float | None
) -> Generator[Trial | None, None, None]:
    """Each as it ends, and None at each pause, so that the caller can store what it has.

    Once the budget is spent no more begin, though the first always does.
    """
    waiting, turns = deque(entrants), Turns()
    ended = SimpleQueue[Trial | Future[None]]()
    deadline = None if budget_s is None else time.monotonic() + budget_s
    team = [Worker(terms.key, terms.device, terms.timeout_s) for _ in entrants[:workers]]

    def work(worker: Worker) -> None:
        with closing(worker):
            while entrant := _next(waiting):
                trial = attempt(*entrant, worker=worker)
                ended.put(_with_reads(trial, worker) if entrant[0].bundle.arrays else trial)
                if deadline is not None and time.monotonic() >= deadline:
                    waiting.clear()

    with ThreadPoolExecutor(len(team) + 1) as pool:
        course = pool.submit(course_for, terms, entrants)
        attempt = functools.partial(try_out, terms=terms, course=course.result, turns=turns)
        try:
            for worker in team:
                pool.submit(work, worker).add_done_callback(ended.put)
            for _ in team:
                while not isinstance(news := _news(ended), Future):
                    yield news
                news.result()
        finally:  # What an interrupt cuts short is never yielded, so no candidate is blamed for it.
            waiting.clear()
            for worker in team:
                worker.interrupt()


def _with_reads(trial: Trial, worker: Worker) -> Trial:
    """A module may remember what an earlier config read, so all that its process read counts."""
    read = reads.from_journal(worker.scratch, trial.candidate_id)
    trial = replace(trial, reads=read.text)
    if trial.clock or trial.reason is None:  # It got to the last gate, so it raised nothing.
        return trial
    gates = [
        replace(gate, detail=read.without_values(gate.detail)) if gate.result == FAIL else gate
        for gate in trial.gates
    ]
    reason = trial.reason if trial.problem == NUMERICAL else read.without_values(trial.reason)
    return replace(trial, gates=gates, reason=reason)


def _news(ended: SimpleQueue[Trial | Future[None]]) -> Trial | Future[None] | None:
    with suppress(Empty):
        return ended.get(timeout=_PAUSE_S)
    return None


def _next(waiting: deque[Entrant]) -> Entrant | None:
    with suppress(IndexError):
        return waiting.popleft()
    return None
