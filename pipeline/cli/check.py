"""The options and the output of `ulpmap check`."""

from pathlib import Path
from typing import Annotated

import typer

from . import options as opt
from .options import Format


def command(
    run: opt.RunArgument,
    profile: opt.Profile = None,
    kernels: opt.Kernels = None,
    known_failures: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Failures to expect, by device and driver, in TOML."),
    ] = None,
    expect: Annotated[
        str | None,
        typer.Option(metavar="RUN", help="Fail unless all of this run's inputs are here."),
    ] = None,
    allow_rejects: opt.AllowRejects = False,
    allow_unknown_kernels: opt.AllowUnknownKernels = False,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML.")
    ] = None,
    values: opt.Values = None,
    round_float64: opt.RoundFloat64 = False,
    empty_is_nan: opt.EmptyIsNan = False,
    encoding: opt.Encoding = None,
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Judge a run by a specification's tolerances. Exits 1 unless it is within them."""
    from ..commands.check import check
    from .tables.check import print_verdicts

    result = check(
        run,
        profile=profile,
        kernels=kernels or (),
        known_failures=known_failures,
        expect=expect,
        allow_rejects=allow_rejects,
        allow_unknown_kernels=allow_unknown_kernels,
        junit=junit,
        warehouse=warehouse,
        **opt.reading(values, round_float64, empty_is_nan, encoding),
    )
    print_verdicts(result.rows.to_arrow(), *result.sources, result.objections, form, result.skipped)
    if not result.passed:
        raise typer.Exit(1)
