"""Commands that need a device."""

import typer

from . import options as opt
from .options import Format


def run(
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
    every: opt.Every = None,
    by: opt.By = None,
    range: opt.Range = None,
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Run kernels on a device, judge them against the oracle, and print the map."""
    from ..commands import run as main_job
    from .device_results import Map, perform, print_maps

    results = perform(
        main_job.run,
        device,
        timeout,
        kernels=kernels or (),
        width=width,
        options=options,
        native=native,
        expr=expr,
        source=source,
        entry=entry,
        lanes=lanes,
        seed=seed,
        inputs=inputs,
        every=every,
        by=by.value if by else None,
        range=range,
        warehouse=warehouse,
        **opt.reading(values, round_float64, empty_is_nan),
    )
    maps = [
        Map(outcome.run, outcome.stats.rows.to_arrow(), outcome.stats.sources)
        for outcome in results.done
    ]
    print_maps(maps, form, name_devices=results.of_all)
    results.require_complete(outcome.run for outcome in results.done)


def capture(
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
    every: opt.Every = None,
    cluster: opt.Fleet = None,
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Run kernels on a device and store the run."""
    from ..commands import capture as capturing
    from .device_results import perform
    from .output import print_records

    results = perform(
        capturing.capture,
        device,
        timeout,
        cluster,
        kernels=kernels or (),
        width=width,
        options=options,
        native=native,
        expr=expr,
        source=source,
        entry=entry,
        lanes=lanes,
        seed=seed,
        inputs=inputs,
        every=every,
        warehouse=warehouse,
        **opt.reading(values, round_float64, empty_is_nan),
    )
    rows = []
    for stored in results.done:
        stated = stored.provenance
        row = (stored.run_id, stated.backend, stated.device, stated.driver)
        rows.append((*row, len(stored.kernels), stored.lanes))
    columns = ("run_id", "backend", "device", "driver", "kernels", "lanes")
    print_records(columns, rows, form)
    results.require_complete(results.done)


def sweep(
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
    cluster: opt.Fleet = None,
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Judge every input of unary kernels, or search those of the others."""
    from ..analysis.stats import sweep_stats
    from ..commands import sweep as sweeping
    from ..query import run_names
    from .device_results import Map, perform, print_gates, print_maps

    results = perform(
        sweeping.sweep,
        device,
        timeout,
        cluster,
        kernels=kernels or (),
        width=width,
        options=options,
        native=native,
        expr=expr,
        source=source,
        entry=entry,
        range=range,
        order=order.value,
        lanes=lanes,
        seed=seed,
        profile=profile,
        warehouse=warehouse,
    )
    maps = [
        Map(
            swept.run,
            sweep_stats.statistics(swept.run, by.value) if by else swept.rows,
            [run_names.describe(swept.run, swept.run)],
            [f"\ncompiled in {swept.compile_seconds:.2f} s; swept in {swept.sweep_seconds:.3f} s"],
        )
        for swept in results.done
    ]
    if profile is None or form is Format.TABLE:
        print_maps(maps, form, name_devices=results.of_all)
    if profile is not None:
        print_gates(results, form)
    results.require_complete(swept.run for swept in results.done)
    if any(swept.objections for swept in results.done):
        raise typer.Exit(1)


def devices(form: opt.OutputFormat = Format.TABLE, warehouse: opt.Warehouse = None) -> None:
    """List this machine's devices, best first."""
    from ..commands import devices as listing
    from .output import print_records

    rows = [(d.backend, d.name, d.type, d.driver, d.api, d.selector) for d in listing.devices()]
    print_records(("backend", "device", "device_type", "driver", "api", "selector"), rows, form)


def kernels(form: opt.OutputFormat = Format.TABLE, warehouse: opt.Warehouse = None) -> None:
    """List the catalogue."""
    from ..commands import devices as listing
    from .output import print_records

    rows = [(k.name, k.arity, k.kind.value, k.definition, k.aliases) for k in listing.kernels()]
    print_records(("kernel", "arity", "kind", "definition", "aliases"), rows, form)
