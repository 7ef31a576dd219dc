"""A device's clock is used only while it agrees with the host's. Both clocks are made up."""

import pytest

from ulpmap.ml.candidates.runners import clocks

KERNEL_NS, OVERHEAD_NS = 4_000_000, 30_000


class Machine:
    def __init__(self, stamps, delay_ns=0):
        self.now_ns, self.stamps, self.delay_ns = 10**9, stamps, delay_ns

    def perf_counter_ns(self):
        return self.now_ns

    def sleep(self, seconds):
        self.now_ns += round(seconds * 1e9) + self.delay_ns

    def run(self, duration_ns=KERNEL_NS):
        start_ns = self.now_ns + OVERHEAD_NS
        self.now_ns = start_ns + duration_ns + self.delay_ns
        return self.stamps(start_ns, start_ns + duration_ns)


@pytest.fixture
def opened(monkeypatch):
    def open_clock(stamps, delay_ns=0):
        machine = Machine(stamps, delay_ns)
        monkeypatch.setattr(clocks, "time", machine)
        return machine, clocks.CheckedClock(lambda: machine.run(1000))

    return open_clock


def sound(start_ns, end_ns):
    return start_ns + 12345, end_ns + 12345


@pytest.mark.parametrize("delay_ns", [0, 10**9], ids=["idle", "busy"])
def test_a_sound_clock_is_used_however_busy_the_host(opened, delay_ns):
    machine, clock = opened(sound, delay_ns)
    assert (clock.time(machine.run), clock.name) == (KERNEL_NS, "device")


@pytest.mark.parametrize(
    "stamps",
    [
        lambda start, end: (2, 3),
        lambda start, end: (start * 3 // 125, end * 3 // 125),
        lambda start, end: (0, 0),
        lambda start, end: (start, start + 1),
        lambda start, end: (start * 2, end * 2),
        lambda start, end: (start // 2, end // 2),
        lambda start, end: (end, start),
    ],
    ids=["Rusticl", "Apple", "wgpu's zeros", "no duration", "fast", "slow", "backward"],
)
def test_a_wrong_clock_gives_way_to_the_hosts(opened, stamps):
    machine, clock = opened(stamps)
    assert (clock.time(machine.run), clock.name) == (KERNEL_NS + OVERHEAD_NS, "host")


def test_a_clock_that_fails_once_is_not_used_again(opened):
    machine, clock = opened(sound)
    for stamps in (lambda start, end: (0, 0), sound):
        machine.stamps = stamps
        assert (clock.time(machine.run), clock.name) == (KERNEL_NS + OVERHEAD_NS, "host")


def test_a_device_with_no_clock_is_timed_by_the_host():
    assert clocks.CheckedClock(None).name == "host"
