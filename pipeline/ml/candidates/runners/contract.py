"""`Runner`: the interface of a candidate that has been built."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

from ..memory import Array, Call

#: Runs a prepared call, waits for it, and returns its time in ns.
Timed = Callable[[], int]


class Outcome(NamedTuple):
    out: Array
    elapsed_ns: int
    #: Describes a stray write, or memory that the result shares with another array.
    memory_fault: str | None


class RunConditions(NamedTuple):
    #: `device` for the device's own events, or `host`.
    clock: str
    #: The libraries' precision switches, before a callable was imported and after.
    switches: Mapping[str, tuple[str | None, str]]
    #: Describes each dependency of the candidate that its bundle does not hold.
    untracked: list[str]


class Runner(Protocol):
    def run(self, call: Call) -> Outcome: ...

    def prepare_timing(self, call: Call) -> Timed: ...

    def conditions(self) -> RunConditions: ...
