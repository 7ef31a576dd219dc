"""The options and the output of `ulpmap cache`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from . import admission_options as ml
from . import options as opt
from .options import Format
from .parsing import Command

app = Typer(no_args_is_help=True, help="Look up, export and import certified kernels.")


@app.command(cls=Command)
def lookup(
    candidates: ml.Cached = None,
    *,
    backend: ml.Backend,
    op: ml.Op,
    shape: ml.Shape,
    dtype: ml.Dtype = "f32",
    batch: ml.Batch = 1,
    quant: ml.Quant = "none",
    layout: ml.Layout = "contiguous",
    tolerance: ml.Tolerance = "strict",
    oracle: ml.Oracle = None,
    device: ml.Device = None,
    same_device: ml.SameDevice = False,
    batch_invariant: ml.BatchInvariant = False,
    file: ml.File = None,
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Find the best certified kernel for a key. Exits 1 on a miss, and says what differed."""
    from ..commands.cache import cache_lookup
    from .tables.trials import print_answer

    answer = cache_lookup(
        candidates or (), backend=backend, op=op, shape=shape, dtype=dtype, batch=batch,
        quant=quant, layout=layout, tolerance=tolerance, oracle=oracle, device=device,
        same_device=same_device, batch_invariant=batch_invariant, file=file, warehouse=warehouse,
    )  # fmt: skip
    print_answer(answer, form)
    if not answer:
        raise Exit(1)


@app.command(cls=Command)
def export(
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The file to write.")],
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Write the certificates, with their kernels' source, to one file to ship."""
    from ..commands.cache import cache_export
    from .tables.trials import print_summary

    print_summary(cache_export(output, warehouse=warehouse), form)


@app.command("import", cls=Command)
def import_(
    file: Annotated[Path, Argument(metavar="FILE", help="What `cache export` wrote.")],
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Store an exported file's certificates. No code is run, and a damaged file is refused."""
    from ..commands.cache import cache_import
    from .tables.trials import print_summary

    print_summary(cache_import(file, warehouse=warehouse), form)
