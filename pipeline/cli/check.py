"""The options and the output of `ulpmap check`."""

from pathlib import Path
from typing import Annotated, Unpack

from typer import Exit, Option

from . import options as opt
from .options import Format


class Options(opt.Waivers, opt.ReadingKernels, total=False):
    profile: opt.Profile
    known_failures: Annotated[
        Path, Option(metavar="FILE", help="Failures to expect, by device and driver, in TOML.")
    ]
    expect: Annotated[
        str, Option(metavar="RUN", help="Fail unless all of this run's inputs are here.")
    ]
    junit: Annotated[Path, Option(metavar="FILE", help="Also write JUnit XML.")]


def command(
    run: opt.RunArgument, form: opt.OutputFormat = Format.TABLE, **keywords: Unpack[Options]
) -> None:
    """Judge a run by a specification's tolerances. Exits 1 unless it is within them."""
    from ..commands.check import check
    from .tables.check import print_verdicts

    result = check(run, **keywords)
    print_verdicts(result.rows.to_arrow(), *result.sources, result.objections, form, result.skipped)
    if not result.passed:
        raise Exit(1)
