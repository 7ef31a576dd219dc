"""The options and the output of `ulpmap ingest`."""

from typing import TYPE_CHECKING, Annotated

import typer

from ..exceptions import InputError
from . import options as opt
from .options import Format

if TYPE_CHECKING:
    from ..commands.ingest import Ingested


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
        str | None,
        typer.Option(metavar="DATE", help="For files that do not state it. UTC if no zone."),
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
    """Store the runs in corpus files. Exits 2 if any file is refused, after storing the rest."""
    from ..commands.ingest import ingest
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
    rows = [
        (
            r.file,
            r.status,
            r.run.run_id,
            r.run.provenance.device,
            r.run.lanes,
            r.rejected,
            r.skipped,
            None,
        )
        if r.run
        else (r.file, r.status, *[None] * 5, r.error)
        for r in results
    ]
    print_records(columns[:-1] if form is Format.TABLE else columns, rows, form)
    require_none_refused(results)


def require_none_refused(results: list["Ingested"]) -> None:
    if refused := sum(result.status == "refused" for result in results):
        files = len({result.file for result in results})
        rest = "; the rest are stored" if refused < files else ""
        raise InputError(f"{refused:,} of {files:,} file(s) refused{rest}")
