"""The options and the output of `ulpmap export`."""

from typing import Unpack

from . import options as opt


def command(
    run: opt.RunArgument, output: opt.OutputFile = None, **keywords: Unpack[opt.ReadingKernels]
) -> None:
    """Write a run as a corpus file."""
    from ..commands.export import export

    export(run, output, **keywords)
