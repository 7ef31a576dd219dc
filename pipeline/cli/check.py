"""The options and the output of `ulpmap check`."""

from typing import Annotated, Unpack

from typer import Argument, Exit, Option

from . import options as opt
from .options import Format


class Options(opt.Criteria, opt.RunFilters, opt.Reading, total=False):
    expect: Annotated[
        str, Option(metavar="RUN", help="Fail unless all of this run's inputs are here.")
    ]
    junit: opt.Junit


def command(
    run: Annotated[str | None, Argument(metavar="[RUN]", help=opt.RUN_HELP)] = None,
    form: opt.OutputFormat = Format.TABLE,
    **keywords: Unpack[Options],
) -> None:
    """Judge a run by a specification's tolerances. Exits 1 unless it is within them.

    With filters such as --host and no RUN, every run that fits is judged. With filters and
    `latest`, only the latest of each host, device and variant is.
    """
    from ..commands.check import check
    from .tables.check import print_selection, print_verdicts

    result = check(run, **keywords)
    if result.parts:
        print_selection(result, form)
    else:
        rows, problems = result.rows.to_arrow(), result.objections
        print_verdicts(rows, *result.sources, problems, form, result.skipped, result.catalogue)
    if not result.passed:
        raise Exit(1)
