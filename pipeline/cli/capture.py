"""The options and the output of `ulpmap capture`."""

import typer

from . import options as opt
from .options import Format


def command(
    context: typer.Context,
    device: opt.Device = None,
    timeout: opt.Timeout = None,
    kernels: opt.Kernels = None,
    width: opt.Width = 1,
    options: opt.BuildOptions = "",
    native: opt.Native = False,
    expr: opt.Expr = None,
    source: opt.Source = None,
    entry: opt.Entry = None,
    lanes: opt.Lanes = None,
    seed: opt.Seed = None,
    inputs: opt.Inputs = None,
    values: opt.Values = None,
    round_float64: opt.RoundFloat64 = False,
    empty_is_nan: opt.EmptyIsNan = False,
    encoding: opt.Encoding = None,
    every: opt.Every = None,
    cluster: opt.ClusterDevices = None,
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Run kernels on a device and store the run."""
    from ..commands.capture import capture
    from .device_jobs import job_keywords, on_chosen_devices
    from .output import print_records

    results = on_chosen_devices(capture, **job_keywords(context))
    rows = []
    for stored in results.done:
        stated = stored.provenance
        row = (stored.run_id, stated.backend, stated.device, stated.driver)
        rows.append((*row, len(stored.kernels), stored.lanes))
    columns = ("run_id", "backend", "device", "driver", "kernels", "lanes")
    print_records(columns, rows, form)
    results.require_complete(results.done)
