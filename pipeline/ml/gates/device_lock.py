"""A lock on a device. Any number of workers may build and check, but timing is exclusive."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class DeviceLock:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._working = self._timing = 0
        self._timer = threading.Lock()

    @contextmanager
    def shared(self) -> Iterator[None]:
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
    def exclusive(self) -> Iterator[None]:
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
