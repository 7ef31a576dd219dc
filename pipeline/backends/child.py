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
from typing import IO, Any, TypeVar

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


def call(
    function: Callable[..., Result],
    *arguments: Any,
    timeout_s: float = TIMEOUT_S,
    watcher: Watcher = lambda label, share: None,
) -> Result:
    """The function's result, its notes and its UlpmapError all arrive as if it ran here.

    Raises Crash, with what the child printed, if it dies or sends nothing for `timeout_s`.
    """
    request = pickle.dumps((function, arguments))
    with tempfile.TemporaryFile() as printed:
        child = subprocess.Popen(
            [sys.executable, "-c", _START, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=printed,
        )
        try:
            kind, content = _converse(child, request, timeout_s, watcher)
        except Empty:
            child.kill()
            stalled = f"it made no progress for {timeout_s:g} s, and was ended"
            raise Crash(stalled + _last_words(printed)) from None
        finally:
            _reap(child)
        if kind == "ended":
            raise Crash(f"it crashed with {_cause(child.returncode)}{_last_words(printed)}")
    if kind == "error":
        raise content
    result: Result = content
    return result


def _converse(
    child: subprocess.Popen[bytes], request: bytes, timeout_s: float, watcher: Watcher
) -> Message:
    """The child's last message. Raises Empty if it falls silent."""
    assert child.stdin
    messages = SimpleQueue[Message]()
    threading.Thread(target=_listen, args=(child.stdout, messages), daemon=True).start()
    with suppress(OSError):  # It is dead already, as the listener will find.
        # Wrapped again, so that the child takes all of it before it imports anything.
        pickle.dump(request, child.stdin)
        child.stdin.flush()
    while True:
        match messages.get(timeout=timeout_s):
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
    """Whether this process was started by `call`."""
    return _to_parent is not None


def report(label: str, share: float) -> None:
    """Tell the parent's watcher of progress, which also starts its time limit afresh."""
    _send("progress", (label, share))


def serve() -> None:
    global _to_parent
    request = pickle.load(sys.stdin.buffer)
    # The pipes move out of the way, since drivers print to standard output.
    from_parent, _to_parent = os.dup(0), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    _to_parent.write(_MARK)
    threading.Thread(target=_end_with_parent, args=(from_parent,), daemon=True).start()
    logger = logging.getLogger("ulpmap")
    logger.setLevel(logging.INFO)
    logger.addHandler(_Forwarder())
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


def _end_with_parent(pipe: int) -> None:
    """The parent writes nothing more, so this returns only when it has gone."""
    os.read(pipe, 1)
    os._exit(1)


class _Forwarder(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _send("log", (record.levelno, record.getMessage()))
