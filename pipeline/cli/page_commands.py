"""Commands that lay results out for people to read."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from . import options as opt
from .options import Format


def report(
    run: Annotated[
        str | None,
        typer.Argument(metavar="[RUN]", help="One run or file. Default: the whole warehouse."),
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The page to write.")
    ] = Path("report.html"),
    values: opt.Values = None,
    round_float64: opt.RoundFloat64 = False,
    empty_is_nan: opt.EmptyIsNan = False,
    warehouse: opt.Warehouse = None,
) -> None:
    """Write one HTML page that opens offline."""
    from ..commands import report as reporting
    from .output import print_heading

    path = reporting.report(
        run, output, warehouse=warehouse, **opt.reading(values, round_float64, empty_is_nan)
    )
    print_heading([f"wrote {path}"], Format.JSON)


def explain(
    kernel: Annotated[str, typer.Argument(metavar="KERNEL", help="A kernel, such as sin.")],
    operands: Annotated[
        list[str],
        typer.Argument(metavar="OPERAND...", help="Each a decimal, a hex float or 8 hex digits."),
    ],
    device: Annotated[
        str | None, typer.Option(metavar="BACKEND[:NAME]", help="Ask this device too, now.")
    ] = None,
    timeout: opt.Timeout = None,
    options: opt.BuildOptions = "",
    native: opt.Native = False,
    expr: opt.Expr = None,
    source: opt.Source = None,
    entry: opt.Entry = None,
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Show one input's exact result, what each profile allows, and what devices return."""
    from ..commands import explain as explaining
    from ..commands.on_all_devices import on_one_device
    from .verdict_tables import print_explanation

    # Unknown options are let through so that -1.5 can be an operand.
    if unknown := [word for word in (kernel, *operands) if word.startswith("--")]:
        raise typer.BadParameter(f"no such option: {unknown[0]}")
    result = on_one_device(
        partial(explaining.explain, kernel, *operands),
        device,
        timeout,
        options=options,
        native=native,
        expr=expr,
        source=source,
        entry=entry,
        warehouse=warehouse,
    )
    print_explanation(result.kernel, result.inputs, result.rows.to_arrow(), form)
