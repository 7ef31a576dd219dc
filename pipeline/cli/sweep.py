"""The options and the output of `ulpmap sweep`."""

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
    range: opt.SweptRange = None,
    order: opt.VectorOrder = opt.Order.MIXED,
    lanes: opt.SearchLanes = None,
    seed: opt.Seed = None,
    by: opt.By = None,
    profile: opt.Profile = None,
    cluster: opt.ClusterDevices = None,
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Judge every input of unary kernels, or search those of the others."""
    from ..analysis.stats import sweep_stats
    from ..commands.sweep import sweep
    from ..query import run_names
    from .device_jobs import job_keywords, on_chosen_devices
    from .device_results import RunTable, print_run_tables, print_sweep_verdicts

    results = on_chosen_devices(sweep, **job_keywords(context, without=["by"]))
    tables = [
        RunTable(
            swept.run,
            sweep_stats.statistics(swept.run, by.value) if by else swept.rows,
            [run_names.describe(swept.run, swept.run)],
            [f"\ncompiled in {swept.compile_seconds:.2f} s; swept in {swept.sweep_seconds:.3f} s"],
        )
        for swept in results.done
    ]
    if profile is None or form is Format.TABLE:
        print_run_tables(tables, form, name_devices=results.is_of_all_devices)
    if profile is not None:
        print_sweep_verdicts(results.done, form, name_devices=results.is_of_all_devices)
    results.require_complete(swept.run for swept in results.done)
    if any(swept.objections for swept in results.done):
        raise typer.Exit(1)
