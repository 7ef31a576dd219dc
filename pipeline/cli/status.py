"""The options and the output of `ulpmap status`."""

from typing import Unpack

from typer import Exit

from . import options as opt
from .options import Format


class Options(opt.HostFilters, opt.StatusCriteria, total=False):
    junit: opt.Junit


def command(form: opt.OutputFormat = Format.TABLE, **keywords: Unpack[Options]) -> None:
    """Show which hosts are failing, have regressed or are silent. Exits 1 unless all are ok."""
    from ..commands.status import status
    from .output import print_heading
    from .tables.status import conclusion, print_status

    result = status(**keywords)
    print_status(result, form)
    print_heading([conclusion(result)], form)
    if not result.passed:
        raise Exit(1)
