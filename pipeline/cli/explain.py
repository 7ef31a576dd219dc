"""The options and the output of `ulpmap explain`."""

from functools import partial
from typing import Annotated, Unpack

from typer import Argument, BadParameter, Option

from . import options as opt
from .options import Format


def command(
    kernel: Annotated[str, Argument(metavar="KERNEL", help="A kernel, such as sin.")],
    operands: Annotated[
        list[str],
        Argument(metavar="OPERAND...", help="Each a decimal, a hex float or 8 hex digits."),
    ],
    device: Annotated[
        str | None, Option(metavar="BACKEND[:NAME]", help="Also compute it on this device.")
    ] = None,
    form: opt.OutputFormat = Format.TABLE,
    **keywords: Unpack[opt.Variant],
) -> None:
    """Show one input's exact result, what each profile allows, and what devices return."""
    from ..commands.explain import explain
    from .device_jobs import on_one_device
    from .tables.explain import print_explanation

    # Unknown options are let through so that -1.5 can be an operand.
    if unknown := [word for word in (kernel, *operands) if word.startswith("--")]:
        raise BadParameter(f"no such option: {unknown[0]}")
    result = on_one_device(partial(explain, kernel, *operands), device, **keywords)
    print_explanation(result.kernel, result.inputs, result.rows.to_arrow(), form)
