"""A process of its own for candidates, so that one which crashes or hangs stops no other."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from ...backends import Device
from ...exceptions import SystemFailure, UlpmapError
from ...parallel.child import TIMEOUT_S, Child, Crash, Stall, report
from ..ops.cases import Case
from ..ops.key import Key
from . import runners
from .bundle import Bundle, Config
from .memory import Frame, frame_of
from .runners.contract import Outcome, Runner, Surroundings
from .runners.kernels import KernelRunner
from .runners.limits import DeviceLimit

Result = TypeVar("Result")

#: Warm runs go on for this long, within these counts.
_TIMING_NS, _LEAST_RUNS, _MOST_RUNS = 30_000_000, 5, 30
_MOST_WORDS = 2000

#: The problem of a kernel that needs more than its device has. It counts on no other device.
LIMIT = "limit"


class Mishap(SystemFailure):
    """A candidate gave no output. It says nothing of its numbers."""

    def __init__(self, problem: str, message: str) -> None:
        super().__init__(message)
        #: `build`, `error`, `crash`, `timeout` or `limit`.
        self.problem = problem


class Worker:
    """Runs one candidate at a time. The process is replaced whenever it may have been spoilt."""

    def __init__(self, key: Key, device: Device, timeout_s: float) -> None:
        self._key, self._device, self._timeout_s = key, device, timeout_s
        self._child: Child | None = None
        self._scratch = tempfile.TemporaryDirectory(prefix="ulpmap-", ignore_cleanup_errors=True)
        self._sent: dict[Case, int] = {}
        self._guest: str | None = None

    @property
    def scratch(self) -> Path:
        """The folder that callables' files are copied to. It outlasts a crash."""
        return Path(self._scratch.name)

    def build(self, bundle: Bundle, config: Config) -> int:
        """How long it took, in ns."""
        guest = bundle.id if bundle.arrays else None  # A callable may change anything at all.
        if guest != self._guest:
            self.restart()
        self._guest = guest
        if self._child is None:
            self._child = Child(runs_user_code=True)
            # Starting is not the candidate's doing, so it has no part in the time limit.
            opening = (_open, self._key, self._device, bundle.arrays)
            if guest:  # Its library may be missing, which is no fault of the other candidates.
                self._call("build", *opening, timeout_s=TIMEOUT_S)
            else:
                self._child.call(_guarded, *opening)
        return self._call("build", _build, bundle, config, self.scratch)

    def run(self, case: Case) -> Outcome:
        """Each case is sent once. Every run has fresh copies of its arrays."""
        news = (
            None
            if case in self._sent
            else frame_of(self._key, case.sizes, case.operands, case.layouts)
        )
        return self._call("error", _run, self._sent.setdefault(case, len(self._sent)), news)

    def time(self, case: Case) -> list[int]:
        """Of a case that has been run. The time limit is for each run."""
        return self._call("error", _time, self._sent[case])

    def surroundings(self) -> Surroundings:
        return self._call("error", _surroundings)

    def loop_limit(self, case: Case) -> str | None:
        """How the device's limit on loops spoilt a kernel's case that has been run, if it did."""
        return self._call("error", _loop_limit, self._sent[case])

    def restart(self) -> None:
        if self._child:
            self._child.close()
        self._child, self._sent = None, {}

    def interrupt(self) -> None:
        if child := self._child:
            child.kill()

    def close(self) -> None:
        self.restart()
        self._scratch.cleanup()

    def _call(
        self, problem: str, function: Callable[..., Result], *arguments: Any, timeout_s: float = 0
    ) -> Result:
        assert self._child
        try:
            guarded: Callable[..., Result] = _guarded
            return self._child.call(
                guarded, function, *arguments, timeout_s=timeout_s or self._timeout_s
            )
        except UlpmapError as failure:
            if isinstance(failure, Crash):
                problem = "timeout" if isinstance(failure, Stall) else "crash"
            elif isinstance(failure, DeviceLimit):
                problem = LIMIT
            if problem != "build" or self._guest:
                self.restart()
            raise Mishap(problem, str(failure)[:_MOST_WORDS]) from None


class _Here:
    """What the worker's own process holds."""

    builder: runners.Builder
    runner: Runner
    frames: ClassVar[dict[int, Frame]] = {}


def _guarded(function: Callable[..., Result], *arguments: Any) -> Result:
    with runners.blaming():
        return function(*arguments)


def _open(key: Key, device: Device, arrays: str | None) -> None:
    _Here.builder = runners.builder(key, device, arrays)


def _build(bundle: Bundle, config: Config, scratch: Path) -> int:
    started = time.perf_counter_ns()
    _Here.runner = _Here.builder(bundle, config, scratch)
    return time.perf_counter_ns() - started


def _run(number: int, frame: Frame | None) -> Outcome:
    if frame:
        _Here.frames[number] = frame
    return _Here.runner.run(_Here.frames[number])


def _time(number: int) -> list[int]:
    launch = _Here.runner.staged(_Here.frames[number])
    launch()  # New memory is slow the first time.
    samples: list[int] = []
    until = time.perf_counter_ns() + _TIMING_NS
    while len(samples) < (_MOST_RUNS if time.perf_counter_ns() < until else _LEAST_RUNS):
        report("timing", 0)
        samples.append(launch())
    return samples


def _loop_limit(number: int) -> str | None:
    assert isinstance(_Here.runner, KernelRunner)
    return _Here.runner.loop_limit(_Here.frames[number])


def _surroundings() -> Surroundings:
    return _Here.runner.surroundings()
