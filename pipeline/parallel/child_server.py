"""What runs inside a `child.Child`: it takes the parent's calls, and sends back what they give."""

import logging
import os
import pickle
import signal
import threading
import time
from contextlib import suppress
from queue import SimpleQueue
from typing import IO

from ..exceptions import SystemFailure, UlpmapError
from .termination import tidy_termination

#: The messages begin after this, since Python's start-up may print too.
MARK = b"ulpmap messages\n"
#: How long a child has, after SIGTERM, to remove what it had begun to write.
TIDYING_S = 2

_to_parent: IO[bytes] | None = None
_own_pid = 0


def has_parent() -> bool:
    """Whether this process is a `Child`."""
    return _to_parent is not None


def report(label: str, share: float) -> None:
    """Tell the parent's watcher of progress, which also starts its time limit afresh."""
    _send("progress", (label, share))


def send(item: object) -> None:
    """Give the parent's receiver an item, which also starts its time limit afresh."""
    _send("item", item)


def serve() -> None:
    global _to_parent, _own_pid
    # The pipes move out of the way, since drivers and users' code print to standard output.
    from_parent, _to_parent, _own_pid = os.dup(0), os.fdopen(os.dup(1), "wb"), os.getpid()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    _to_parent.write(MARK)
    _to_parent.flush()
    requests = SimpleQueue[bytes | None]()
    threading.Thread(target=_hear_parent, args=(from_parent, requests), daemon=True).start()
    logger = logging.getLogger("ulpmap")
    logger.setLevel(logging.INFO)
    logger.addHandler(_Forwarder())
    logger.propagate = False  # The user's code may set up logging of its own.
    with tidy_termination():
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
    if os.getpid() != _own_pid:
        # The user's code forked, and the copy has come back into ours. Only one of us may answer.
        os._exit(0)
    _to_parent.write(pickle.dumps((kind, content)))  # In one piece, since any thread may log.
    _to_parent.flush()


def _hear_parent(pipe: int, requests: SimpleQueue[bytes | None]) -> None:
    """Pass requests on until the last, which is None. End the process if the parent goes."""
    with suppress(EOFError, pickle.UnpicklingError), os.fdopen(pipe, "rb", closefd=False) as stream:
        while request := pickle.load(stream):
            requests.put(request)
        requests.put(None)
    os.read(pipe, 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(TIDYING_S)
    os._exit(1)


class _Forwarder(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if os.getpid() == _own_pid:
            _send("log", (record.levelno, record.getMessage()))
