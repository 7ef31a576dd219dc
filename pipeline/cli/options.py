"""Arguments and options that several commands share.

Each TypedDict here is a group of options. A command takes a group as `**keywords`, and passes them
on to its function, which has keywords of the same names and knows their defaults.
"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal, TypedDict

from typer import Argument, Option


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


RUN_HELP = (
    "A run id or a unique prefix of one, `latest`, `latest:host=NAME`, a corpus file, or - for "
    "standard input."
)

RunArgument = Annotated[str, Argument(metavar="RUN", help=RUN_HELP, show_default=False)]
OtherRun = Annotated[
    str | None, Argument(metavar="[RUN]", help="A second run, in place of the reference.")
]
StoredRuns = Annotated[
    list[str] | None,
    Argument(metavar="[RUN]...", help="Run ids, prefixes or `latest`. Or give filters instead."),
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
Kernels = Annotated[
    list[str], Option("--kernel", metavar="NAME", help="Only this kernel. May be repeated.")
]
Dtype = Annotated[
    str,
    Option(
        metavar="FORMAT",
        help="The format of the operands and outputs: f32, f16, bf16, e4m3 or e5m2. Default: what "
        "a file or a run states, or else f32.",
    ),
]
Define = Annotated[
    list[str],
    Option(
        metavar="NAME=EXPR",
        help="A kernel of your own, as mathematics in x, y and z, or a TOML file of several. May "
        "be repeated.",
    ),
]
Profile = Annotated[
    str,
    Option(
        metavar="NAME",
        help="exact, opencl-full, opencl-embedded, opencl-relaxed, opencl-embedded-relaxed, "
        "vulkan, wgsl, cuda, metal, metal-precise, c, a TOML file, or `default` for the one "
        "that fits the run's language and build options.",
    ),
]
ClusterDevices = Annotated[
    str,
    Option(
        metavar="ADDRESS",
        help="Run once on each distinct device that the workers of a Dask scheduler have, such as "
        "tcp://HOST:8786. With --device, each worker uses only its best matching device.",
    ),
]
Seed = Annotated[int, Option(metavar="N", help="Seed of the operands. Default: 0.")]
By = Annotated[
    Literal["binade", "class"] | None,
    Option(help="Split each kernel by its first operand's binade, or by class."),
]
Range = Annotated[
    str,
    Option(metavar="LO:HI", help="Count only operands from LO to HI: decimals, hex floats or pi."),
]
Junit = Annotated[Path, Option(metavar="FILE", help="Also write JUnit XML.")]
Reason = Annotated[str | None, Option(metavar="TEXT", help="The reason, which is stored.")]

_LACKING = "Used for files that do not state this themselves."


class Common(TypedDict, total=False):
    warehouse: Annotated[
        Path,
        Option(
            metavar="DIR", help="The data folder. Default: $ULPMAP_WAREHOUSE, else ./warehouse."
        ),
    ]


class Meanings(TypedDict, total=False):
    """What the names of kernels mean."""

    dtype: Dtype
    define: Define


class Reading(Common, Meanings, total=False):
    """How to read a file that could be read in several ways."""

    values: Annotated[
        Literal["hex", "decimal", "uint"],
        Option(
            help="How to read a value in a file that has only digits: as bits in hex, as a decimal "
            "number, or as bits written as a signed or unsigned integer."
        ),
    ]
    round_float64: Annotated[
        bool,
        Option(
            help="Round each value in a file to the run's format. Without this, float64 values "
            "and decimals with too few digits are refused."
        ),
    ]
    empty_is_nan: Annotated[
        bool, Option(help="Read a file's empty cells and nulls as NaN, as pandas does.")
    ]
    encoding: Annotated[
        str,
        Option(
            metavar="NAME",
            help="The encoding of a text file that has no byte-order mark, such as windows-1252. "
            "Default: utf-8.",
        ),
    ]


class ReadingKernels(Reading, total=False):
    kernels: Kernels


class Waivers(TypedDict, total=False):
    allow_rejects: Annotated[bool, Option(help="Pass even if some lines could not be read.")]
    allow_unknown_kernels: Annotated[
        bool, Option(help="Pass even if ulpmap does not know a kernel.")
    ]


class Limits(TypedDict, total=False):
    """A gate that needs no profile."""

    max_ulp: Annotated[
        float,
        Option(
            metavar="N",
            help="Fail if any output is more than N whole steps from the correctly rounded "
            "result, or only one of the two is a NaN.",
        ),
    ]
    max_error: Annotated[
        float,
        Option(
            metavar="E",
            help="The same for the error from the exact value, such as 0.51. A correctly rounded "
            "result has at most 0.5.",
        ),
    ]


class Criteria(Limits, Waivers, total=False):
    """What `check` holds a run to."""

    profile: Profile
    known_failures: Annotated[
        Path, Option(metavar="FILE", help="Failures to expect, by device and driver, in TOML.")
    ]


class StatusCriteria(Criteria, total=False):
    silent_after: Annotated[
        str,
        Option(
            metavar="TIME",
            help="A host is silent if its last run is older than this, such as 36h. Default: if it "
            "has missed its usual interval while other hosts reported.",
        ),
    ]


class Variant(Common, total=False):
    """How a device computes a kernel, apart from the vector width."""

    options: Annotated[
        str, Option(metavar="TEXT", help="Compiler options, such as -cl-fast-relaxed-math.")
    ]
    native: Annotated[bool, Option(help="Use the fast forms, such as native_sin.")]
    expr: Annotated[
        str,
        Option(
            metavar="TEXT", help="Your own code for the one --kernel: an expression in x, y and z."
        ),
    ]
    source: Annotated[
        Path, Option(metavar="FILE", help="Your own code for the one --kernel: a source file.")
    ]
    entry: Annotated[str, Option(metavar="NAME", help="The function to call in --source.")]
    via_f32: Annotated[
        bool, Option(help="Compute a narrow --dtype's results in float32, and then round them.")
    ]
    arrays: Annotated[
        Literal["numpy", "torch", "cuda"],
        Option(
            help="What a Python function is given: NumPy arrays, PyTorch tensors, or tensors on "
            "the GPU. Default: NumPy arrays, or tensors if it refuses those."
        ),
    ]
    timeout: Annotated[
        float,
        Option(
            metavar="SECONDS",
            help="Give up on a device that makes no progress for this long. Applies to --device "
            "all, a C or Python device, --expr, --source and --cluster. Default: 300.",
        ),
    ]


class DeviceJob(TypedDict, total=False):
    device: Annotated[
        str,
        Option(
            metavar="BACKEND[:NAME]",
            help="A backend and part of a name, `all` for each in turn, c:LIBRARY[:SYMBOL], c with "
            "--source, or python:MODULE:FUNCTION. Default: the best one.",
        ),
    ]
    kernels: Kernels
    width: Annotated[int, Option(metavar="N", help="The vector width, such as 4. Default: 1.")]


class Capturing(DeviceJob, Variant, Reading, total=False):
    lanes: Annotated[int, Option(metavar="N", help="Lanes for each kernel. Default: 16384.")]
    seed: Seed
    inputs: Annotated[
        str, Option(metavar="RUN", help="Replay another run's operands, in their order.")
    ]
    every: Annotated[
        str, Option(metavar="LO:HI", help="Every float from LO to HI, in place of a sample.")
    ]


class Ingesting(Reading, total=False):
    device: Annotated[str, Option(metavar="NAME", help=f"The device's name. {_LACKING}")]
    backend: Annotated[str, Option(metavar="NAME", help=f"The backend, such as cuda. {_LACKING}")]
    driver: Annotated[str, Option(metavar="NAME", help=f"The driver's version. {_LACKING}")]
    host: Annotated[str, Option(metavar="NAME", help=f"The host's name. {_LACKING}")]
    options: Annotated[str, Option(metavar="TEXT", help=f"The compiler options. {_LACKING}")]
    subnormals: Annotated[
        str,
        Option(
            metavar="supported|unsupported",
            help=f"Whether the device reports CL_FP_DENORM. {_LACKING}",
        ),
    ]
    device_profile: Annotated[
        str, Option(metavar="full|embedded", help=f"The device's CL_DEVICE_PROFILE. {_LACKING}")
    ]
    labels: Annotated[
        list[str],
        Option("--label", metavar="KEY=VALUE", help="A label, such as build=412. May be repeated."),
    ]
    path_pattern: Annotated[
        str,
        Option(
            metavar="PATTERN",
            help="Read provenance from each path, as in '{host}/{driver}/{captured_at}.obs'.",
        ),
    ]
    kernel: Annotated[
        str, Option(metavar="NAME", help="The kernel of a table that has no kernel column.")
    ]
    strict: Annotated[bool, Option(help="Refuse a file that has a bad line.")]
    cluster: Annotated[
        str,
        Option(
            metavar="ADDRESS",
            help="Share the work among the workers of a Dask scheduler, such as tcp://HOST:8786. "
            "Default: this machine's cores.",
        ),
    ]


class HostFilters(Common, total=False):
    device: Annotated[
        str, Option(metavar="NAME", help="Only this backend or device, by its name or part of it.")
    ]
    driver: Annotated[
        str, Option(metavar="NAME", help="Only this driver, by its name or part of it.")
    ]
    host: Annotated[str, Option(metavar="NAME", help="Only this host, by its name or part of it.")]
    labels: Annotated[
        list[str],
        Option("--label", metavar="KEY=VALUE", help="Only runs with this label. May be repeated."),
    ]


class FormatFilter(TypedDict, total=False):
    dtype: Annotated[str, Option(metavar="FORMAT", help="Only runs of this format, such as bf16.")]


class RunFilters(HostFilters, total=False):
    kernels: Kernels
    since: Annotated[str, Option(metavar="DATE", help="Only runs from this date or time on.")]
    until: Annotated[str, Option(metavar="DATE", help="Only runs up to this date or time.")]
