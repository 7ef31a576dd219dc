"""Timing launches by a device's clock, for as long as it agrees with the host's.

Rusticl gives every command 1 ns, Apple's OpenCL counts ticks of about 42 ns as if they were
nanoseconds, and wgpu can give zeros on macOS.
"""

import time
from collections.abc import Callable
from typing import NamedTuple

#: Runs a command and waits for it. Returns its start and end in ns, by the device's clock.
Command = Callable[[], tuple[int, int]]

_PAUSE_S = 0.005
#: How far the two clocks' rates may differ, and how coarse the device's may be.
_RATE_TOLERANCE, _RESOLUTION_NS = 0.05, 100_000
#: No device starts and ends a kernel sooner.
_LEAST_NS = 50


class _Reading(NamedTuple):
    start_ns: int
    end_ns: int
    host_before_ns: int
    host_after_ns: int


class CheckedClock:
    """A correct device clock passes every check, however busy the machine is."""

    def __init__(self, trivial: Command | None) -> None:
        """`trivial` is a command that changes nothing, or None if the device has no clock."""
        #: `device`, or `host` once the device's clock has failed a check.
        self.name = "device" if trivial and _agrees_with_host(trivial) else "host"

    def time(self, command: Command) -> int:
        reading = _read(command)
        device_ns = reading.end_ns - reading.start_ns
        host_ns = reading.host_after_ns - reading.host_before_ns
        if not _LEAST_NS <= device_ns <= _at_most(host_ns):
            self.name = "host"
        return device_ns if self.name == "device" else host_ns


def _agrees_with_host(trivial: Command) -> bool:
    """Whether the clocks agree on the time between two commands with a pause between them."""
    trivial()  # The first command is slow, which would loosen the bounds.
    first = _read(trivial)
    time.sleep(_PAUSE_S)
    second = _read(trivial)
    device_ns = second.end_ns - first.end_ns
    shortest_ns = second.host_before_ns - first.host_after_ns
    longest_ns = second.host_after_ns - first.host_before_ns
    return shortest_ns <= _at_most(device_ns) and device_ns <= _at_most(longest_ns)


def _read(command: Command) -> _Reading:
    before_ns = time.perf_counter_ns()
    start_ns, end_ns = command()
    return _Reading(start_ns, end_ns, before_ns, time.perf_counter_ns())


def _at_most(duration_ns: int) -> float:
    return duration_ns * (1 + _RATE_TOLERANCE) + _RESOLUTION_NS
