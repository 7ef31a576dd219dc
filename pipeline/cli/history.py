"""The options and the output of `ulpmap history`."""

from typing import Annotated, Unpack

from typer import Argument, Option

from ..exceptions import InputError
from . import options as opt
from .options import Format

_ROWS_IN_A_TABLE = 200


class Options(opt.RunFilters, total=False):
    dtype: Annotated[str, Option(metavar="FORMAT", help="Only runs of this format, such as bf16.")]
    order_by: Annotated[
        str,
        Option(
            metavar="LABEL",
            help="Compare across hosts, in order of this label, of `driver` or of `time`.",
        ),
    ]
    baseline: Annotated[
        str, Option(metavar="RUN", help="Measure against this run, not the reference.")
    ]
    operands: Annotated[
        list[str], Option("--operand", metavar="VALUE", help="Only this input. Repeat per operand.")
    ]


def command(
    question: Annotated[
        str | None, Argument(metavar="[QUESTION]", help="Leave it out to list the questions.")
    ] = None,
    limit: Annotated[
        int | None,
        Option(metavar="N", help="Rows to print. Default: 200 in a table, otherwise all."),
    ] = None,
    form: opt.OutputFormat = Format.TABLE,
    **keywords: Unpack[Options],
) -> None:
    """Compare stored runs across time and devices: regressions, agreement and more."""
    from ..commands.history import history
    from ..fleet.history import questions
    from .output import print_heading, print_records, print_rows

    if question is None:
        print_records(("question", "row"), list(questions().items()), form)
        return
    if limit is not None and limit < 0:
        raise InputError(f"expected --limit to be 0 or more; found {limit}")
    rows = history(question, **keywords)
    shown = rows.slice(0, _ROWS_IN_A_TABLE if limit is None and form is Format.TABLE else limit)
    if form is Format.TABLE and {"host", "hosts"} <= {*rows.columns}:
        shown = shown.drop("host")
    print_rows(shown.to_arrow(), form, hide_empty=True)
    if len(shown) < len(rows):
        print_heading([f"\nthe first {len(shown):,} of {len(rows):,} rows (see --limit)"], form)
