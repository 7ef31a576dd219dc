"""What a built candidate does, and what a kernel needs of its device."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

from ..bundle import Bundle, Config
from ..calling import Launch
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


class Queue(Protocol):
    """An open device. Kernels and buffers are whatever it likes."""

    clock: str

    def compile(self, bundle: Bundle, constants: Config) -> Any: ...

    def upload(self, memory: Array) -> Any: ...

    def download(self, buffer: Any, like: Array) -> Array: ...

    def prepare(self, kernel: Any, launch: Launch, buffers: Mapping[str, Any]) -> Timed:
        """The kernel sees each buffer from the end of its first guard."""
