"""The options and the output of `ulpmap stats`."""

from . import options as opt
from .options import Format


def command(
    run: opt.RunArgument,
    baseline: opt.OtherRun = None,
    kernels: opt.Kernels = None,
    by: opt.By = None,
    range: opt.Range = None,
    values: opt.Values = None,
    round_float64: opt.RoundFloat64 = False,
    empty_is_nan: opt.EmptyIsNan = False,
    encoding: opt.Encoding = None,
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Show each float kernel's distance from the reference, worst first."""
    from ..commands.stats import stats
    from .tables.stats import print_stats

    result = stats(
        run,
        baseline,
        kernels=kernels or (),
        by=by.value if by else None,
        range=range,
        warehouse=warehouse,
        **opt.reading(values, round_float64, empty_is_nan, encoding),
    )
    print_stats(result.rows.to_arrow(), result.sources, form)
