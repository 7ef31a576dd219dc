"""The options and the output of `ulpmap model`."""

import sys
import textwrap
from typing import Annotated, Any, Unpack

from typer import Argument, Option

from ..exceptions import InputError
from . import options as opt
from .options import Format
from .wrapping import sentence_width

_COLUMNS = (
    "kernel", "function", "data_bytes", "corrections", "exceptions", "checked_inputs",
    "unseen_inputs",
)  # fmt: skip


class Options(opt.Variant, opt.Reading, total=False):
    kernel: Annotated[
        str, Option(metavar="NAME", help="The kernel, of one operand. Default: a run's only one.")
    ]
    device: Annotated[
        str,
        Option(
            metavar="BACKEND[:NAME]",
            help="In place of a RUN, ask this device, and check the model on every input. It is "
            "named as for `capture`.",
        ),
    ]
    range: Annotated[
        str, Option(metavar="LO:HI", help="With --device, model and check only these inputs.")
    ]
    max_bytes: Annotated[
        int,
        Option(
            metavar="N", help="Exit 1 if the model needs more data than this. Default: 8000000."
        ),
    ]
    allow_rejects: Annotated[bool, Option(help="Model a run even if some lines could not be read.")]


def command(
    runs: Annotated[
        list[str] | None,
        Argument(
            metavar="[RUN]...",
            help=f"{opt.RUN_HELP} Several runs of one device are taken together.",
            show_default=False,
        ),
    ] = None,
    output: Annotated[
        str | None,
        Option(
            "--output", "-o", metavar="FILE.c", help="The file to write. Default: standard output."
        ),
    ] = None,
    form: opt.OutputFormat = Format.TABLE,
    **keywords: Unpack[Options],
) -> None:
    """Write a small C function that gives a device's bits for a unary kernel."""
    from ..commands.model import model
    from .device_jobs import on_one_device
    from .output import print_heading, print_records

    if output is None and form is not Format.TABLE:
        raise InputError("the C would be printed among the rows: give -o FILE.c with --format")
    options: dict[str, Any] = {"device": None, **keywords}
    if runs or options["device"] is None:
        if options.pop("timeout", None) is not None:
            raise InputError("--timeout goes with --device")
        made = model(runs, output, **options)
    else:
        made = on_one_device(model, **options, output=output)
    if output is None:
        sys.stdout.write(made.source)
        return
    paragraphs = [*made.findings, "", *made.checks, ""]
    width = min(sentence_width(sys.stdout), 100)
    lines = (line for each in paragraphs for line in textwrap.wrap(each, width) or [""])
    print_heading([*made.origins, "", *lines], form)
    print_records(_COLUMNS, [[getattr(made, column) for column in _COLUMNS]], form)
