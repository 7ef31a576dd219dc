"""Commands that work on stored runs and corpus files."""

from typing import Annotated

import typer

from . import options as opt
from .options import Format

_LANES_IN_A_TABLE = 20


def diff(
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
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Compare two runs bit for bit, or one with the reference. Exits 1 on any difference."""
    from ..commands import diff as diffing
    from .tables import print_diff

    if limit is None and form is Format.TABLE:
        limit = _LANES_IN_A_TABLE
    result = diffing.diff(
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
        **opt.reading(values, round_float64, empty_is_nan),
    )
    print_diff(result, form)
    if result.differences:
        raise typer.Exit(1)


def stats(
    run: opt.RunArgument,
    baseline: opt.OtherRun = None,
    kernels: opt.Kernels = None,
    by: opt.By = None,
    range: opt.Range = None,
    values: opt.Values = None,
    round_float64: opt.RoundFloat64 = False,
    empty_is_nan: opt.EmptyIsNan = False,
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Show each float kernel's distance from the reference, worst first."""
    from ..commands import stats as measuring
    from .tables import print_stats

    result = measuring.stats(
        run,
        baseline,
        kernels=kernels or (),
        by=by.value if by else None,
        range=range,
        warehouse=warehouse,
        **opt.reading(values, round_float64, empty_is_nan),
    )
    print_stats(result.rows.to_arrow(), result.sources, form)


def ref(
    run: opt.RunArgument,
    output: opt.OutputFile = None,
    kernels: opt.Kernels = None,
    values: opt.Values = None,
    round_float64: opt.RoundFloat64 = False,
    empty_is_nan: opt.EmptyIsNan = False,
    warehouse: opt.Warehouse = None,
) -> None:
    """Write the correctly rounded reference for a run's inputs."""
    from ..commands import export as exporting

    exporting.ref(
        run,
        output,
        kernels=kernels or (),
        warehouse=warehouse,
        **opt.reading(values, round_float64, empty_is_nan),
    )


def export(
    run: opt.RunArgument,
    output: opt.OutputFile = None,
    kernels: opt.Kernels = None,
    values: opt.Values = None,
    round_float64: opt.RoundFloat64 = False,
    empty_is_nan: opt.EmptyIsNan = False,
    warehouse: opt.Warehouse = None,
) -> None:
    """Write a run as a corpus file."""
    from ..commands import export as exporting

    exporting.export(
        run,
        output,
        kernels=kernels or (),
        warehouse=warehouse,
        **opt.reading(values, round_float64, empty_is_nan),
    )
