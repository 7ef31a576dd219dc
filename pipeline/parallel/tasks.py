"""What a job asks of those that work for it."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Generic, Protocol, TypeVar

Result = TypeVar("Result")
Started = TypeVar("Started")


class Size(Enum):
    """How much of a machine a task may need."""

    #: Under half a GiB of memory, and a moment.
    SMALL = auto()
    #: Under a GiB, and a few seconds.
    LARGE = auto()
    #: Under a GiB, and any time. It keeps several cores busy by itself.
    HUGE = auto()

    @classmethod
    def of(cls, amount: int, most_small: int, most_large: int) -> "Size":
        return (
            cls.SMALL if amount <= most_small else cls.LARGE if amount <= most_large else cls.HUGE
        )


@dataclass(frozen=True)
class Task(Generic[Result]):
    """It may be run twice, or half run. So it publishes no fact: its job does, from its result."""

    #: For a cluster, both it and its result must pickle.
    call: Callable[[], Result]
    size: Size = Size.SMALL


class Workers(Protocol):
    @property
    def is_remote(self) -> bool:
        """Whether tasks run in other processes, with another working folder and perhaps disk."""

    def results(self, tasks: Iterable[Task[Result]]) -> Generator[Result, None, None]:
        """In the tasks' order, whichever ends first. Closing it calls off the rest."""


def in_order(
    tasks: Iterable[Task[Result]],
    start: Callable[[Task[Result]], Started],
    finish: Callable[[Started], Result],
    started: deque[Started],
    ahead: int,
) -> Generator[Result, None, None]:
    """Only so many tasks are `started` at once, so that waiting results cannot fill the memory."""
    for task in tasks:
        started.append(start(task))
        if len(started) >= ahead:
            yield _finished(started, finish)
    while started:
        yield _finished(started, finish)


def _finished(started: deque[Started], finish: Callable[[Started], Result]) -> Result:
    result = finish(started[0])
    started.popleft()
    return result
