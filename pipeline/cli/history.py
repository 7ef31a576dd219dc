"""The options and the output of `ulpmap history`."""

from typing import Annotated

import typer

from ..exceptions import InputError
from . import options as opt
from .options import Format

_ROWS_IN_A_TABLE = 200


def command(
    question: Annotated[
        str | None, typer.Argument(metavar="[QUESTION]", help="Leave it out to list the questions.")
    ] = None,
    device: opt.OfDevice = None,
    driver: opt.OfDriver = None,
    host: opt.OfHost = None,
    kernels: opt.Kernels = None,
    labels: opt.OfLabels = None,
    since: opt.Since = None,
    until: opt.Until = None,
    order_by: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Order runs by this label, not by time.")
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="RUN", help="Measure against this run, not the reference.")
    ] = None,
    operands: Annotated[
        list[str] | None,
        typer.Option("--operand", metavar="VALUE", help="Only this input. Repeat per operand."),
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(metavar="N", help="Rows to print. Default: 200 in a table, otherwise all."),
    ] = None,
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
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
    rows = history(
        question,
        device=device,
        driver=driver,
        host=host,
        kernels=kernels or (),
        labels=labels or (),
        since=since,
        until=until,
        order_by=order_by,
        baseline=baseline,
        operands=operands or (),
        warehouse=warehouse,
    )
    shown = rows.slice(0, _ROWS_IN_A_TABLE if limit is None and form is Format.TABLE else limit)
    print_rows(shown.to_arrow(), form, hide_empty=True)
    if len(shown) < len(rows):
        print_heading([f"\nthe first {len(shown):,} of {len(rows):,} rows (see --limit)"], form)
