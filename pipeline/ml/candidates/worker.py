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
from .memory import Call, lay_out_call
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

    def __init__(self, key: Key, device: Device, timeout_s: float) -> None:
        self._key, self._device, self._timeout_s = key, device, timeout_s
        self._child: Child | None = None
        self._folder = tempfile.TemporaryDirectory(prefix="ulpmap-", ignore_cleanup_errors=True)
        #: The folder that callables' files are copied to. It survives a crash.
        self.scratch = Path(self._folder.name)
        self._sent: dict[Case, int] = {}
        self._callable_id: str | None = None

    def build(self, bundle: Bundle, config: Config) -> int:
        """Build a config, and return how long that took in ns."""
        # A callable may change anything in its process, so each one gets a new process.
        callable_id = bundle.id if bundle.arrays else None
        if callable_id != self._callable_id:
            self.restart()
        self._callable_id = callable_id
        if self._child is None:
            self._child = Child(runs_user_code=True)
            # Starting the process does not count against the candidate's time limit.
            opening = (_InChild.open, self._key, self._device, bundle.arrays)
            if callable_id:  # A missing array library must fail only this candidate.
                self._call("build", *opening, timeout_s=TIMEOUT_S)
            else:
                self._child.call(_invoke, *opening)
        return self._call("build", _InChild.build, bundle, config, self.scratch)

    def run(self, case: Case) -> Outcome:
        """Run a case on fresh copies of its arrays. The case is sent to the child only once."""
        if case in self._sent:
            return self._call("error", _InChild.run, self._sent[case], None)
        call = lay_out_call(self._key, case.sizes, case.operands, case.layouts)
        number = self._sent[case] = len(self._sent)
        return self._call("error", _InChild.run, number, call)

    def time(self, case: Case) -> list[int]:
        """Time warm runs of a case that has been run already. The time limit is for each run."""
        return self._call("error", _InChild.time, self._sent[case])

    def conditions(self) -> RunConditions:
        return self._call("error", _InChild.conditions)

    def loop_limit(self, case: Case) -> str | None:
        """For a kernel's case that has been run: how the device cut its loops short, if it did."""
        return self._call("error", _InChild.loop_limit, self._sent[case])

    def restart(self) -> None:
        if self._child:
            self._child.close()
        self._child, self._sent = None, {}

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

    def open(self, key: Key, device: Device, arrays: str | None) -> None:
        self._builder = runners.builder(key, device, arrays)
        self._calls: dict[int, Call] = {}

    def build(self, bundle: Bundle, config: Config, scratch: Path) -> int:
        started = time.perf_counter_ns()
        self._runner = self._builder(bundle, config, scratch)
        return time.perf_counter_ns() - started

    def run(self, number: int, call: Call | None) -> Outcome:
        if call:
            self._calls[number] = call
        return self._runner.run(self._calls[number])

    def time(self, number: int) -> list[int]:
        launch = self._runner.prepare_timing(self._calls[number])
        launch()  # New memory is slow the first time.
        samples: list[int] = []
        until = time.perf_counter_ns() + _TIMING_NS
        while len(samples) < (_MOST_RUNS if time.perf_counter_ns() < until else _LEAST_RUNS):
            report("timing", 0)
            samples.append(launch())
        return samples

    def loop_limit(self, number: int) -> str | None:
        assert isinstance(self._runner, KernelRunner)
        return self._runner.loop_limit(self._calls[number])

    def conditions(self) -> RunConditions:
        return self._runner.conditions()


_in_child = _InChild()


def _invoke(method: Callable[..., Result], *arguments: Any) -> Result:
    with runners.as_system_failure():
        return method(_in_child, *arguments)
