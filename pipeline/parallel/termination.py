"""Treating SIGTERM and SIGHUP like Ctrl-C, so that half-written files are removed on exit."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_CLEAN_UP_S = 20


@contextmanager
def clean_exit_on_signals() -> Iterator[None]:
    """Raise KeyboardInterrupt on a signal, and then exit with 128 plus the signal's number.

    Use this only in the main thread of ulpmap's own processes, and never in a library call.
    """
    received: list[int] = []

    def interrupt(number: int, frame: object) -> None:
        if not received:  # A second signal must not interrupt the clean-up.
            received.append(number)
            raise KeyboardInterrupt

    for number in _SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # nohup ignores SIGHUP.
            signal.signal(number, interrupt)
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False)
    threading.Thread(target=_exit_if_stuck, args=(reader,), daemon=True).start()
    try:
        yield
    finally:
        signal.set_wakeup_fd(-1)
        writer.close()
        if received:
            sys.exit(128 + received[0])


def _exit_if_stuck(signal_numbers: socket.socket) -> None:
    """Exit anyway if the clean-up never runs: Python handles no signal while a driver hangs."""
    with signal_numbers:
        while arrived := signal_numbers.recv(1):
            if arrived[0] in _SIGNALS:
                time.sleep(_CLEAN_UP_S)
                os._exit(128 + arrived[0])
