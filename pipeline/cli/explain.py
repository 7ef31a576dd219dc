"""The options and the output of `ulpmap explain`."""

from functools import partial
from typing import Annotated, Unpack

from typer import Argument, BadParameter, Option

from . import options as opt
from .options import Format


class Options(opt.Meanings, opt.Variant, total=False):
    pass


def command(
    kernel: Annotated[str, Argument(metavar="KERNEL", help="A kernel, such as sin.")],
    operands: Annotated[
        list[str],
        Argument(metavar="OPERAND...", help="Each a decimal, a hex float or bits in hex."),
    ],
    device: Annotated[
        str | None, Option(metavar="BACKEND[:NAME]", help="Also compute it on this device.")
    ] = None,
    form: opt.OutputFormat = Format.TABLE,
    **keywords: Unpack[Options],
) -> None:
    """Show one input's exact result, what each profile allows, and what devices return."""
    from ..commands.explain import explain
    from .device_jobs import on_one_device
    from .tables.explain import print_explanation

    # Unknown options are let through so that -1.5 can be an operand.
    if unknown := [word for word in (kernel, *operands) if word.startswith("--")]:
        raise BadParameter(f"no such option: {unknown[0]}")
    result = on_one_device(partial(explain, kernel, *operands), device, **keywords)
    print_explanation(result.declaration, result.inputs, result.rows.to_arrow(), form)
