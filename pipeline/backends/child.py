"""Calling a function in a fresh Python process, where a driver may crash or hold its locks.

`multiprocessing` would not do: a driver does not survive a fork, and spawning imports the user's
main script again.
"""

import logging
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import IO, Any, Self, TypeVar

from ..exceptions import SystemFailure, UlpmapError

log = logging.getLogger(__name__)

Result = TypeVar("Result")
#: Called with what the child is working on, and the share of its work that is done.
Watcher = Callable[[str, float], None]
#: `log`, `progress`, `result`, `error` or `ended`, and what goes with it.
Message = tuple[str, Any]

TIMEOUT_S = 300.0

_EXIT_S = 3
_LAST_WORDS_BYTES = 4000
_START = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as child; child.serve()"
_MARK = b"ulpmap messages\n"  # Python's start-up may print too.

_to_parent: IO[bytes] | None = None


class Crash(SystemFailure):
    """The child died, or was ended for making no progress."""


class Stall(Crash):
    """The child was ended for making no progress."""


def call(
    function: Callable[..., Result],
    *arguments: Any,
    timeout_s: float = TIMEOUT_S,
    watcher: Watcher = lambda label, share: None,
) -> Result:
    """`Child.call`, in a process that does nothing else."""
    with Child() as child:
        return child.call(function, *arguments, timeout_s=timeout_s, watcher=watcher)


class Child:
    """A process that takes calls one at a time, and keeps its state between them."""

    def __init__(self) -> None:
        self._printed = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-c", _START, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._printed,
        )
        self._messages = SimpleQueue[Message]()
        listening = (self._process.stdout, self._messages)
        threading.Thread(target=_listen, args=listening, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def call(
        self,
        function: Callable[..., Result],
        *arguments: Any,
        timeout_s: float = TIMEOUT_S,
        watcher: Watcher = lambda label, share: None,
    ) -> Result:
        """The function's result, its notes and its UlpmapError all arrive as if it ran here.

        Raises Crash, with what the child printed, if it dies or sends nothing for `timeout_s`.
        """
        # Wrapped again, so that the child takes all of it before it imports anything.
        self._ask(pickle.dumps((function, arguments)))
        try:
            kind, content = self._answer(timeout_s, watcher)
        except Empty:
            self.kill()
            stalled = f"it made no progress for {timeout_s:g} s, and was ended"
            raise Stall(stalled + _last_words(self._printed)) from None
        if kind == "ended":
            _reap(self._process)
            cause = _cause(self._process.returncode)
            raise Crash(f"it crashed with {cause}{_last_words(self._printed)}")
        if kind == "error":
            raise content
        result: Result = content
        return result

    def kill(self) -> None:
        """Any thread may do this. A call that is waiting then raises Crash."""
        self._process.kill()

    def close(self) -> None:
        self._ask(None)
        _reap(self._process)
        self._printed.close()

    def _ask(self, request: bytes | None) -> None:
        assert self._process.stdin
        with suppress(OSError, ValueError):  # It is dead already, as the listener will find.
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()

    def _answer(self, timeout_s: float, watcher: Watcher) -> Message:
        """Raises Empty if the child falls silent."""
        while True:
            match self._messages.get(timeout=timeout_s):
                case "log", (level, text):
                    log.log(level, "%s", text)
                case "progress", (label, share):
                    watcher(label, share)
                case last:
                    return last


def _listen(stream: IO[bytes], messages: SimpleQueue[Message]) -> None:
    try:
        with stream, suppress(EOFError, pickle.UnpicklingError):
            for line in stream:
                if line.endswith(_MARK):
                    break
            while True:
                messages.put(pickle.load(stream))
    finally:
        messages.put(("ended", None))


def _reap(child: subprocess.Popen[bytes]) -> None:
    """A driver can hang as it unloads, and a process stuck in one can outlast even a kill."""
    assert child.stdin
    with suppress(subprocess.TimeoutExpired):
        child.wait(_EXIT_S)
    child.kill()
    with suppress(subprocess.TimeoutExpired):
        child.wait(_EXIT_S)
    with suppress(OSError):
        child.stdin.close()


def _cause(status: int) -> str:
    names = {-number: number.name for number in signal.Signals}
    return names.get(status, f"status {status}")


def _last_words(printed: IO[bytes]) -> str:
    printed.seek(max(printed.seek(0, os.SEEK_END) - _LAST_WORDS_BYTES, 0))
    words = printed.read().decode(errors="replace").strip()
    return words and f":\n{words}"


def has_parent() -> bool:
    """Whether this process is a `Child`."""
    return _to_parent is not None


def report(label: str, share: float) -> None:
    """Tell the parent's watcher of progress, which also starts its time limit afresh."""
    _send("progress", (label, share))


def serve() -> None:
    global _to_parent
    # The pipes move out of the way, since drivers print to standard output.
    from_parent, _to_parent = os.dup(0), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    _to_parent.write(_MARK)
    requests = SimpleQueue[bytes | None]()
    threading.Thread(target=_hear_parent, args=(from_parent, requests), daemon=True).start()
    logger = logging.getLogger("ulpmap")
    logger.setLevel(logging.INFO)
    logger.addHandler(_Forwarder())
    while request := requests.get():
        _obey(request)


def _obey(request: bytes) -> None:
    try:
        function, arguments = pickle.loads(request)
        _send("result", function(*arguments))
    except UlpmapError as failure:
        _send("error", failure)
    except (ImportError, OSError, MemoryError) as error:
        _send("error", SystemFailure(str(error) or "out of memory"))


def _send(kind: str, content: object) -> None:
    assert _to_parent
    _to_parent.write(pickle.dumps((kind, content)))  # In one piece, since any thread may log.
    _to_parent.flush()


def _hear_parent(pipe: int, requests: SimpleQueue[bytes | None]) -> None:
    """Pass requests on until the last, which is None. End the process if the parent goes."""
    with suppress(EOFError, pickle.UnpicklingError), os.fdopen(pipe, "rb", closefd=False) as stream:
        while request := pickle.load(stream):
            requests.put(request)
        requests.put(None)
    os.read(pipe, 1)
    os._exit(1)


class _Forwarder(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _send("log", (record.levelno, record.getMessage()))
