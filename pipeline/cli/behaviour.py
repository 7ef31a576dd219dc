"""The options and the output of `ulpmap behaviour`."""

from . import options as opt
from .options import Format


def command(
    run: opt.RunArgument,
    kernels: opt.Kernels = None,
    values: opt.Values = None,
    round_float64: opt.RoundFloat64 = False,
    empty_is_nan: opt.EmptyIsNan = False,
    encoding: opt.Encoding = None,
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Infer what an emulator must copy: flushing, fusion, rounding, NaNs."""
    from ..commands.behaviour import behaviour
    from .tables.behaviour import print_behaviour

    result = behaviour(
        run,
        kernels=kernels or (),
        warehouse=warehouse,
        **opt.reading(values, round_float64, empty_is_nan, encoding),
    )
    print_behaviour(result.rows.to_arrow(), result.source, form)
