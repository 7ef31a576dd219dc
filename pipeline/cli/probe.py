"""The options and the output of `ulpmap probe`."""

from typing import Annotated, Unpack

from typer import Option

from . import options as opt
from .options import Format

Output = Annotated[
    str | None,
    Option("--output", "-o", metavar="FILE.c", help="The file to write. Default: standard output."),
]


class Options(opt.ReadingKernels, total=False):
    name: Annotated[str, Option(metavar="TEXT", help="The device's name, for the log to state.")]
    lanes: Annotated[int, Option(metavar="N", help="Lanes for each kernel. Default: 16384.")]
    seed: opt.Seed
    inputs: Annotated[
        str, Option(metavar="RUN", help="Use another run's operands, in their order.")
    ]
    every: Annotated[
        list[str],
        Option(
            metavar="LO:HI",
            help="Every float from LO to HI, or `all` for every bit pattern. May be repeated. It "
            "takes the place of the sample, unless --lanes or --seed is given.",
        ),
    ]
    binary: Annotated[
        bool, Option(help="Make the program write a compact binary dump, in place of an OBS log.")
    ]


def command(
    output: Output = None, form: opt.OutputFormat = Format.TABLE, **keywords: Unpack[Options]
) -> None:
    """Write a C program that captures a device which cannot run ulpmap."""
    from ..commands.probe import probe
    from .output import print_heading, print_rows

    output = None if output == "-" else output
    result = probe(output, **keywords)
    if output is None:
        print(result.source, end="")
    else:
        print_rows(result.rows.to_arrow(), form)
        advice = "Compile it for the device, run it there, and give its output to `ulpmap stats`."
        print_heading([f"\nWrote {output}. {advice}"], form)
