"""The options and the output of `ulpmap behaviour`."""

from typing import Unpack

from . import options as opt
from .options import Format


def command(
    run: opt.RunArgument,
    form: opt.OutputFormat = Format.TABLE,
    **keywords: Unpack[opt.ReadingKernels],
) -> None:
    """Infer what an emulator must copy: flushing, fusion, rounding, NaNs."""
    from ..commands.behaviour import behaviour
    from .tables.behaviour import print_behaviour

    result = behaviour(run, **keywords)
    print_behaviour(result.rows.to_arrow(), result.source, form)
