"""The options and the output of `ulpmap ref`."""

from typing import Unpack

from . import options as opt


def command(
    run: opt.RunArgument, output: opt.OutputFile = None, **keywords: Unpack[opt.ReadingKernels]
) -> None:
    """Write the correctly rounded reference for a run's inputs."""
    from ..commands.ref import ref

    ref(run, output, **keywords)
