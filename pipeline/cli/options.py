"""Arguments and options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


class Split(StrEnum):
    BINADE = "binade"
    CLASS = "class"


class Order(StrEnum):
    MIXED = "mixed"
    ADJACENT = "adjacent"


_RUN = "A run id or a unique prefix of one, `latest`, or a corpus file."

RunArgument = Annotated[str, Argument(metavar="RUN", help=_RUN, show_default=False)]
OtherRun = Annotated[
    str | None, Argument(metavar="[RUN]", help="A second run, in place of the reference.")
]
Warehouse = Annotated[
    Path | None,
    Option(metavar="DIR", help="The data folder. Default: $ULPMAP_WAREHOUSE, else ./warehouse."),
]
OutputFormat = Annotated[Format, Option("--format", help="How to print the rows.")]
OutputFile = Annotated[
    str | None,
    Option(
        "--output", "-o", metavar="FILE",
        help="Parquet if it ends in .parquet, else OBS text. Default: standard output.",
    ),
]  # fmt: skip
Device = Annotated[
    str | None,
    Option(metavar="BACKEND[:NAME]", help="A backend, and part of a name. Default: the best one."),
]
Kernels = Annotated[
    list[str] | None, Option("--kernel", metavar="NAME", help="Only this kernel. May be repeated.")
]
Width = Annotated[int, Option(metavar="N", help="Vector width: 1, 2, 3, 4, 8 or 16.")]
BuildOptions = Annotated[
    str, Option(metavar="TEXT", help="Compiler options, such as -cl-fast-relaxed-math.")
]
Native = Annotated[bool, Option("--native", help="Use the native_ forms, where kernels have one.")]
Expr = Annotated[
    str | None,
    Option(metavar="TEXT", help="Your own code for the one --kernel: OpenCL C in x, y and z."),
]
Source = Annotated[
    Path | None,
    Option(metavar="FILE", help="Your own code for the one --kernel: an OpenCL C file."),
]
Entry = Annotated[str | None, Option(metavar="NAME", help="The function to call in --source.")]
VectorOrder = Annotated[
    Order, Option(help="Whether a vector's lanes have mixed magnitudes, or are neighbours.")
]
SearchLanes = Annotated[
    int | None,
    Option(metavar="N", help="Lanes to search, for kernels of several operands. Default: 2^28."),
]
Lanes = Annotated[int | None, Option(metavar="N", help="Lanes for each kernel. Default: 16384.")]
Seed = Annotated[int | None, Option(metavar="N", help="Seed of the operands. Default: 0.")]
Inputs = Annotated[
    str | None, Option(metavar="RUN", help="Replay another run's operands, in their order.")
]
Every = Annotated[
    str | None, Option(metavar="LO:HI", help="Every float from LO to HI, in place of a sample.")
]
By = Annotated[
    Split | None, Option(help="Split each kernel by its first operand's binade, or by class.")
]
Range = Annotated[
    str | None,
    Option(metavar="LO:HI", help="Only operands from LO to HI: decimals, hex floats or pi."),
]
