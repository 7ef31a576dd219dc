"""What a built candidate does."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

from ..memory import Array, Frame

#: Runs a call that is ready, waits for it, and gives its time in ns.
Timed = Callable[[], int]


class Outcome(NamedTuple):
    out: Array
    elapsed_ns: int
    #: What it wrote that it should not have, or what memory its result shares.
    trespass: str | None


class Surroundings(NamedTuple):
    #: `device` for the device's own events, or `host`.
    clock: str
    #: The libraries' precision switches, before a callable was imported and after.
    switches: Mapping[str, tuple[str | None, str]]
    #: What it depends on that its bundle does not hold.
    leaks: list[str]


class Runner(Protocol):
    def run(self, frame: Frame) -> Outcome: ...

    def staged(self, frame: Frame) -> Timed: ...

    def surroundings(self) -> Surroundings: ...
