"""The options and the output of `ulpmap diff`."""

from typing import Annotated

import typer

from . import options as opt
from .options import Format

_LANES_IN_A_TABLE = 20


def command(
    left: opt.RunArgument,
    right: opt.OtherRun = None,
    kernels: opt.Kernels = None,
    common: Annotated[bool, typer.Option("--common", help="Look only at shared inputs.")] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit 2 if anything at all is left out.")
    ] = False,
    allow_rejects: opt.AllowRejects = False,
    allow_unknown_kernels: opt.AllowUnknownKernels = False,
    same_device: Annotated[
        bool, typer.Option("--same-device", help="Exit 2 unless both runs are of one device model.")
    ] = False,
    skip_other_device: Annotated[
        bool, typer.Option("--skip-other-device", help="With --same-device, exit 0 on another.")
    ] = False,
    limit: Annotated[
        int | None,
        typer.Option(metavar="N", help="Lanes to print. Default: 20 in a table, otherwise all."),
    ] = None,
    values: opt.Values = None,
    round_float64: opt.RoundFloat64 = False,
    empty_is_nan: opt.EmptyIsNan = False,
    encoding: opt.Encoding = None,
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Compare two runs bit for bit, or one with the reference. Exits 1 on any difference."""
    from ..commands.diff import diff
    from .tables.diff import print_diff

    if limit is None and form is Format.TABLE:
        limit = _LANES_IN_A_TABLE
    result = diff(
        left,
        right,
        kernels=kernels or (),
        common=common,
        strict=strict,
        allow_rejects=allow_rejects,
        allow_unknown_kernels=allow_unknown_kernels,
        same_device=same_device,
        skip_other_device=skip_other_device,
        limit=limit,
        warehouse=warehouse,
        **opt.reading(values, round_float64, empty_is_nan, encoding),
    )
    print_diff(result, form)
    if result.differences:
        raise typer.Exit(1)
