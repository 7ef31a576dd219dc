"""The options and the output of `ulpmap diff`."""

from typing import Annotated, Unpack

from typer import Exit, Option

from . import options as opt
from .options import Format

_LANES_IN_A_TABLE = 20


class Options(opt.ReadingKernels, opt.Waivers, total=False):
    common: Annotated[bool, Option(help="Look only at shared inputs.")]
    strict: Annotated[bool, Option(help="Exit 2 if anything at all is left out.")]
    same_device: Annotated[bool, Option(help="Exit 2 unless both runs are of one device model.")]
    skip_other_device: Annotated[bool, Option(help="With --same-device, exit 0 on another.")]
    limit: Annotated[
        int, Option(metavar="N", help="Lanes to print. Default: 20 in a table, otherwise all.")
    ]


def command(
    left: opt.RunArgument,
    right: opt.OtherRun = None,
    form: opt.OutputFormat = Format.TABLE,
    **keywords: Unpack[Options],
) -> None:
    """Compare two runs bit for bit, or one with the reference. Exits 1 on any difference."""
    from ..commands.diff import diff
    from .tables.diff import print_diff

    if form is Format.TABLE:
        keywords.setdefault("limit", _LANES_IN_A_TABLE)
    result = diff(left, right, **keywords)
    print_diff(result, form)
    if result.differences:
        raise Exit(1)
