"""The options and the output of `ulpmap capture`."""

from typing import Unpack

from . import options as opt
from .options import Format


class Options(opt.Capturing, total=False):
    cluster: opt.ClusterDevices


def command(form: opt.OutputFormat = Format.TABLE, **keywords: Unpack[Options]) -> None:
    """Run kernels on a device and store the run."""
    from ..commands.capture import capture
    from .device_jobs import on_chosen_devices
    from .layout import Narrowing
    from .output import print_records

    results = on_chosen_devices(capture, **keywords)
    rows = []
    for stored in results.done:
        stated = stored.provenance
        row = (stored.run_id, stated.backend, stated.device, stated.driver)
        rows.append((*row, len(stored.kernels), stored.lanes))
    columns = ("run_id", "backend", "device", "driver", "kernels", "lanes")
    print_records(columns, rows, form, Narrowing(below=["driver"], wrapping=["device"]))
    results.require_complete(results.done)
