"""The main loop of a `child.Child`: it runs the parent's calls and sends back their results."""

import logging
import os
import pickle
import signal
import sys
import threading
import time
from contextlib import suppress
from queue import SimpleQueue
from typing import IO

from ..exceptions import SystemFailure, UlpmapError
from .termination import clean_exit_on_signals

#: The parent skips everything up to this line, because Python's start-up may print too.
START_MARK = b"ulpmap messages\n"
#: How long a child has, after SIGTERM, to remove half-written files.
CLEAN_UP_S = 2

_to_parent: IO[bytes] | None = None
_own_pid = 0


def has_parent() -> bool:
    """Whether this process is a `Child`."""
    return _to_parent is not None


def report(label: str, fraction: float) -> None:
    """Report the fraction of the work that is done. This restarts the parent's time limit."""
    _send("progress", (label, fraction))


def send(item: object) -> None:
    """Pass an item to the parent's `receiver`. This restarts the parent's time limit."""
    _send("item", item)


def serve() -> None:
    global _to_parent, _own_pid
    # Move the pipes to other descriptors, because drivers and users' code print to stdout.
    from_parent, _to_parent, _own_pid = os.dup(0), os.fdopen(os.dup(1), "wb"), os.getpid()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    _to_parent.write(START_MARK)
    _to_parent.flush()
    requests = SimpleQueue[bytes | None]()
    threading.Thread(target=_read_requests, args=(from_parent, requests), daemon=True).start()
    logger = logging.getLogger("ulpmap")
    logger.setLevel(logging.INFO)
    logger.addHandler(_LogForwarder())
    logger.propagate = False  # The user's code may set up logging of its own.
    with clean_exit_on_signals():
        try:
            while request := requests.get():
                _run_request(request)
        except KeyboardInterrupt:  # The parent got Ctrl-C too, and a traceback would only alarm.
            sys.exit(128 + signal.SIGINT)


def _run_request(request: bytes) -> None:
    try:
        function, arguments = pickle.loads(request)
        _send("result", function(*arguments))
    except UlpmapError as failure:
        _send("error", failure)
    except (ImportError, OSError, MemoryError) as error:
        _send("error", SystemFailure(str(error) or "out of memory"))


def _send(kind: str, content: object) -> None:
    assert _to_parent
    if os.getpid() != _own_pid:
        # The user's code forked, and this is the copy. Only the original process may answer.
        os._exit(0)
    _to_parent.write(pickle.dumps((kind, content)))  # One write, because any thread may log.
    _to_parent.flush()


def _read_requests(pipe: int, requests: SimpleQueue[bytes | None]) -> None:
    """Queue requests until the last, which is None. Exit when the parent closes the pipe."""
    with suppress(EOFError, pickle.UnpicklingError), os.fdopen(pipe, "rb", closefd=False) as stream:
        while request := pickle.load(stream):
            requests.put(request)
        requests.put(None)
    os.read(pipe, 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(CLEAN_UP_S)
    os._exit(1)


class _LogForwarder(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if os.getpid() == _own_pid:
            _send("log", (record.levelno, record.getMessage()))
