"""Commands that ask questions of the warehouse."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from ..exceptions import InputError
from . import options as opt
from .options import Format

if TYPE_CHECKING:
    from ..warehouse import Run

_ROWS_IN_A_TABLE = 200


def runs(
    device: opt.OfDevice = None,
    driver: opt.OfDriver = None,
    host: opt.OfHost = None,
    kernels: opt.Kernels = None,
    labels: opt.OfLabels = None,
    since: opt.Since = None,
    until: opt.Until = None,
    retired: Annotated[bool, typer.Option("--retired", help="The retired runs instead.")] = False,
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """List the stored runs, oldest first."""
    from ..commands import runs as selecting

    chosen = selecting.runs(
        device=device,
        driver=driver,
        host=host,
        kernels=kernels or (),
        labels=labels or (),
        since=since,
        until=until,
        retired=retired,
        warehouse=warehouse,
    )
    print_runs(chosen, form)


def history(
    question: Annotated[
        str | None, typer.Argument(metavar="[QUESTION]", help="Leave it out to list them.")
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
        typer.Option("--operand", metavar="VALUE", help="Only this input: once for each operand."),
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(metavar="N", help="Rows to print. Default: 200 in a table, otherwise all."),
    ] = None,
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Ask what changed: regressions, first_change, across_drivers, agreement and more."""
    from ..commands import history as job
    from .output import print_heading, print_records, print_rows

    if question is None:
        print_records(("question", "row"), list(job.questions().items()), form)
        return
    if limit is not None and limit < 0:
        raise InputError(f"expected a limit from 0; found {limit}")
    rows = job.history(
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


def sql(
    query: Annotated[
        str,
        typer.Argument(
            metavar="QUERY", help="A SELECT in DuckDB's SQL, a .sql file, or - for standard input."
        ),
    ],
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Query the warehouse: runs, lanes, errors, kernel_stats, binade_stats and more."""
    from ..commands.sql import sql_as_arrow
    from .output import print_rows

    print_rows(sql_as_arrow(query, warehouse), form)


def print_runs(chosen: Iterable["Run"], form: Format) -> None:
    import pyarrow as pa

    from .output import print_rows

    texts = ("run_id", "kind", "backend", "device", "device_type", "driver", "options", "host")
    schema = pa.schema(
        [
            *((name, pa.string()) for name in texts),
            *((name, pa.timestamp("us", "UTC")) for name in ("captured_at", "ingested_at")),
            ("width", pa.int64()),
            ("labels", pa.map_(pa.string(), pa.string())),
            *((name, pa.int64()) for name in ("kernels", "lanes")),
            *((name, pa.bool_()) for name in ("is_sweep", "retired")),
        ]
    )
    rows = [
        vars(run.provenance)
        | vars(run)
        | {"kind": run.provenance.kind, "kernels": len(run.kernels), "lanes": run.lanes}
        | {"is_sweep": run.sweep is not None}
        for run in chosen
    ]
    print_rows(pa.Table.from_pylist(rows, schema), form, hide_empty=True)
