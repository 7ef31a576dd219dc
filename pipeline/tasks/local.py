"""Tasks on this machine's cores.

Threads are enough, since Arrow, polars, DuckDB and NumPy let go of the interpreter, and unlike
processes they cost no start-up.
"""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice

from .contract import Result, Task, in_order

# With the one heavy task beside them, their memory stays under 2 GiB.
_MOST_THREADS = 4


class Local:
    """Heavy tasks take turns in the calling thread, where a signal stops them at once."""

    is_remote = False

    def results(self, tasks: Iterable[Task[Result]]) -> Generator[Result, None, None]:
        rest = iter(tasks)
        first = list(islice(rest, 2))
        threads = min(cores(), _MOST_THREADS)
        if len(first) < 2 or threads < 2:
            yield from (task.call() for task in chain(first, rest))
            return
        pool = ThreadPoolExecutor(threads)

        def start(task: Task[Result]) -> Callable[[], Result]:
            return task.call if task.is_heavy else pool.submit(task.call).result

        try:
            yield from in_order(chain(first, rest), start, _wait, deque(), 2 * threads)
        finally:
            pool.shutdown(cancel_futures=True)


LOCAL = Local()


def cores() -> int:
    """Those that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _wait(result: Callable[[], Result]) -> Result:
    return result()
