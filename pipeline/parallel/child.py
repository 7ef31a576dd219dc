"""Calling a function in a fresh Python process, which may crash, exit, hang, fork or print.

Drivers, Python devices, BLAS libraries and ML candidates are all isolated in this way.
`multiprocessing` is not used, because a driver does not survive a fork, and spawning imports the
user's main script again.
"""

import codecs
import io
import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import IO, Any, Self, TypeVar

from ..exceptions import InputError, SystemFailure
from . import child_server
from .child_server import has_parent as has_parent
from .child_server import report as report
from .child_server import send as send

log = logging.getLogger(__name__)

Result = TypeVar("Result")
#: Called with a label for the child's current work, and the fraction of its work that is done.
Watcher = Callable[[str, float], None]
#: Called with each item that the child sends.
Receiver = Callable[[Any], None]
#: A kind (`log`, `progress`, `item`, `result`, `error` or `ended`) and its content.
Message = tuple[str, Any]

TIMEOUT_S = 300.0

_LONGEST_TIMEOUT_S = 1_000_000
_EXIT_S = 3
_POLL_S = 0.2
_KEPT_OUTPUT_CHARACTERS = 4000
_START = f"import sys; sys.path[:] = sys.argv[1:]; import {child_server.__name__} as s; s.serve()"


class Crash(SystemFailure):
    """The child died, or was ended for making no progress."""


class Stall(Crash):
    """The child was ended for making no progress."""


def time_limit(timeout: float | None) -> float:
    """Check the value of `--timeout`, and return it or the default, in seconds."""
    if timeout is not None and not 0 < timeout <= _LONGEST_TIMEOUT_S:
        raise InputError(
            f"expected --timeout above 0 and up to {_LONGEST_TIMEOUT_S:,} s; found {timeout:g}"
        )
    return timeout or TIMEOUT_S


def call(
    function: Callable[..., Result],
    *arguments: Any,
    timeout_s: float = TIMEOUT_S,
    watcher: Watcher = lambda label, fraction: None,
) -> Result:
    """Start a child, make one `Child.call` in it, and end it."""
    with Child() as child:
        return child.call(function, *arguments, timeout_s=timeout_s, watcher=watcher)


@contextmanager
def crash_context(what: str) -> Iterator[None]:
    """Put `what` before the message of a Crash, to say what the child was doing."""
    try:
        yield
    except Crash as crash:
        raise type(crash)(f"{what}: {crash}") from None


def start_for_user_code() -> "Child":
    """Start a child and wait for it, so that its start-up counts against no time limit."""
    process = Child(runs_user_code=True, echoes=True)
    process.call(os.getpid)
    return process


