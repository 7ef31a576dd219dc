"""Running candidates in a child process, so that one that crashes or hangs stops no other."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from ...backends import Device
from ...exceptions import SystemFailure, UlpmapError
from ...parallel.child import TIMEOUT_S, Child, Crash, Stall, report
from ..ops.cases import Case
from ..ops.key import Key
from . import runners
from .bundle import Bundle, Config
from .memory import lay_out_call
from .runners.contract import DeviceLimit, Outcome, RunConditions
from .runners.kernels import KernelRunner

Result = TypeVar("Result")

#: Warm runs go on for this long, within these counts.
_TIMING_NS, _LEAST_RUNS, _MOST_RUNS = 30_000_000, 5, 30
_MOST_MESSAGE_CHARACTERS = 2000

#: The `problem` of a kernel that needs more than its device has. It counts on no other device.
LIMIT = "limit"


class CandidateError(SystemFailure):
    """A candidate gave no output, so nothing is known about its accuracy."""

    def __init__(self, problem: str, message: str) -> None:
        super().__init__(message)
        #: `build`, `error`, `crash`, `timeout` or `limit`.
        self.problem = problem


class Worker:
    """Runs one candidate at a time. The process is replaced whenever it may have been corrupted."""

    def __init__(self, device: Device, timeout_s: float) -> None:
        self._device, self._timeout_s = device, timeout_s
        self._child: Child | None = None
        self._folder = tempfile.TemporaryDirectory(prefix="ulpmap-", ignore_cleanup_errors=True)
        #: The folder that callables' files are copied to. It survives a crash.
        self.scratch = Path(self._folder.name)
        self._callable_id: str | None = None
        #: What was built last, and how long that took in ns or why it failed.
        self._built: tuple[object, int | CandidateError] | None = None

    def build(self, key: Key, bundle: Bundle, config: Config) -> int:
        """Build a config, and return how long that took in ns. One build serves every shape."""
        subject = key.without_sizes, bundle.id, config
        if self._built is None or self._built[0] != subject:
            try:
                self._built = None
                self._built = subject, self._build(key, bundle, config)
            except CandidateError as error:
                self._built = subject, error
        elif self._child and isinstance(self._built[1], int):
            self._call("error", _InChild.release_arrays)
        if isinstance(self._built[1], CandidateError):
            raise self._built[1]
        return self._built[1]

    def _build(self, key: Key, bundle: Bundle, config: Config) -> int:
        # A callable may change anything in its process, so each one gets a new process.
        callable_id = bundle.id if bundle.arrays else None
        if callable_id != self._callable_id:
            self.restart()
        self._callable_id = callable_id
        if self._child is None:
            self._child = Child(runs_user_code=True)
            # Starting the process does not count against the candidate's time limit.
            opening = (_InChild.open, self._device, bundle.arrays)
            if callable_id:  # A missing array library must fail only this candidate.
                self._call("build", *opening, timeout_s=TIMEOUT_S)
            else:
                self._child.call(_invoke, *opening)
        return self._call("build", _InChild.build, key, bundle, config, self.scratch)

    def run(self, case: Case) -> Outcome:
        """Run a case on fresh copies of its arrays."""
        return self._call("error", _InChild.run, case)

    def time(self, case: Case) -> list[int]:
        """Time warm runs of a case. The time limit is for each run."""
        return self._call("error", _InChild.time, case)

    def conditions(self) -> RunConditions:
        return self._call("error", _InChild.conditions)

    def loop_limit(self, case: Case) -> str | None:
        """For a kernel's case: how the device cut its loops short, if it did."""
        return self._call("error", _InChild.loop_limit, case)

    def restart(self) -> None:
        if self._child:
            self._child.close()
        self._child = self._built = None

    def interrupt(self) -> None:
        if child := self._child:
            child.kill()

    def close(self) -> None:
        self.restart()
        self._folder.cleanup()

    def _call(
        self, problem: str, method: Callable[..., Result], *arguments: Any, timeout_s: float = 0
    ) -> Result:
        assert self._child
        invoke: Callable[..., Result] = _invoke
        timeout_s = timeout_s or self._timeout_s
        try:
            return self._child.call(invoke, method, *arguments, timeout_s=timeout_s)
        except UlpmapError as failure:
            if isinstance(failure, Crash):
                problem = "timeout" if isinstance(failure, Stall) else "crash"
            elif isinstance(failure, DeviceLimit):
                problem = LIMIT
            if problem != "build" or self._callable_id:
                self.restart()
            raise CandidateError(problem, str(failure)[:_MOST_MESSAGE_CHARACTERS]) from None


class _InChild:
    """What the child process keeps between calls, and what it can be asked to do."""

    def open(self, device: Device, arrays: str | None) -> None:
        self._builder = runners.builder(device, arrays)

    def build(self, key: Key, bundle: Bundle, config: Config, scratch: Path) -> int:
        started = time.perf_counter_ns()
        self._key, self._runner = key, self._builder(key, bundle, config, scratch)
        return time.perf_counter_ns() - started

    def release_arrays(self) -> None:
        self._runner.release_arrays()

    def run(self, case: Case) -> Outcome:
        return self._runner.run(lay_out_call(self._key, case))

    def time(self, case: Case) -> list[int]:
        launch = self._runner.prepare_timing(lay_out_call(self._key, case))
        launch()  # New memory is slow the first time.
        samples: list[int] = []
        until = time.perf_counter_ns() + _TIMING_NS
        while len(samples) < (_MOST_RUNS if time.perf_counter_ns() < until else _LEAST_RUNS):
            report("timing", 0)
            samples.append(launch())
        return samples

    def loop_limit(self, case: Case) -> str | None:
        assert isinstance(self._runner, KernelRunner)
        return self._runner.loop_limit(lay_out_call(self._key, case))

    def conditions(self) -> RunConditions:
        return self._runner.conditions()


_in_child = _InChild()


def _invoke(method: Callable[..., Result], *arguments: Any) -> Result:
    with runners.as_system_failure():
        return method(_in_child, *arguments)
