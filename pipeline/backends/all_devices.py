"""Running one job on every device: on this machine's one by one, or on a cluster's all at once."""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar

from .. import backends
from ..exceptions import InputError, SystemFailure, UlpmapError
from ..parallel.progress import call_in_child, with_progress
from .cluster_devices import WorkerGroup, worker_groups
from .contract import Device, UnsupportedVariant

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_CANCEL_TIMEOUT_S = 5
_MOST_DEVICES_AT_ONCE = 64
_THREAD_PREFIX = "ulpmap on "


@dataclass(frozen=True)
class Attempts(Generic[Result]):
    """What happened on each device, best device first."""

    #: What the job returned. A run here may still lack kernels, which its `failures` name.
    done: dict[Device, Result] = field(default_factory=dict)
    #: The reason, for each device that lacks the variant or cannot compile the user's code.
    skipped: dict[Device, str] = field(default_factory=dict)
    #: The error, for each device that crashed, hung or could run no kernel.
    failed: dict[Device, str] = field(default_factory=dict)
    #: The error, for each backend that could not even list its devices.
    unlisted: dict[str, str] = field(default_factory=dict)


def on_local_devices(
    job: Callable[..., Result],
    timeout_s: float,
    around: Callable[[Device], AbstractContextManager[None]],
) -> Attempts[Result]:
    """Call `job(device=...)` for each device, in a new child process, within `around(device)`."""

    def call(device: Device) -> Result:
        with around(device):
            return call_in_child(partial(_call, job, device), timeout_s)

    found = backends.survey(min(timeout_s, backends.LISTING_TIMEOUT_S))
    attempts = Attempts[Result](unlisted=found.crashed)
    for device in found.devices:
        log.info("running on %s", device)
        _attempt(attempts, device, partial(call, device))
    return attempts


def on_cluster_devices(
    job: Callable[..., Result], address: str, wanted: str, shared: Path, timeout_s: float
) -> Attempts[Result]:
    """Call `job(cluster=...)` for each distinct device, each in a thread of this process."""

    def run_in_thread(group: WorkerGroup) -> Result:
        threading.current_thread().name = _THREAD_PREFIX + str(group.device)
        return job(cluster=group)

    with (
        ThreadPoolExecutor(_MOST_DEVICES_AT_ONCE) as threads,
        # The connection closes before the pool does, which frees any thread that is stuck on it.
        worker_groups(address, wanted, shared, timeout_s) as (groups, unlisted),
        _device_names_in_log(),
    ):
        attempts = Attempts[Result](unlisted=unlisted)
        for group in groups:
            log.info("running on %s", group.device)
        if len(groups) == 1:  # The main thread can show the job's own progress bar.
            _attempt(attempts, groups[0].device, partial(job, cluster=groups[0]))
            return attempts
        futures = {group: threads.submit(run_in_thread, group) for group in groups}
        try:
            for group in with_progress(groups, "devices"):
                _attempt(attempts, group.device, futures[group].result)
        finally:
            # Dask prints a traceback if a thread uses the client while it closes.
            for group in groups:
                group.workers.cancel()
            wait(futures.values(), _CANCEL_TIMEOUT_S)
    return attempts


@contextmanager
def _device_names_in_log() -> Iterator[None]:
    """The threads' log messages are interleaved, so begin each with the name of its device."""

    def add_name(record: logging.LogRecord) -> bool:
        if record.threadName and record.threadName.startswith(_THREAD_PREFIX):
            device = record.threadName.removeprefix(_THREAD_PREFIX)
            record.msg, record.args, record.threadName = f"{device}: {record.getMessage()}", (), ""
        return True

    handlers = [*logging.getLogger("ulpmap").handlers, *logging.getLogger().handlers]
    for handler in handlers:
        handler.addFilter(add_name)
    try:
        yield
    finally:
        for handler in handlers:
            handler.removeFilter(add_name)


def _attempt(attempts: Attempts[Result], device: Device, call: Callable[[], Result]) -> None:
    try:
        attempts.done[device] = call()
    except UnsupportedVariant as reason:
        log.warning("%s is skipped: %s", device, reason)
        attempts.skipped[device] = str(reason)
    except UlpmapError as failure:
        # Bad options show on the first device. Raising later would hide the runs already stored.
        if isinstance(failure, InputError) and not attempts.done:
            raise
        log.warning("%s failed: %s", device, failure)
        attempts.failed[device] = str(failure)


def _call(job: Callable[..., Result], device: Device) -> Result:
    """This runs in the child, where the backend lists its devices again."""
    if device not in backends.devices_of(device.backend):
        raise SystemFailure("the device has gone, or has changed since it was listed")
    return job(device=device.selector)
