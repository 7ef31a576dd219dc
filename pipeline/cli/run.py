"""The options and the output of `ulpmap run`."""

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
    by: opt.By = None,
    range: opt.Range = None,
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Run kernels on a device, judge them against the oracle, and print their errors."""
    from ..commands.run import run
    from .device_jobs import job_keywords, on_chosen_devices
    from .device_results import RunTable, print_run_tables

    results = on_chosen_devices(run, **job_keywords(context))
    tables = [
        RunTable(outcome.run, outcome.stats.rows.to_arrow(), outcome.stats.sources)
        for outcome in results.done
    ]
    print_run_tables(tables, form, name_devices=results.is_of_all_devices)
    results.require_complete(outcome.run for outcome in results.done)
