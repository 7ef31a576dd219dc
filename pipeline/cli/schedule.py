"""Running a job again and again, until the process is told to stop."""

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
    """Raised wherever the job has got to. Every write is safe to abandon, and tidies up."""


def repeat(job: Callable[[], None], every: str) -> None:
    """Start a round so often, or as soon as the last has ended. A bad one is only reported."""
    period_s = parse_duration(every)
    if period_s <= 0:
        raise InputError(f"expected --every to be longer than nothing; found {every!r}")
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
            except Exception as error:  # A library may hand `_Stop` back as an error of its own.
                if not stopping:
                    expected = isinstance(error, UlpmapError | OSError)
                    log.error("in this round: %s", error if expected else repr(error))
            sys.stdout.flush()
            if not stopping:
                time.sleep(max(started + period_s - time.monotonic(), 0))
    except _Stop:
        pass
    finally:
        for number, handler in zip(_SIGNALS, before, strict=True):
            signal.signal(number, handler)
    log.info("stopped")
