"""Running tasks on this machine's cores.

Threads are enough, because Arrow, polars, DuckDB and NumPy release the GIL. Unlike processes, they
take no time to start.
"""

import operator
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, islice

from .tasks import Result, Size, Task, in_order

# A slot is half a GiB, so memory stays under 2 GiB however many cores there are.
_SLOTS = 4


class Local:
    """Huge tasks run one at a time in the calling thread, where a signal stops them at once."""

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
