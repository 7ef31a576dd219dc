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
        help="Accept only these candidates, as their files are now. Default: any in the cache.",
    ),
]  # fmt: skip
Backend = Annotated[
    str, Option(metavar="NAME", help="opencl, cuda, webgpu, numpy, or what a callable declares.")
]
Op = Annotated[
    str,
    Option(
        "--op", metavar="OP",
        help="The op and its settings, such as matmul, softmax:axis=-2 or rms_norm:eps=1e-6.",
    ),
]  # fmt: skip
Shape = Annotated[
    str, Option(metavar="SIZES", help="ROWSxCOLUMNS, such as 7x93. For matmul, MxNxK.")
]
Dtype = Annotated[str, Option(metavar="NAME", help="f32, f16 or bf16.")]
Batch = Annotated[int, Option(metavar="N", help="The leading dimension of every array.")]
Quant = Annotated[
    str,
    Option(
        metavar="NAME", help="How matmul's weights are stored: none, int8, int4, or int4:block=64."
    ),
]
Tolerance = Annotated[
    str, Option(metavar="NAME", help="The tolerance matrix: strict, practical, or a TOML file.")
]
Oracle = Annotated[
    str | None,
    Option(
        metavar="TIER",
        help="The tier of the golden output: 1 (metal), 2 (cuda), 3 (vulkan) or 4 (theoretical). "
        "Default: a new trial uses the highest available, and a stored one may have any.",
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
    Option("--batch-invariant", help="Require that a row's bits do not depend on the other rows."),
]
Timeout = Annotated[float, Option(metavar="SECONDS", help="The time limit for a build or a run.")]
Latency = Annotated[
    str | None, Option(metavar="TIME", help="Reject a warm time over this, such as 50us or 2ms.")
]
Again = Annotated[bool, Option("--again", help="Also run configs that have a verdict.")]
Config = Annotated[
    list[str] | None,
    Option(metavar="NAME=VALUE", help="A parameter's value. May be repeated. Default: its first."),
]
Budget = Annotated[
    str | None, Option(metavar="TIME", help="Begin no trial after this long, such as 90s or 15m.")
]
MaxTrials = Annotated[int | None, Option(metavar="N", help="Run at most this many configs.")]
Workers = Annotated[
    int | None,
    Option(metavar="N", help="Processes that build and check. Default: up to 8, as cores allow."),
]
Layout = Annotated[
    str,
    Option(
        metavar="NAME", help="The operands' layout: contiguous, strided, transposed or broadcast."
    ),
]
File = Annotated[
    Path | None, Option("--file", metavar="FILE", help="Look in an exported cache file instead.")
]
