"""The options and the output of `ulpmap explain`."""

from functools import partial
from typing import Annotated, Unpack

from typer import Argument, BadParameter, Option

from ..exceptions import InputError
from . import options as opt
from .options import Format


class Options(opt.Reading, opt.Variant, total=False):
    run: Annotated[
        str,
        Option(
            "--run", metavar="RUN",
            help="Show only this run's output, which is the answer if --device is not here.",
        ),
    ]  # fmt: skip
    width: Annotated[int, Option(metavar="N", help="The vector width, such as 4. Default: 1.")]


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
    from ..analysis.explanation import Explanation
    from ..backends import names_user_code
    from ..commands.explain import explain
    from .device_jobs import on_one_device
    from .tables.explain import print_explanation

    # Unknown options are let through so that -1.5 can be an operand.
    if unknown := [word for word in (kernel, *operands) if word.startswith("--")]:
        raise BadParameter(f"no such option: {unknown[0]}")
    job: partial[Explanation] = partial(explain, kernel, *operands)
    try:
        result = on_one_device(job, device, **keywords)
    except InputError:
        if not (device and names_user_code(device) and "run" in keywords):
            raise
        # The user's code is opened before `explain` is called. If it is absent, the run answers.
        result = job(device=device, **keywords)
    print_explanation(result.declaration, result.inputs, result.rows.to_arrow(), form)
