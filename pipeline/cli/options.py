"""Arguments and options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    from ..corpus import ReadOptions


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


class Notation(StrEnum):
    HEX = "hex"
    DECIMAL = "decimal"
    UINT = "uint"


_RUN = "A run id or a unique prefix of one, `latest`, a corpus file, or - for standard input."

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
        help="The file to write. Its ending chooses the format: .parquet, .csv, .tsv, or else OBS "
        "text. Add .gz or .zst to compress text. Default: OBS on standard output.",
    ),
]  # fmt: skip
Values = Annotated[
    Notation | None,
    Option(
        help="How to read a value in a file that has only digits: as bits in hex, as a decimal "
        "number, or as bits written as a signed or unsigned integer."
    ),
]
RoundFloat64 = Annotated[
    bool,
    Option(
        "--round-float64",
        help="Round each value in a file to the nearest float32. Without this, float64 values and "
        "decimals with too few digits are refused.",
    ),
]
EmptyIsNan = Annotated[
    bool,
    Option("--empty-is-nan", help="Read a file's empty cells and nulls as NaN, as pandas does."),
]
Encoding = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The encoding of a text file that has no byte-order mark, such as windows-1252. "
        "Default: utf-8.",
    ),
]
AllowRejects = Annotated[
    bool, Option("--allow-rejects", help="Pass even if some lines could not be read.")
]
AllowUnknownKernels = Annotated[
    bool,
    Option("--allow-unknown-kernels", help="Pass even if ulpmap does not know a kernel."),
]
Profile = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="exact, opencl-full, opencl-embedded, opencl-relaxed, opencl-embedded-relaxed, "
        "vulkan, wgsl, cuda, metal, metal-precise, a TOML file, or `default` for the one "
        "that fits the run's language and build options.",
    ),
]
Device = Annotated[
    str | None,
    Option(
        metavar="BACKEND[:NAME]",
        help="A backend and part of a name, `all` for each in turn, or python:MODULE:FUNCTION. "
        "Default: the best one.",
    ),
]
Timeout = Annotated[
    float | None,
    Option(
        metavar="SECONDS",
        help="Give up on a device that makes no progress for this long. Applies to --device all, a "
        "Python device, --expr, --source and --cluster. Default: 300.",
    ),
]
Cluster = Annotated[
    str | None,
    Option(
        metavar="ADDRESS",
        help="Share the work among the workers of a Dask scheduler, such as tcp://HOST:8786. "
        "Default: this machine's cores.",
    ),
]
ClusterDevices = Annotated[
    str | None,
    Option(
        "--cluster", metavar="ADDRESS",
        help="Run once on each distinct device that the workers of a Dask scheduler have, such as "
        "tcp://HOST:8786. With --device, each worker uses only its best matching device.",
    ),
]  # fmt: skip
Kernels = Annotated[
    list[str] | None, Option("--kernel", metavar="NAME", help="Only this kernel. May be repeated.")
]
Width = Annotated[int, Option(metavar="N", help="The vector width, such as 4 for float4.")]
BuildOptions = Annotated[
    str, Option(metavar="TEXT", help="Compiler options, such as -cl-fast-relaxed-math.")
]
Native = Annotated[bool, Option("--native", help="Use the fast forms, such as native_sin.")]
Expr = Annotated[
    str | None,
    Option(metavar="TEXT", help="Your own code for the one --kernel: an expression in x, y and z."),
]
Source = Annotated[
    Path | None,
    Option(metavar="FILE", help="Your own code for the one --kernel: a source file."),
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
    Option(metavar="LO:HI", help="Count only operands from LO to HI: decimals, hex floats or pi."),
]
SweptRange = Annotated[
    str | None,
    Option(metavar="LO:HI", help="Run only operands from LO to HI: decimals, hex floats or pi."),
]

# Provenance that `ingest` adds to files that lack it.
_LACKING = "Used for files that do not state this themselves."
StatedDevice = Annotated[str | None, Option(metavar="NAME", help=_LACKING)]
StatedText = Annotated[str | None, Option(metavar="TEXT", help=_LACKING)]
StatedSubnormals = Annotated[
    str | None,
    Option(
        metavar="supported|unsupported",
        help=f"Whether the device reports CL_FP_DENORM. {_LACKING}",
    ),
]
StatedDeviceProfile = Annotated[
    str | None,
    Option(metavar="full|embedded", help=f"The device's CL_DEVICE_PROFILE. {_LACKING}"),
]
StatedLabels = Annotated[
    list[str] | None,
    Option("--label", metavar="KEY=VALUE", help="A label, such as build=412. May be repeated."),
]
PathPattern = Annotated[
    str | None,
    Option(
        metavar="PATTERN",
        help="Read provenance from each path, as in '{host}/{driver}/{captured_at}.obs'.",
    ),
]
StrictFiles = Annotated[bool, Option("--strict", help="Refuse a file that has a bad line.")]

# Choosing among stored runs.
OfDevice = Annotated[
    str | None,
    Option(metavar="NAME", help="Only runs of this backend, or with this in their device's name."),
]
OfDriver = Annotated[
    str | None, Option(metavar="TEXT", help="Only runs with this in their driver.")
]
OfHost = Annotated[str | None, Option(metavar="TEXT", help="Only runs with this in their host.")]
OfLabels = Annotated[
    list[str] | None,
    Option("--label", metavar="KEY=VALUE", help="Only runs with this label. May be repeated."),
]
Since = Annotated[str | None, Option(metavar="DATE", help="Only runs from this date or time on.")]
Until = Annotated[str | None, Option(metavar="DATE", help="Only runs up to this date or time.")]
StoredRuns = Annotated[
    list[str], Argument(metavar="RUN...", help="Run ids, unique prefixes, or `latest`.")
]
TableKernel = Annotated[
    str | None, Option(metavar="NAME", help="The kernel of a table that has no kernel column.")
]
Reason = Annotated[str | None, Option(metavar="TEXT", help="The reason, which is stored.")]


def reading(
    values: Notation | None, round_float64: bool, empty_is_nan: bool, encoding: str | None
) -> "ReadOptions":
    """The options for reading a file, as the keywords of a command's function."""
    return {
        "values": values.value if values else None,
        "round_float64": round_float64,
        "empty_is_nan": empty_is_nan,
        "encoding": encoding,
    }
