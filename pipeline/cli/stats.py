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
    """Show each float kernel's distance from the reference, worst first.

    Given two sweeps, it says which is better: for each kernel, or with --by binade in each binade.
    """
    from ..analysis.stats.sweep_comparison import SweepComparison
    from ..commands.stats import stats
    from .tables.stats import print_stats
    from .tables.sweep_comparison import print_comparison

    result = stats(run, baseline, **keywords)
    if isinstance(result, SweepComparison):
        print_comparison(result, form)
    else:
        print_stats(result.rows.to_arrow(), result.catalogue, result.sources, form)
