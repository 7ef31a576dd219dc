"""The options and the output of `ulpmap tune`."""

from typer import Exit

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
    tolerance: ml.Tolerance = "strict",
    oracle: ml.Oracle = None,
    device: ml.Device = None,
    timeout: ml.Timeout = 60,
    latency: ml.Latency = None,
    budget: ml.Budget = None,
    max_trials: ml.MaxTrials = None,
    workers: ml.Workers = None,
    again: ml.Again = False,
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Judge and time every config, and cache the fastest admitted. Exits 1 if none is admitted."""
    from ..commands.tune import tune
    from .tables.trials import print_ranking

    verdicts = tune(
        candidates or (), backend=backend, op=op, shape=shape, dtype=dtype, batch=batch,
        quant=quant, tolerance=tolerance, oracle=oracle, device=device, timeout=timeout,
        latency=latency, budget=budget, max_trials=max_trials, workers=workers, again=again,
        warehouse=warehouse,
    )  # fmt: skip
    print_ranking(verdicts, form)
    if verdicts.winner is None:
        raise Exit(1)
