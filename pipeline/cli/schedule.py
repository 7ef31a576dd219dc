"""The schedule of `refresh --every`: repeat a job until SIGTERM or SIGINT."""

import logging
import signal
import sys
import time
from collections.abc import Callable

from ..exceptions import InputError, UlpmapError
from ..lanes.times import parse_duration

log = logging.getLogger(__name__)

_SIGNALS = (signal.SIGTERM, signal.SIGINT)


class _Stop(BaseException):
    """Interrupts the job at any point. That is safe, since a write is published only when whole."""


def repeat(job: Callable[[], None], every: str) -> None:
    """Start a round once each period, or when the last has ended. A failed round is only logged."""
    period_s = parse_duration(every)
    if period_s <= 0:
        raise InputError(f"expected --every to be more than zero; found {every!r}")
    stopping = False

    def stop(*_: object) -> None:
        nonlocal stopping
        if not stopping:
            stopping = True
            raise _Stop

    before = [signal.signal(number, stop) for number in _SIGNALS]
    try:
        while not stopping:
            started = time.monotonic()
            try:
                job()
            except Exception as error:  # A library may wrap `_Stop` in an error of its own.
                if not stopping:
                    expected = isinstance(error, UlpmapError | OSError)
                    log.error("this round failed: %s", error if expected else repr(error))
            sys.stdout.flush()
            if not stopping:
                time.sleep(max(started + period_s - time.monotonic(), 0))
    except _Stop:
        pass
    finally:
        for number, handler in zip(_SIGNALS, before, strict=True):
            signal.signal(number, handler)
    log.info("stopped")
