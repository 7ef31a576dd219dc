"""Sharing a device among workers: any number may build and check, but one that times is alone."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Turns:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._working = self._timing = 0
        self._timer = threading.Lock()

    @contextmanager
    def together(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._timing)
            self._working += 1
        try:
            yield
        finally:
            with self._changed:
                self._working -= 1
                self._changed.notify_all()

    @contextmanager
    def alone(self) -> Iterator[None]:
        with self._changed:
            self._timing += 1
            self._changed.wait_for(lambda: not self._working)
        try:
            with self._timer:
                yield
        finally:
            with self._changed:
                self._timing -= 1
                self._changed.notify_all()
