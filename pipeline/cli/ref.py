"""The options and the output of `ulpmap ref`."""

from . import options as opt


def command(
    run: opt.RunArgument,
    output: opt.OutputFile = None,
    kernels: opt.Kernels = None,
    values: opt.Values = None,
    round_float64: opt.RoundFloat64 = False,
    empty_is_nan: opt.EmptyIsNan = False,
    encoding: opt.Encoding = None,
    warehouse: opt.Warehouse = None,
) -> None:
    """Write the correctly rounded reference for a run's inputs."""
    from ..commands.ref import ref

    ref(
        run,
        output,
        kernels=kernels or (),
        warehouse=warehouse,
        **opt.reading(values, round_float64, empty_is_nan, encoding),
    )
