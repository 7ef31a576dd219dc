"""The options and the output of `ulpmap retire`."""

from typing import Unpack

from . import options as opt
from .options import Format
from .runs import print_runs


class Options(opt.RunFilters, opt.FormatFilter, total=False):
    pass


def command(
    runs: opt.StoredRuns = None,
    reason: opt.Reason = None,
    form: opt.OutputFormat = Format.TABLE,
    **keywords: Unpack[Options],
) -> None:
    """Hide runs from every view and table. Nothing is deleted."""
    from ..commands.retire import retire

    print_runs(retire(runs or (), reason=reason, **keywords), form, "retired")
