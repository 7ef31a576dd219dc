"""`on_all_devices`: `run`, `capture` or `sweep` on every device."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from ..backends.all_devices import Attempts, Result, on_cluster_devices, on_local_devices
from ..captures.operands import with_inputs_opened
from ..exceptions import InputError
from ..parallel import child
from ..warehouse import Warehouse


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
        job = partial(job, **keywords)
        if cluster is None:
            attempts = on_local_devices(job, timeout)
        else:
            wanted = "all" if device is None else device
            shared = Warehouse.at(options.get("warehouse")).root
            attempts = on_cluster_devices(job, cluster, wanted, shared, timeout)
    if not (attempts.done or attempts.failed or attempts.unlisted):
        raise InputError("every device was skipped, so nothing was run")
    return attempts
