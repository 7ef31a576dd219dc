"""Running many trials: workers build and check side by side, and take turns to time."""

import functools
import os
import time
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from queue import SimpleQueue

from ..candidates.worker import Worker
from .gates import try_out
from .terms import Entrant, Terms, course_for
from .trial import Trial
from .turns import Turns

_MOST_WORKERS = 8
#: A worker takes about as long to start as so many trials take to run.
_TRIALS_A_WORKER = 4


def usual_workers(entrants: Sequence[Entrant]) -> int:
    """Callables get one, since each worker would load their framework again."""
    kernels = sum(candidate.bundle.arrays is None for candidate, _ in entrants)
    return max(1, min(os.cpu_count() or 1, _MOST_WORKERS, kernels // _TRIALS_A_WORKER))


def run_trials(
    entrants: Sequence[Entrant], terms: Terms, workers: int, budget_s: float | None
) -> Generator[Trial, None, None]:
    """Each as it ends. Once the budget is spent no more begin, though the first always does."""
    waiting, turns = deque(entrants), Turns()
    ended = SimpleQueue[Trial | Future[None]]()
    deadline = None if budget_s is None else time.monotonic() + budget_s
    team = [Worker(terms.key, terms.device, terms.timeout_s) for _ in entrants[:workers]]

    def work(worker: Worker) -> None:
        with closing(worker):
            while entrant := _next(waiting):
                ended.put(attempt(*entrant, worker=worker))
                if deadline is not None and time.monotonic() >= deadline:
                    waiting.clear()

    with ThreadPoolExecutor(len(team) + 1) as pool:
        course = pool.submit(course_for, terms, entrants)
        attempt = functools.partial(try_out, terms=terms, course=course.result, turns=turns)
        try:
            for worker in team:
                pool.submit(work, worker).add_done_callback(ended.put)
            for _ in team:
                while isinstance(news := ended.get(), Trial):
                    yield news
                news.result()
        finally:  # What an interrupt cuts short is never yielded, so no candidate is blamed for it.
            waiting.clear()
            for worker in team:
                worker.interrupt()


def _next(waiting: deque[Entrant]) -> Entrant | None:
    with suppress(IndexError):
        return waiting.popleft()
    return None
