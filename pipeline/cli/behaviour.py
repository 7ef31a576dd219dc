"""The options and the output of `ulpmap behaviour`."""

from typing import Annotated, Unpack

from typer import Argument

from . import options as opt
from .options import Format

OtherRun = Annotated[
    str | None,
    Argument(
        metavar="[RUN]", help="A second run, such as an emulator's. Only differences are shown."
    ),
]


def command(
    run: opt.RunArgument,
    other: OtherRun = None,
    form: opt.OutputFormat = Format.TABLE,
    **keywords: Unpack[opt.ReadingKernels],
) -> None:
    """Infer what an emulator must copy: flushing, fusion, rounding, NaNs."""
    from ..commands.behaviour import behaviour
    from .tables.behaviour import print_behaviour, print_differences

    result = behaviour(run, other, **keywords)
    if other is None:
        print_behaviour(result.rows.to_arrow(), result.source, form)
    else:
        print_differences(result, form)
