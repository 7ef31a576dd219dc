"""The options and the output of `ulpmap ingest`."""

from typing import Annotated

import typer

from . import options as opt
from .options import Format


def command(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="Files, folders, or - for standard input."),
    ],
    device: opt.StatedDevice = None,
    backend: opt.StatedText = None,
    driver: opt.StatedText = None,
    host: opt.StatedText = None,
    options: opt.StatedText = None,
    subnormals: opt.StatedSubnormals = None,
    device_profile: opt.StatedDeviceProfile = None,
    captured_at: Annotated[
        str | None, typer.Option(metavar="DATE", help="For files with no date. Default zone: UTC.")
    ] = None,
    labels: opt.StatedLabels = None,
    path_pattern: opt.PathPattern = None,
    values: opt.Values = None,
    round_float64: opt.RoundFloat64 = False,
    empty_is_nan: opt.EmptyIsNan = False,
    encoding: opt.Encoding = None,
    kernel: opt.TableKernel = None,
    strict: opt.StrictFiles = False,
    cluster: opt.Cluster = None,
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Store the runs that corpus files hold. If a file is refused, store the rest and exit 2."""
    from ..commands.ingest import ingest
    from ..fleet.ingestion import require_none_refused
    from .output import print_records

    results = ingest(
        paths,
        device=device,
        backend=backend,
        driver=driver,
        host=host,
        options=options,
        subnormals=subnormals,
        device_profile=device_profile,
        captured_at=captured_at,
        labels=labels or (),
        path_pattern=path_pattern,
        kernel=kernel,
        strict=strict,
        cluster=cluster,
        warehouse=warehouse,
        **opt.reading(values, round_float64, empty_is_nan, encoding),
    )
    columns = ("file", "status", "run_id", "device", "lanes", "rejected", "skipped", "error")
    rows: list[tuple[object, ...]] = []
    for result in results:
        run, counts = result.run, (result.rejected, result.skipped)
        cells = (run.run_id, run.provenance.device, run.lanes, *counts) if run else (None,) * 5
        rows.append((result.file, result.status, *cells, result.error))
    # In a table the errors are left out, since standard error has already shown them.
    print_records(columns[:-1] if form is Format.TABLE else columns, rows, form)
    require_none_refused(results)
