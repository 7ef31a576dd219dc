"""The options and the output of `ulpmap history`."""

from typing import Annotated, Unpack

from typer import Argument, Option

from ..exceptions import InputError
from . import options as opt
from .options import Format

_ROWS_IN_A_TABLE = 200


class Options(opt.RunFilters, opt.FormatFilter, total=False):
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
    from .tables.history import print_answer, print_questions

    if question is None:
        print_questions(questions(), form)
        return
    if limit is not None and limit < 0:
        raise InputError(f"expected --limit to be 0 or more; found {limit}")
    limit = _ROWS_IN_A_TABLE if limit is None and form is Format.TABLE else limit
    print_answer(question, history(question, **keywords), limit, form)
