"""Commands that need a device."""

from typing import TYPE_CHECKING

from ..exceptions import SystemFailure
from . import options as opt
from .options import Format

if TYPE_CHECKING:
    from ..warehouse import Run


def run(
    device: opt.Device = None,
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
    every: opt.Every = None,
    by: opt.By = None,
    range: opt.Range = None,
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Run kernels on a device, judge them against the oracle, and print the map."""
    from ..jobs import main_job
    from .tables import print_stats

    outcome = main_job.run(
        device=device,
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
    )
    print_stats(outcome.stats.rows.to_arrow(), outcome.stats.sources, form)
    _require_complete(outcome.run)


def capture(
    device: opt.Device = None,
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
    every: opt.Every = None,
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Run kernels on a device and store the run."""
    from ..jobs import capturing
    from .output import print_records

    stored = capturing.capture(
        device=device,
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
    )
    stated = stored.provenance
    row = (stored.run_id, stated.backend, stated.device, stated.driver)
    columns = ("run_id", "backend", "device", "driver", "kernels", "lanes")
    print_records(columns, [(*row, len(stored.kernels), stored.lanes)], form)
    _require_complete(stored)


def sweep(
    device: opt.Device = None,
    kernels: opt.Kernels = None,
    width: opt.Width = 1,
    options: opt.BuildOptions = "",
    native: opt.Native = False,
    expr: opt.Expr = None,
    source: opt.Source = None,
    entry: opt.Entry = None,
    range: opt.Range = None,
    order: opt.VectorOrder = opt.Order.MIXED,
    lanes: opt.SearchLanes = None,
    seed: opt.Seed = None,
    by: opt.By = None,
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Judge every input of unary kernels, or search those of the others."""
    from ..jobs import resolving, sweep_views, sweeping
    from .output import print_heading
    from .tables import print_stats

    result = sweeping.sweep(
        device=device,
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
        warehouse=warehouse,
    )
    rows = sweep_views.statistics(result.run, by.value) if by else result.rows
    print_stats(rows, [resolving.describe(result.run, result.run)], form)
    times = f"compiled in {result.compile_seconds:.2f} s; swept in {result.sweep_seconds:.3f} s"
    print_heading([f"\n{times}"], form)
    _require_complete(result.run)


def devices(form: opt.OutputFormat = Format.TABLE, warehouse: opt.Warehouse = None) -> None:
    """List this machine's devices, best first."""
    from ..jobs import listing
    from .output import print_records

    rows = [(d.backend, d.name, d.type, d.driver) for d in listing.devices()]
    print_records(("backend", "device", "device_type", "driver"), rows, form)


def kernels(form: opt.OutputFormat = Format.TABLE, warehouse: opt.Warehouse = None) -> None:
    """List the catalogue."""
    from ..jobs import listing
    from .output import print_records

    rows = [(k.name, k.arity, k.kind.value, k.definition, k.aliases) for k in listing.kernels()]
    print_records(("kernel", "arity", "kind", "definition", "aliases"), rows, form)


def _require_complete(stored: "Run") -> None:
    if stored.failures:
        raise SystemFailure(f"the run is stored, but these failed: {', '.join(stored.failures)}")
