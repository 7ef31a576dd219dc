"""Arguments and options that `admit`, `tune` and `cache` share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Candidates = Annotated[
    list[Path] | None,
    Argument(
        metavar="[CANDIDATE]...", show_default=False,
        help="TOML descriptions, or folders of them. Default: the shipped candidates.",
    ),
]  # fmt: skip
Cached = Annotated[
    list[Path] | None,
    Argument(
        metavar="[CANDIDATE]...", show_default=False,
        help="Only these, as their files are now. Default: any that the cache holds.",
    ),
]  # fmt: skip
Backend = Annotated[
    str, Option(metavar="NAME", help="opencl, cuda, webgpu, numpy, or what a callable declares.")
]
Op = Annotated[
    str,
    Option(
        "--op", metavar="OP",
        help="matmul, softmax, layer_norm, rms_norm, silu, gelu, add or concat, with any "
        "settings: rms_norm:eps=1e-6, softmax:axis=-2, gelu:form=tanh.",
    ),
]  # fmt: skip
Shape = Annotated[
    str, Option(metavar="SIZES", help="ROWSxCOLUMNS, such as 7x93. For matmul, MxNxK.")
]
Dtype = Annotated[str, Option(metavar="NAME", help="f32, f16 or bf16.")]
Batch = Annotated[int, Option(metavar="N", help="How many such operands one call has.")]
Quant = Annotated[
    str, Option(metavar="NAME", help="Of matmul's weights: none, int8, int4, or int4:block=64.")
]
Tolerance = Annotated[
    str, Option(metavar="NAME", help="The tolerance matrix: strict, practical, or a TOML file.")
]
Oracle = Annotated[
    str | None,
    Option(
        metavar="TIER",
        help="Demand 1 (metal), 2 (cuda), 3 (vulkan) or 4 (theoretical). Default: a new trial "
        "uses the highest that is here, and any tier's certificate serves.",
    ),
]
Device = Annotated[
    str | None, Option(metavar="BACKEND[:NAME]", help="Default: the backend's best device.")
]
SameDevice = Annotated[
    bool, Option("--same-device", help="Accept no certificate of another device or driver.")
]
BatchInvariant = Annotated[
    bool,
    Option("--batch-invariant", help="Demand that a row's bits do not depend on the other rows."),
]
Timeout = Annotated[float, Option(metavar="SECONDS", help="The limit for a build, or for one run.")]
Latency = Annotated[
    str | None, Option(metavar="TIME", help="Reject a warm time over this, such as 50us or 2ms.")
]
Again = Annotated[bool, Option("--again", help="Run even what already has a verdict.")]
Config = Annotated[
    list[str] | None,
    Option(metavar="NAME=VALUE", help="A parameter's value. May be repeated. Default: its first."),
]
Budget = Annotated[
    str | None, Option(metavar="TIME", help="Begin no trial after this long, such as 90s or 15m.")
]
MaxTrials = Annotated[int | None, Option(metavar="N", help="Run at most so many configs.")]
Workers = Annotated[
    int | None,
    Option(metavar="N", help="Processes that build and check. Default: up to 8, as cores allow."),
]
Layout = Annotated[
    str, Option(metavar="NAME", help="Of the inputs: contiguous, strided, transposed or broadcast.")
]
File = Annotated[
    Path | None, Option("--file", metavar="FILE", help="Look in an export, not the warehouse.")
]
