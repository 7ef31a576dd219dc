"""The options and the output of `ulpmap restore`."""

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
    """Bring retired runs back."""
    from ..commands.restore import restore

    print_runs(restore(runs or (), reason=reason, **keywords), form, "restored")