class Child:
    """A process that takes calls one at a time, and keeps its state between them.

    With `runs_user_code`, it gets its own process group, so that whatever it forks ends with it.
    With `echoes`, what it prints goes to our standard error. Otherwise only a Crash shows that.
    It inherits the open files in `descriptors`, under the same numbers.
    """

    def __init__(
        self, *, runs_user_code: bool = False, echoes: bool = False, descriptors: Sequence[int] = ()
    ) -> None:
        self._group = _ProcessGroup() if runs_user_code and sys.platform != "win32" else None
        self._process = subprocess.Popen(
            [sys.executable, "-u", "-c", _START, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=self._group is not None,
            pass_fds=[*descriptors, self._group.childs_end] if self._group else descriptors,
        )
        if self._group:
            self._group.begin(self._process.pid)
        self._messages = SimpleQueue[Message]()
        self._last_output, self._is_busy = "", False
        listening = (self._process.stdout, self._messages)
        threading.Thread(target=_listen, args=listening, daemon=True).start()
        self._reader = threading.Thread(target=self._read_printed, args=(echoes,), daemon=True)
        self._reader.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def call(
        self,
        function: Callable[..., Result],
        *arguments: Any,
        timeout_s: float = TIMEOUT_S,
        watcher: Watcher = lambda label, fraction: None,
        receiver: Receiver = lambda item: None,
    ) -> Result:
        """Call a function in the child. Its result, log messages and UlpmapError are passed on.

        Raises Crash if the child dies, or sends nothing for `timeout_s`.
        """
        self._is_busy = True
        # The request is pickled twice, so that the child reads all of it before importing anything.
        self._send(pickle.dumps((function, arguments)))
        while True:
            match self._next_message(timeout_s):
                case "log", (level, text):
                    log.log(level, "%s", text)
                case "progress", (label, fraction):
                    watcher(label, fraction)
                case "item", item:
                    receiver(item)
                case "error", failure:
                    self._is_busy = False
                    raise failure
                case "result", content:
                    self._is_busy = False
                    result: Result = content
                    return result
                case _:
                    self._reap(_EXIT_S)
                    raise self._crash()

    def finish(self, timeout_s: float) -> None:
        """Let the child exit, and raise Crash if that fails, as it may after memory corruption."""
        self._send(None)
        if not self._reap(max(timeout_s, _EXIT_S)):
            raise self._stall(timeout_s)
        if self._process.returncode:
            raise self._crash()

    def close(self) -> None:
        """End the child, whatever it is doing."""
        self._send(None)
        # If it is busy, we were interrupted. A child in our group got Ctrl-C too, and cleans up.
        self._reap((0 if self._group else 1) if self._is_busy else _EXIT_S)
        # What it logged while it cleaned up may tell the user how to carry on.
        with suppress(Empty):
            while self._is_busy and (message := self._messages.get(timeout=_POLL_S))[0] != "ended":
                if message[0] == "log":
                    log.log(message[1][0], "%s", message[1][1])

    def kill(self) -> None:
        """Kill the child, from any thread. A call that is waiting then raises Crash."""
        self._process.kill()

    def _send(self, request: bytes | None) -> None:
        assert self._process.stdin
        with suppress(OSError, ValueError):  # The child is dead, which `_listen` will report.
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()

    def _next_message(self, timeout_s: float) -> Message:
        deadline = time.monotonic() + timeout_s
        while True:
            # A process that the child forked may hold the pipe open, so poll the child too.
            has_died = self._process.poll() is not None
            with suppress(Empty):
                return self._messages.get(timeout=1 if has_died else min(_POLL_S, timeout_s))
            if has_died:
                return "ended", None
            if time.monotonic() >= deadline:
                self._reap(0)
                raise self._stall(timeout_s)

    def _reap(self, wait_s: float) -> bool:
        """Return whether the child exits in time, and kill it. A hung driver can outlast that."""
        assert self._process.stdin
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(wait_s)
        has_ended = self._process.returncode is not None
        if self._group:
            self._group.end()
        else:  # SIGTERM lets our own code remove its half-written files from the warehouse.
            self._process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(child_server.CLEAN_UP_S)
        self.kill()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_S)
        with suppress(OSError):
            self._process.stdin.close()
        self._reader.join(1)
        return has_ended

    def _read_printed(self, echoes: bool) -> None:
        assert isinstance(self._process.stderr, io.BufferedReader)
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        with self._process.stderr as printed:
            while chunk := printed.read1():
                text = decoder.decode(chunk)
                if echoes:
                    with suppress(OSError, ValueError):  # The child must not wait on a full pipe.
                        print(text, end="", file=sys.stderr, flush=True)
                else:
                    self._last_output = (self._last_output + text)[-_KEPT_OUTPUT_CHARACTERS:]

    def _crash(self) -> Crash:
        status = self._process.returncode
        names = {-number: number.name for number in signal.Signals}
        cause = names.get(status, f"status {status}, by a call to exit")
        return Crash(self._with_output(f"it crashed with {cause}"))

    def _stall(self, timeout_s: float) -> Stall:
        return Stall(self._with_output(f"it made no progress for {timeout_s:g} s, and was ended"))

    def _with_output(self, cause: str) -> str:
        output = self._last_output.strip()
        return f"{cause}:\n{output}" if output else cause


class _ProcessGroup:
    """A child's process group, with whatever the child has forked.

    The group must end with this process, even if we are killed while the child is stuck in C code.
    So the child holds one end of an unused pipe. When our end closes, the operating system sends
    SIGIO to the group, which on Linux ends it.
    """

    def __init__(self) -> None:
        self.childs_end, self._our_end = os.pipe()
        self._leader: int | None = None

    def begin(self, leader: int) -> None:
        import fcntl

        self._leader = leader
        with suppress(OSError):
            fcntl.fcntl(self.childs_end, fcntl.F_SETOWN, -leader)
            fcntl.fcntl(self.childs_end, fcntl.F_SETFL, os.O_ASYNC)
        os.close(self.childs_end)

    def end(self) -> None:
        leader, self._leader = self._leader, None
        if leader:
            with suppress(OSError):
                os.killpg(leader, signal.SIGKILL)
            os.close(self._our_end)


def _listen(stream: IO[bytes], messages: SimpleQueue[Message]) -> None:
    try:
        with stream, suppress(EOFError, pickle.UnpicklingError):
            for line in stream:
                if line.endswith(child_server.START_MARK):
                    break
            while True:
                messages.put(pickle.load(stream))
    finally:
        messages.put(("ended", None))
