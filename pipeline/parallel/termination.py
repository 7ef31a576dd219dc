"""Ending on SIGTERM or SIGHUP as on Ctrl-C, so that drafts and temporary files are removed."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_TIDYING_S = 20


@contextmanager
def tidy_termination() -> Iterator[None]:
    """Raise KeyboardInterrupt on a signal, and then exit with 128 plus the signal's number.

    This is for the main thread of a process that is ulpmap's own, never for a library call.
    """
    received: list[int] = []

    def interrupt(number: int, frame: object) -> None:
        if not received:  # A second signal must not interrupt the tidying.
            received.append(number)
            raise KeyboardInterrupt

    for number in _SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # As it is under nohup.
            signal.signal(number, interrupt)
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False)
    threading.Thread(target=_end_if_stuck, args=(reader,), daemon=True).start()
    try:
        yield
    finally:
        signal.set_wakeup_fd(-1)
        writer.close()
        if received:
            sys.exit(128 + received[0])


def _end_if_stuck(signal_numbers: socket.socket) -> None:
    """Python runs no signal handler while a driver hangs, and the signal must still end us."""
    with signal_numbers:
        while arrived := signal_numbers.recv(1):
            if arrived[0] in _SIGNALS:
                time.sleep(_TIDYING_S)
                os._exit(128 + arrived[0])
