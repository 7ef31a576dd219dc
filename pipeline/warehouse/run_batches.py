"""Runs taken together, so that the fixed cost of judging a kernel is paid once for all."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import Any, Self, TypeVar

from ..catalogue import Kernel
from ..corpus import parquet
from ..oracle import Sample
from . import references
from .run import Run

Item = TypeVar("Item")

MOST_RUNS = 64
# These take about 100 MiB. A larger run is a batch by itself, and is read again for each table.
MOST_LANES = 1 << 22
# The largest table has a row for each sign and binade of a kernel.
_MOST_ROWS, _ROWS_OF_A_KERNEL = 1 << 19, 512


class RunBatch:
    """Runs whose lanes are judged together. A lane's `run_numbers` entry is its place in `runs`."""

    def __init__(self, runs: Sequence[Run]) -> None:
        if len(runs) > MOST_RUNS:
            raise ValueError(f"expected at most {MOST_RUNS} runs in a batch; found {len(runs)}")
        self.runs = runs
        #: Gives the lanes that have references. Each sample has at most one block of one kernel.
        self.samples = self.repeatable(partial(_samples, runs))
        self._results: dict[object, Any] = {}

    def repeatable(self, read: Callable[[], Iterable[Item]]) -> Callable[[], Iterable[Item]]:
        """`read`, but it is called only once if the batch is small enough to be held in memory."""
        is_small = sum(run.lanes for run in self.runs) <= MOST_LANES
        return cache(lambda: list(read())) if is_small else read

    def once(self, compute: Callable[[Self], Item]) -> Item:
        """`compute(self)`, which is kept for the next table that asks for it."""
        if compute not in self._results:
            self._results[compute] = compute(self)
        result: Item = self._results[compute]
        return result


def split(runs: Sequence[Run], threads: int) -> Iterator[list[Run]]:
    """Cut runs into lists that each fit in one batch, keeping their order.

    Unless there is little to do, the lists are cut so that each thread gets an equal share.
    """
    total = sum(map(_share, runs))
    count = threads * math.ceil(total / threads) if total > 0.5 else 1
    batch, used, done, made = list[Run](), 0.0, 0.0, 1
    for run in runs:
        share = _share(run)
        if batch and (used + share > 1 or done + share / 2 > total * made / count):
            yield batch
            batch, used, made = [], 0.0, made + 1
        batch.append(run)
        used, done = used + share, done + share
    if batch:
        yield batch


def _share(run: Run) -> float:
    """How much of a batch a run takes."""
    rows = sum(min(lanes, _ROWS_OF_A_KERNEL) for lanes in run.kernels.values())
    return max(1 / MOST_RUNS, run.lanes / MOST_LANES, rows / _MOST_ROWS)


def _samples(runs: Sequence[Run]) -> Iterator[Sample]:
    """Join each run's first sample of a kernel with the other runs' first, and so on."""
    if len(runs) == 1:
        yield from references.samples(runs[0])
        return
    joinable: dict[tuple[Kernel, int], list[tuple[int, Sample]]] = {}
    for number, run in enumerate(runs):
        seen = Counter[Kernel]()
        for sample in references.samples(run):
            kernel = sample.kernel  # In another run, its name may mean another kernel.
            joinable.setdefault((kernel, seen[kernel]), []).append((number, sample))
            seen[kernel] += 1
    for key in list(joinable):
        parts = joinable.pop(key)
        fitting = max(parquet.BLOCK_LANES // max(len(sample) for _, sample in parts), 1)
        for start in range(0, len(parts), fitting):
            yield Sample.joined(parts[start : start + fitting])
