"""The options and the output of `ulpmap admit`."""

from typer import Exit

from ..exceptions import InputError
from . import admission_options as ml
from . import options as opt
from .options import Format


def command(
    candidates: ml.Candidates = None,
    *,
    backend: ml.Backend,
    op: ml.Op,
    shape: ml.Shape,
    dtype: ml.Dtype = "f32",
    batch: ml.Batch = 1,
    quant: ml.Quant = "none",
    config: ml.Config = None,
    tolerance: ml.Tolerance = "strict",
    oracle: ml.Oracle = None,
    device: ml.Device = None,
    same_device: ml.SameDevice = False,
    timeout: ml.Timeout = 60,
    latency: ml.Latency = None,
    again: ml.Again = False,
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Take candidate kernels through the six gates. Exits 1 if any is rejected."""
    from ..commands.admit import admit
    from .tables.trials import print_gates

    chosen: dict[str, str] = {}
    for item in (item for text in config or () for item in text.split(",")):
        name, _, value = map(str.strip, item.partition("="))
        if not (name and value) or chosen.setdefault(name, value) != value:
            raise InputError(f"expected --config NAME=VALUE, with each name once; found {item!r}")
    verdicts = admit(
        candidates or (), backend=backend, op=op, shape=shape, dtype=dtype, batch=batch,
        quant=quant, config=chosen,
        tolerance=tolerance, oracle=oracle, device=device, same_device=same_device,
        timeout=timeout, latency=latency, again=again, warehouse=warehouse,
    )  # fmt: skip
    print_gates(verdicts, form)
    if not verdicts.admitted:
        raise Exit(1)
