"""`--device all`: one job on every device in turn, each in a process of its own."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar

from .. import backends
from ..backends import Device, child
from ..exceptions import InputError, SystemFailure, UlpmapError
from .building import Unsuited
from .progress import progress
from .resolving import opened

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_LONGEST_TIMEOUT_S = 1_000_000
_BAR_STEPS = 1000


@dataclass(frozen=True)
class Attempts(Generic[Result]):
    """What became of each device, best first."""

    #: What the job returned. A run here may still lack kernels, which its `failures` name.
    done: dict[Device, Result] = field(default_factory=dict)
    #: Why each device that has no such variant, or does not compile the user's code, was left out.
    skipped: dict[Device, str] = field(default_factory=dict)
    #: How each device that crashed, hung or could run nothing failed.
    failed: dict[Device, str] = field(default_factory=dict)
    #: The same for backends that could not even list their devices.
    unlisted: dict[str, str] = field(default_factory=dict)


def on_all_devices(
    job: Callable[..., Result], /, *, timeout: float = child.TIMEOUT_S, **options: Any
) -> Attempts[Result]:
    """Call `run`, `capture` or `sweep`, with these options, on every device.

    A device that fails, or makes no progress for `timeout` seconds, raises nothing and does not
    stop the others. Raises InputError for options that are wrong, or that suit no device.
    """
    if "device" in options:
        raise InputError("on_all_devices chooses the devices: leave out `device`")
    if not 0 < timeout <= _LONGEST_TIMEOUT_S:
        raise InputError(
            f"expected --timeout above 0 and up to {_LONGEST_TIMEOUT_S:,} s; found {timeout:g}"
        )
    with ExitStack() as stack:
        if options.get("inputs") is not None:
            # Read once: `latest` changes as runs are stored, and standard input runs dry.
            replayed = opened(options["inputs"], options.get("warehouse"))
            options["inputs"] = stack.enter_context(replayed)
        attempts = _attempt_each(partial(job, **options), timeout)
    if not (attempts.done or attempts.failed or attempts.unlisted):
        raise InputError("every device was skipped, so nothing was run")
    return attempts


def _attempt_each(job: Callable[..., Result], timeout_s: float) -> Attempts[Result]:
    found = backends.survey(min(timeout_s, backends.LISTING_TIMEOUT_S))
    attempts = Attempts[Result](unlisted=found.crashed)
    for device in found.devices:
        log.info("running on %s", device)
        try:
            attempts.done[device] = _attempt(job, device, timeout_s)
        except Unsuited as reason:
            log.warning("%s is skipped: %s", device, reason)
            attempts.skipped[device] = str(reason)
        except UlpmapError as failure:
            # Wrong options are wrong on the first device. Later, no stored run may go unreported.
            if isinstance(failure, InputError) and not attempts.done:
                raise
            log.warning("%s failed: %s", device, failure)
            attempts.failed[device] = str(failure)
    return attempts


def _attempt(job: Callable[..., Result], device: Device, timeout_s: float) -> Result:
    with progress(_BAR_STEPS) as advance:
        shown = 0

        def watch(label: str, share: float) -> None:
            nonlocal shown
            steps = round(share * _BAR_STEPS)
            advance(label, steps - shown)
            shown = steps

        return child.call(partial(_serve, job, device), timeout_s=timeout_s, watcher=watch)


def _serve(job: Callable[..., Result], device: Device) -> Result:
    """Runs in the child, where the backend lists its devices afresh."""
    if device not in backends.devices_of(device.backend):
        raise SystemFailure("it is no longer listed as it was")
    return job(device=device.selector)
