"""Tasks on this machine's cores.

Threads are enough, since Arrow, polars, DuckDB and NumPy let go of the interpreter, and unlike
processes they cost no start-up.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, islice

from .tasks import Result, Size, Task, in_order

# Each is half a GiB. So memory stays under 2 GiB, however many cores there are.
_SLOTS = 4


class Local:
    """Huge tasks take turns in the calling thread, where a signal stops them at once."""

    is_remote = False

    def results(self, tasks: Iterable[Task[Result]]) -> Generator[Result, None, None]:
        rest = iter(tasks)
        first = list(islice(rest, 2))
        threads = min(cores(), _SLOTS)
        if len(first) < 2 or threads < 2:
            yield from (task.call() for task in chain(first, rest))
            return
        pool, memory = ThreadPoolExecutor(threads), _Memory()

        def start(task: Task[Result]) -> Callable[[], Result]:
            run = partial(memory.run, task)
            return run if task.size is Size.HUGE else pool.submit(run).result

        try:
            yield from in_order(chain(first, rest), start, _wait, deque(), 2 * threads)
        finally:
            pool.shutdown(cancel_futures=True)


LOCAL = Local()


class _Memory:
    def __init__(self) -> None:
        self._free, self._changed = _SLOTS, threading.Condition()

    def run(self, task: Task[Result]) -> Result:
        """Once there is room for it."""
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
    """Those that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _wait(result: Callable[[], Result]) -> Result:
    return result()
