"""Storing the fact that a capture or a sweep gave no run, so that `status` can show it."""

import socket
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime

from .. import backends
from ..backends import Device, DeviceChoice, Variant
from ..backends.contract import UnsupportedVariant
from ..catalogue import Catalogue, Kernel
from ..exceptions import NoKernelRan, SystemFailure, UlpmapError
from ..floats import F32
from ..lanes import Provenance
from ..lanes.identity import content_id
from ..query.run_filters import RunFilters
from ..warehouse import Facts, Warehouse, index
from ..warehouse.failures import Failure


@contextmanager
def recording_failure(
    target: Warehouse,
    device: DeviceChoice,
    variant: Variant,
    kernels: Collection[Kernel] = (),
    *,
    is_sweep: bool,
    sweep_range: str | None = None,
) -> Iterator[DeviceChoice]:
    """Store a failure of this machine's device in the block, and then raise it.

    The block must use the device that it is given. The record has the format and the definitions of
    `kernels`, as the run would have had.
    """
    if callable(device) or (isinstance(device, str) and backends.names_user_code(device)):
        device = backends.connect(device, variant)  # It has no name until it is loaded.
    try:
        yield device
    except (SystemFailure, backends.UnknownDevice, UnsupportedVariant) as error:
        record_failure(
            target, device, variant, kernels, error, is_sweep=is_sweep, sweep_range=sweep_range
        )
        raise


def record_failure(
    target: Warehouse,
    device: DeviceChoice | Device,
    variant: Variant,
    kernels: Collection[Kernel],
    error: UlpmapError,
    *,
    is_sweep: bool,
    sweep_range: str | None = None,
) -> None:
    """This makes no new warehouse, and raises no error of its own that would hide the first."""
    with suppress(UlpmapError):
        if target.exists() and (stated := _expected_device(target, device, error)):
            stated = replace(
                stated,
                host=socket.gethostname(),
                options=variant.options,
                width=variant.width,
                form=variant.form,
                source=variant.stored_source,
                computed_in=F32.name if variant.via_f32 else None,
            ).with_catalogue(Catalogue.holding(kernels))
            if isinstance(error, UnsupportedVariant) and not _has_worked(target, stated, kernels):
                return  # The command was mistyped, or asked for what the device never had.
            now = datetime.now(UTC)
            key = content_id(stated.to_json(), now.isoformat())
            failed = error.kernels if isinstance(error, NoKernelRan) else ()
            names = failed or [kernel.name for kernel in kernels]
            details = is_sweep, names, sweep_range, bool(failed)
            failure = Failure(key, now, stated, str(error), None, *details)
            index.publish(target, [failure.to_fact()])


def _expected_device(
    target: Warehouse, device: DeviceChoice | Device, failure: Exception
) -> Provenance | None:
    """What is known of the device. None for a mistyped name, or a first try of the user's code."""
    if device is None:
        return Provenance()
    assert not callable(device)
    if not isinstance(device, str):
        found = device if isinstance(device, Device) else device.device
        stated = Provenance(found.backend, found.name)
        is_users = found.backend in backends.USER_CODE_BACKENDS
        return stated if not is_users or _has_run_here(target, stated) else None
    if isinstance(failure, backends.UnknownDevice):  # It has gone, if this host has run it before.
        filters = RunFilters(device=device, host=socket.gethostname())
        earlier = filters.select(Facts.of(target, quiet=True).all_runs)
        return (
            Provenance(earlier[-1].provenance.backend, earlier[-1].provenance.device)
            if earlier
            else None
        )
    with suppress(UlpmapError):
        return _expected_device(target, backends.matching(device)[0], failure)
    return Provenance(backend=device.partition(":")[0].strip().lower())


def _has_run_here(target: Warehouse, device: Provenance) -> bool:
    wanted = device.backend, device.model, socket.gethostname()
    earlier = (run.provenance for run in Facts.of(target, quiet=True).runs())
    return any((each.backend, each.model, each.host) == wanted for each in earlier)


def _has_worked(target: Warehouse, stated: Provenance, kernels: Collection[Kernel]) -> bool:
    """Whether this host has run one of the kernels in this way, if only from an earlier source."""

    def setup(of: Provenance) -> tuple[object, ...]:
        variant = of.options, of.width, of.form, of.dtype, of.computed_in, bool(of.source)
        return of.backend, of.model, of.host, *variant

    return any(
        setup(run.provenance) == setup(stated) and any(k.name in run.arities for k in kernels)
        for run in Facts.of(target, quiet=True).runs()
    )
