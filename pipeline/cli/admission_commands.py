"""Commands that admit kernels, tune them, and keep the autotune cache."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from ..exceptions import InputError
from . import options as opt
from .options import Format
from .parsing import Command

_Candidates = Annotated[
    list[Path] | None,
    Argument(
        metavar="[CANDIDATE]...", show_default=False,
        help="TOML descriptions, or folders of them. Default: the shipped candidates.",
    ),
]  # fmt: skip
_Cached = Annotated[
    list[Path] | None,
    Argument(
        metavar="[CANDIDATE]...", show_default=False,
        help="Only these, as their files are now. Default: any that the cache holds.",
    ),
]  # fmt: skip
_Backend = Annotated[
    str, Option(metavar="NAME", help="opencl, cuda, webgpu, numpy, or what a callable declares.")
]
_Op = Annotated[
    str,
    Option(
        "--op", metavar="OP",
        help="matmul, softmax, layer_norm, rms_norm, silu, gelu, add or concat, with any "
        "settings: rms_norm:eps=1e-6, softmax:axis=-2, gelu:form=tanh.",
    ),
]  # fmt: skip
_Shape = Annotated[
    str, Option(metavar="SIZES", help="ROWSxCOLUMNS, such as 7x93. For matmul, MxNxK.")
]
_Dtype = Annotated[str, Option(metavar="NAME", help="f32, f16 or bf16.")]
_Batch = Annotated[int, Option(metavar="N", help="How many such operands one call has.")]
_Quant = Annotated[
    str, Option(metavar="NAME", help="Of matmul's weights: none, int8, int4, or int4:block=64.")
]
_Tolerance = Annotated[
    str, Option(metavar="NAME", help="The tolerance matrix: strict, practical, or a TOML file.")
]
_Oracle = Annotated[
    str | None,
    Option(
        metavar="TIER",
        help="Demand 1 (metal), 2 (cuda), 3 (vulkan) or 4 (theoretical). Default: a new trial "
        "uses the highest that is here, and any tier's certificate serves.",
    ),
]
_Device = Annotated[
    str | None, Option(metavar="BACKEND[:NAME]", help="Default: the backend's best device.")
]
_SameDevice = Annotated[
    bool, Option("--same-device", help="Accept no certificate of another device or driver.")
]
_BatchInvariant = Annotated[
    bool,
    Option("--batch-invariant", help="Demand that a row's bits do not depend on the other rows."),
]
_Timeout = Annotated[
    float, Option(metavar="SECONDS", help="The limit for a build, or for one run.")
]
_Latency = Annotated[
    str | None, Option(metavar="TIME", help="Reject a warm time over this, such as 50us or 2ms.")
]
_Again = Annotated[bool, Option("--again", help="Run even what already has a verdict.")]
_Config = Annotated[
    list[str] | None,
    Option(metavar="NAME=VALUE", help="A parameter's value. May be repeated. Default: its first."),
]
_Budget = Annotated[
    str | None, Option(metavar="TIME", help="Begin no trial after this long, such as 90s or 15m.")
]
_MaxTrials = Annotated[int | None, Option(metavar="N", help="Run at most so many configs.")]
_Workers = Annotated[
    int | None,
    Option(metavar="N", help="Processes that build and check. Default: up to 8, as cores allow."),
]
_Layout = Annotated[
    str, Option(metavar="NAME", help="Of the inputs: contiguous, strided, transposed or broadcast.")
]
_File = Annotated[
    Path | None, Option("--file", metavar="FILE", help="Look in an export, not the warehouse.")
]

cache = Typer(no_args_is_help=True, help="Look up, export and import certified kernels.")


def admit(
    candidates: _Candidates = None,
    *,
    backend: _Backend,
    op: _Op,
    shape: _Shape,
    dtype: _Dtype = "f32",
    batch: _Batch = 1,
    quant: _Quant = "none",
    config: _Config = None,
    tolerance: _Tolerance = "strict",
    oracle: _Oracle = None,
    device: _Device = None,
    same_device: _SameDevice = False,
    timeout: _Timeout = 60,
    latency: _Latency = None,
    again: _Again = False,
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Take candidate kernels through the six gates. Exits 1 if any is rejected."""
    from ..commands import admit as admitting
    from .admission_tables import print_gates

    chosen: dict[str, str] = {}
    for item in (item for text in config or () for item in text.split(",")):
        name, _, value = map(str.strip, item.partition("="))
        if not (name and value) or chosen.setdefault(name, value) != value:
            raise InputError(f"expected --config NAME=VALUE, with each name once; found {item!r}")
    verdicts = admitting.admit(
        candidates or (), backend=backend, op=op, shape=shape, dtype=dtype, batch=batch,
        quant=quant, config=chosen,
        tolerance=tolerance, oracle=oracle, device=device, same_device=same_device,
        timeout=timeout, latency=latency, again=again, warehouse=warehouse,
    )  # fmt: skip
    print_gates(verdicts, form)
    if not verdicts.admitted:
        raise Exit(1)


