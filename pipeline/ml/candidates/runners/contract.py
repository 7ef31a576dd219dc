"""`Runner`: the interface of a built candidate, and the device limits that it may meet."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

from ....exceptions import SystemFailure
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

    def release_arrays(self) -> None:
        """Forget the arrays of earlier calls, before the calls of another key."""


class DeviceLimit(SystemFailure):
    """A kernel needs more than its device has. That says nothing about other devices."""


def require_at_most(needed: int, limit: int, what: str, whose: str = "the device's") -> None:
    if needed > limit:
        raise DeviceLimit(f"the kernel needs {needed:,} {what}, and {whose} limit is {limit:,}")


def require_each_at_most(needed: Sequence[int], limits: Sequence[int], what: str) -> None:
    for axis, size, limit in zip("xyz", needed, limits, strict=False):
        require_at_most(size, limit, f"{what} along {axis}")
