"""The options and the output of `ulpmap stats`."""

from typing import Unpack

from . import options as opt
from .options import Format


class Options(opt.ReadingKernels, total=False):
    by: opt.By
    range: opt.Range


def command(
    run: opt.RunArgument,
    baseline: opt.OtherRun = None,
    form: opt.OutputFormat = Format.TABLE,
    **keywords: Unpack[Options],
) -> None:
    """Show each float kernel's distance from the reference, worst first."""
    from ..commands.stats import stats
    from .tables.stats import print_stats

    result = stats(run, baseline, **keywords)
    print_stats(result.rows.to_arrow(), result.catalogue, result.sources, form)
