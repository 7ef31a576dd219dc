"""Arguments and options that `admit`, `tune` and `cache` share."""

from pathlib import Path
from typing import Annotated, Required, TypedDict

from typer import Argument, Option

from .options import Common

Candidates = Annotated[
    list[Path] | None,
    Argument(
        metavar="[CANDIDATE]...", show_default=False,
        help="TOML descriptions, or folders of them. Default: the shipped candidates.",
    ),
]  # fmt: skip
SameDevice = Annotated[bool, Option(help="Accept no certificate of another device or driver.")]
_OP = "The op and its settings, such as matmul or rms_norm:eps=1e-6, or your own as FILE.py:NAME."
_BACKEND = "opencl, cuda, webgpu, numpy, or what a callable declares."
_SHAPE = "ROWSxCOLUMNS, such as 7x93. For matmul, MxNxK."
Backend = Annotated[str, Option(metavar="NAME", help=_BACKEND)]
Op = Annotated[str, Option("--op", metavar="OP", help=_OP)]
Shape = Annotated[str, Option(metavar="SIZES", help=_SHAPE)]


class OneKey(TypedDict):
    backend: Required[Backend]
    op: Required[Op]
    shape: Required[Shape]


class Keys(TypedDict, total=False):
    backend: Backend
    op: Op
    shapes: Annotated[
        list[str],
        Option(
            "--shape",
            metavar="SIZES",
            help=f"{_SHAPE} A size may be a range: 1..2048x93. May be repeated.",
        ),
    ]
    keys: Annotated[
        Path, Option(metavar="FILE", help="A TOML file of ops and shapes, in place of those two.")
    ]


class Standard(Common, total=False):
    """The rest of what a kernel is certified for, and by which standard."""

    dtype: Annotated[str, Option(metavar="FORMAT", help="f32 (the default), f16 or bf16.")]
    batch: Annotated[
        int, Option(metavar="N", help="The leading dimension of every array. Default: 1.")
    ]
    quant: Annotated[
        str,
        Option(
            metavar="NAME",
            help="The type of matmul's weights: none (the default), int8, int4 or int4:block=64.",
        ),
    ]
    tolerance: Annotated[
        str, Option(metavar="NAME", help="strict (the default), practical, or a TOML file.")
    ]
    oracle: Annotated[
        str,
        Option(
            metavar="TIER",
            help="The tier of the golden output: 1 (metal), 2 (cuda), 3 (vulkan) or 4 "
            "(theoretical). Default: the highest available, or any for a stored trial.",
        ),
    ]
    device: Annotated[
        str, Option(metavar="BACKEND[:NAME]", help="Default: the backend's best device.")
    ]


class Trials(Keys, Standard, total=False):
    timeout: Annotated[
        float, Option(metavar="SECONDS", help="The time limit for a build or a run. Default: 60.")
    ]
    latency: Annotated[
        str, Option(metavar="TIME", help="Reject a warm time over this, such as 50us or 2ms.")
    ]
    again: Annotated[bool, Option(help="Also run configs that have a verdict.")]
