"""Tasks, the interface of whatever runs them, and running them on this machine's cores."""

import operator
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from itertools import chain, islice
from typing import Generic, Protocol, TypeVar

Result = TypeVar("Result")
Started = TypeVar("Started")

# A slot is half a GiB, so memory stays under 2 GiB however many cores there are.
_SLOTS = 4


class Size(Enum):
    """How much memory and time a task may need."""

    #: Under half a GiB of memory, and a moment.
    SMALL = auto()
    #: Under a GiB, and a few seconds.
    LARGE = auto()
    #: Under a GiB, and any time. It keeps several cores busy by itself.
    HUGE = auto()

    @classmethod
    def of(cls, amount: int, most_small: int, most_large: int) -> "Size":
        if amount <= most_small:
            return cls.SMALL
        return cls.LARGE if amount <= most_large else cls.HUGE


@dataclass(frozen=True)
class Task(Generic[Result]):
    """A task may be cut short or run twice, so only its caller may publish facts."""

    #: For a cluster, the function and its result must be picklable.
    call: Callable[[], Result]
    size: Size = Size.SMALL


class Workers(Protocol):
    @property
    def is_remote(self) -> bool:
        """Whether tasks run in other processes, with another working folder and perhaps disk."""

    def results(self, tasks: Iterable[Task[Result]]) -> Generator[Result, None, None]:
        """Yield the results in the order of the tasks. Closing the generator cancels the rest."""


def in_order(
    tasks: Iterable[Task[Result]],
    start: Callable[[Task[Result]], Started],
    finish: Callable[[Started], Result],
    started: deque[Started],
    most_started: int,
) -> Generator[Result, None, None]:
    """Yield results in order. Limiting the started tasks keeps results from filling the memory."""

    def finish_oldest() -> Result:
        result = finish(started[0])
        started.popleft()
        return result

    for task in tasks:
        started.append(start(task))
        if len(started) >= most_started:
            yield finish_oldest()
    while started:
        yield finish_oldest()


class Local:
    """Runs tasks in threads, which start at once. Arrow, polars, DuckDB and NumPy release the GIL.

    Huge tasks run one at a time in the calling thread, where a signal stops them at once.
    """

    is_remote = False

    def results(self, tasks: Iterable[Task[Result]]) -> Generator[Result, None, None]:
        rest = iter(tasks)
        first = list(islice(rest, 2))
        threads = min(cores(), _SLOTS)
        if len(first) < 2 or threads < 2:
            yield from (task.call() for task in chain(first, rest))
            return
        pool, memory = ThreadPoolExecutor(threads), _MemoryBudget()

        def start(task: Task[Result]) -> Callable[[], Result]:
            run = partial(memory.run, task)
            return run if task.size is Size.HUGE else pool.submit(run).result

        try:
            yield from in_order(chain(first, rest), start, operator.call, deque(), 2 * threads)
        finally:
            pool.shutdown(cancel_futures=True)


LOCAL = Local()


class _MemoryBudget:
    def __init__(self) -> None:
        self._free, self._changed = _SLOTS, threading.Condition()

    def run(self, task: Task[Result]) -> Result:
        """Wait until enough slots are free, then run the task."""
        slots = 1 if task.size is Size.SMALL else 2
        with self._changed:
            self._changed.wait_for(lambda: self._free >= slots)
            self._free -= slots
        try:
            return task.call()
        finally:
            with self._changed:
                self._free += slots
                self._changed.notify_all()


def cores() -> int:
    """The number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