def tune(
    candidates: _Candidates = None,
    *,
    backend: _Backend,
    op: _Op,
    shape: _Shape,
    dtype: _Dtype = "f32",
    batch: _Batch = 1,
    quant: _Quant = "none",
    tolerance: _Tolerance = "strict",
    oracle: _Oracle = None,
    device: _Device = None,
    timeout: _Timeout = 60,
    latency: _Latency = None,
    budget: _Budget = None,
    max_trials: _MaxTrials = None,
    workers: _Workers = None,
    again: _Again = False,
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Judge and time every config, and cache the fastest admitted. Exits 1 if none is."""
    from ..commands import admit as admitting
    from .admission_tables import print_ranking

    verdicts = admitting.tune(
        candidates or (), backend=backend, op=op, shape=shape, dtype=dtype, batch=batch,
        quant=quant, tolerance=tolerance, oracle=oracle, device=device, timeout=timeout,
        latency=latency, budget=budget, max_trials=max_trials, workers=workers, again=again,
        warehouse=warehouse,
    )  # fmt: skip
    print_ranking(verdicts, form)
    if verdicts.winner is None:
        raise Exit(1)


@cache.command(cls=Command)
def lookup(
    candidates: _Cached = None,
    *,
    backend: _Backend,
    op: _Op,
    shape: _Shape,
    dtype: _Dtype = "f32",
    batch: _Batch = 1,
    quant: _Quant = "none",
    layout: _Layout = "contiguous",
    tolerance: _Tolerance = "strict",
    oracle: _Oracle = None,
    device: _Device = None,
    same_device: _SameDevice = False,
    batch_invariant: _BatchInvariant = False,
    file: _File = None,
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Find the best certified kernel for a key. Exits 1 on a miss, and says what differed."""
    from ..commands.cache import cache_lookup
    from .admission_tables import print_answer

    answer = cache_lookup(
        candidates or (), backend=backend, op=op, shape=shape, dtype=dtype, batch=batch,
        quant=quant, layout=layout, tolerance=tolerance, oracle=oracle, device=device,
        same_device=same_device, batch_invariant=batch_invariant, file=file, warehouse=warehouse,
    )  # fmt: skip
    print_answer(answer, form)
    if not answer:
        raise Exit(1)


@cache.command(cls=Command)
def export(
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The file to write.")],
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Write the certificates, with their kernels' source, to one file to ship."""
    from ..commands.cache import cache_export
    from .admission_tables import print_shipment

    print_shipment(cache_export(output, warehouse=warehouse), form)


@cache.command("import", cls=Command)
def import_(
    file: Annotated[Path, Argument(metavar="FILE", help="What `cache export` wrote.")],
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Inherit an exported file's certificates. No code is run, and a damaged file is refused."""
    from ..commands.cache import cache_import
    from .admission_tables import print_shipment

    print_shipment(cache_import(file, warehouse=warehouse), form)
