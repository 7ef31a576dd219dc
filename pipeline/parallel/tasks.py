"""Tasks, and the interface of whatever runs them: local threads or a cluster."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Generic, Protocol, TypeVar

Result = TypeVar("Result")
Started = TypeVar("Started")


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
