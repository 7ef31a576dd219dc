"""The options and the output of `ulpmap explain`."""

from functools import partial
from typing import Annotated

import typer

from . import options as opt
from .options import Format


def command(
    kernel: Annotated[str, typer.Argument(metavar="KERNEL", help="A kernel, such as sin.")],
    operands: Annotated[
        list[str],
        typer.Argument(metavar="OPERAND...", help="Each a decimal, a hex float or 8 hex digits."),
    ],
    device: Annotated[
        str | None, typer.Option(metavar="BACKEND[:NAME]", help="Also compute it on this device.")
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
    from ..commands.explain import explain
    from .device_jobs import on_one_device
    from .tables.explain import print_explanation

    # Unknown options are let through so that -1.5 can be an operand.
    if unknown := [word for word in (kernel, *operands) if word.startswith("--")]:
        raise typer.BadParameter(f"no such option: {unknown[0]}")
    result = on_one_device(
        partial(explain, kernel, *operands),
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
