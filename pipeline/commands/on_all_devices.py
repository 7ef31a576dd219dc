"""`on_all_devices`: `run`, `capture` or `sweep` on every device."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from ..backends import Device, DeviceChoice
from ..backends.all_devices import Attempts, Result, on_cluster_devices, on_local_devices
from ..backends.variant_options import parse_variant
from ..captures.failures import record_failure
from ..captures.operands import kernels_asked, with_inputs_opened
from ..exceptions import InputError
from ..parallel import child
from ..warehouse import Warehouse
from .sweep import sweep

_VARIANT = inspect.signature(parse_variant).parameters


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
    distinct device that its workers have. A `device` then limits each worker to its best match.
    """
    if cluster is not None and "cluster" not in inspect.signature(job).parameters:
        raise InputError("only `capture` and `sweep` can run on a cluster's devices")
    if cluster is None and "device" in options:
        raise InputError("on_all_devices chooses the devices: leave out `device`")
    child.time_limit(timeout)
    device = options.pop("device", None)
    with with_inputs_opened(options) as keywords:
        recording, job = partial(recording_crash, job, keywords), partial(job, **keywords)
        if cluster is None:
            attempts = on_local_devices(job, timeout, recording)
        else:
            wanted = "all" if device is None else device
            shared = Warehouse.at(options.get("warehouse")).root
            attempts = on_cluster_devices(job, cluster, wanted, shared, timeout)
    if not (attempts.done or attempts.failed or attempts.unlisted):
        raise InputError("every device was skipped, so nothing was run")
    return attempts


@contextmanager
def recording_crash(
    job: Callable[..., object], options: Mapping[str, Any], device: DeviceChoice | Device
) -> Iterator[None]:
    """Store the crash of a child process that runs the job, since the child itself cannot."""
    try:
        yield
    except child.Crash as crash:
        variant = parse_variant(**{name: options[name] for name in _VARIANT if name in options})
        target, is_sweep = Warehouse.at(options.get("warehouse")), job is sweep
        record_failure(target, device, variant, kernels_asked(options), crash, is_sweep=is_sweep)
        raise
