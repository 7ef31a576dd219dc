"""One job on every device, each in a process of its own: this machine's in turn, or a fleet's."""

import inspect
import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

from .. import backends, catalogue
from ..backends import Device, child_session, python_function
from ..backends.build import Unsuited
from ..backends.cluster_devices import ALL, Team, fleet_at
from ..corpus import ReadOptions
from ..exceptions import InputError, SystemFailure, UlpmapError
from ..parallel import child
from ..parallel.progress import progress, watched
from ..query.run_names import opened
from ..warehouse import Warehouse

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_BAR_STEPS = 1000
_LEAVING_S = 5
_MOST_TEAMS_AT_ONCE = 64
_LEADER = "ulpmap on "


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
    job: Callable[..., Result],
    /,
    *,
    timeout: float = child.TIMEOUT_S,
    cluster: str | None = None,
    **options: Any,
) -> Attempts[Result]:
    """Call `run`, `capture` or `sweep`, with these options, on every device.

    A device that fails, or makes no progress for `timeout` seconds, raises nothing and does not
    stop the others. Raises InputError for options that are wrong, or that suit no device.

    With `cluster`, a Dask scheduler's address, `capture` or `sweep` is called once for each
    distinct device that its workers have; given a `device`, among each worker's best that fits it.
    """
    if cluster is not None and "cluster" not in inspect.signature(job).parameters:
        raise InputError("only `capture` and `sweep` can run on a cluster's devices")
    if cluster is None and "device" in options:
        raise InputError("on_all_devices chooses the devices: leave out `device`")
    child.time_limit(timeout)
    with ExitStack() as stack:
        options = _with_inputs_read(options, stack)
        if cluster is None:
            attempts = _attempt_each(partial(job, **options), timeout)
        else:
            wanted, target = options.pop("device", None), Warehouse.at(options.get("warehouse"))
            attempts = _attempt_fleet(partial(job, **options), cluster, wanted, target, timeout)
    if not (attempts.done or attempts.failed or attempts.unlisted):
        raise InputError("every device was skipped, so nothing was run")
    return attempts


def on_one_device(
    job: Callable[..., Result], device: str | None, timeout: float | None, /, **options: Any
) -> Result:
    """Call a job as the command line does: the user's own code runs in a child."""
    if device is not None and python_function.is_named_by(device):
        with child_session.connect(device, child.time_limit(timeout)) as session:
            return job(device=session, **options)
    source, is_own = options.get("source"), options.get("source") or options.get("expr")
    if not is_own and timeout is not None:
        raise InputError(
            "--timeout goes with --device all, --device python:MODULE:FUNCTION, --expr, "
            "--source or --cluster"
        )
    if not is_own or (source and not Path(source).is_file()):  # No child could read our pipe.
        return job(device=device, **options)
    timeout_s = child.time_limit(timeout)
    with ExitStack() as stack:
        options = _with_inputs_read(options, stack) | {"source": source and Path(source).resolve()}
        code = f"{options['entry']} of {source}" if source else "your expression"
        with child.naming(f"running {code} failed"):
            return _watched(partial(job, device=device, **options), timeout_s, echoes=True)


def _with_inputs_read(options: dict[str, Any], stack: ExitStack) -> dict[str, Any]:
    """Read once, and here: `latest` changes as runs are stored, and standard input runs dry."""
    kernels = options.get("kernels") or ()
    if options.get("inputs") is None:
        catalogue.select(kernels)  # A wrong name need not wait for the devices.
        return options
    reading = {name: options[name] for name in options.keys() & ReadOptions.__optional_keys__}
    replayed = opened(options["inputs"], options.get("warehouse"), kernels=kernels, **reading)
    others = {name: value for name, value in options.items() if name not in reading}
    return others | {"inputs": stack.enter_context(replayed)}


def _attempt_each(job: Callable[..., Result], timeout_s: float) -> Attempts[Result]:
    found = backends.survey(min(timeout_s, backends.LISTING_TIMEOUT_S))
    attempts = Attempts[Result](unlisted=found.crashed)
    for device in found.devices:
        log.info("running on %s", device)
        _record(attempts, device, partial(_watched, partial(_serve, job, device), timeout_s))
    return attempts


def _attempt_fleet(
    job: Callable[..., Result],
    address: str,
    wanted: str | None,
    target: Warehouse,
    timeout_s: float,
) -> Attempts[Result]:
    """All at once. Each has a thread here, which waits for its workers and stores its run."""

    def lead(team: Team) -> Result:
        threading.current_thread().name = _LEADER + str(team.device)
        return job(cluster=team)

    with (
        ThreadPoolExecutor(_MOST_TEAMS_AT_ONCE) as leaders,
        # Left first, so that a leader that is stuck has nothing left to wait for.
        fleet_at(address, ALL if wanted is None else wanted, target, timeout_s) as fleet,
        _naming_devices(),
    ):
        attempts = Attempts[Result](unlisted=fleet.unlisted)
        for team in fleet.teams:
            log.info("running on %s", team.device)
        if len(fleet.teams) == 1:
            (team,) = fleet.teams
            _record(attempts, team.device, partial(job, cluster=team))
            return attempts
        started = [(team.device, leaders.submit(lead, team)) for team in fleet.teams]
        try:
            for device, outcome in watched(started, "devices"):
                _record(attempts, device, outcome.result)
        finally:
            # Dask prints a traceback if a thread uses its client while that closes.
            fleet.call_off()
            wait([outcome for _, outcome in started], _LEAVING_S)
    return attempts


@contextmanager
def _naming_devices() -> Iterator[None]:
    """Notes on several devices come mixed, so each must say which it is about."""

    def name_device(record: logging.LogRecord) -> bool:
        if record.threadName and record.threadName.startswith(_LEADER):
            device = record.threadName.removeprefix(_LEADER)
            record.msg, record.args, record.threadName = f"{device}: {record.getMessage()}", (), ""
        return True

    handlers = [*logging.getLogger("ulpmap").handlers, *logging.getLogger().handlers]
    for handler in handlers:
        handler.addFilter(name_device)
    try:
        yield
    finally:
        for handler in handlers:
            handler.removeFilter(name_device)


def _record(attempts: Attempts[Result], device: Device, outcome: Callable[[], Result]) -> None:
    try:
        attempts.done[device] = outcome()
    except Unsuited as reason:
        log.warning("%s is skipped: %s", device, reason)
        attempts.skipped[device] = str(reason)
    except UlpmapError as failure:
        # Wrong options are wrong on the first device. Later, no stored run may go unreported.
        if isinstance(failure, InputError) and not attempts.done:
            raise
        log.warning("%s failed: %s", device, failure)
        attempts.failed[device] = str(failure)


def _watched(job: Callable[[], Result], timeout_s: float, *, echoes: bool = False) -> Result:
    """Call it in a child process, and show its progress here."""
    with progress(_BAR_STEPS) as advance, child.Child(echoes=echoes) as process:
        shown = 0

        def watch(label: str, share: float) -> None:
            nonlocal shown
            steps = round(share * _BAR_STEPS)
            advance(label, steps - shown)
            shown = steps

        return process.call(job, timeout_s=timeout_s, watcher=watch)


def _serve(job: Callable[..., Result], device: Device) -> Result:
    """Runs in the child, where the backend lists its devices afresh."""
    if device not in backends.devices_of(device.backend):
        raise SystemFailure("it is no longer listed as it was")
    return job(device=device.selector)
