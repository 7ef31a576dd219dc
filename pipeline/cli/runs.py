"""The options and the output of `ulpmap runs`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Unpack

from typer import Option

from . import options as opt
from .options import Format

if TYPE_CHECKING:
    from ..warehouse import Run

_FLAGS = ("is_sweep", "retired", "purged")
_SPARE = (
    "device_type", "kind", "ingested_at", "width", "kernels", "lanes", "labels", "computed_in",
    "dtype", "driver", "form",
)  # fmt: skip


class Options(opt.RunFilters, opt.FormatFilter, total=False):
    retired: Annotated[bool, Option(help="List the retired runs.")]


def command(form: opt.OutputFormat = Format.TABLE, **keywords: Unpack[Options]) -> None:
    """List the stored runs, oldest first."""
    from ..commands.runs import runs

    print_runs(runs(**keywords), form, "found")


def print_runs(chosen: Iterable["Run"], form: Format, outcome: str) -> None:
    import pyarrow as pa

    from ..wording import plural
    from .layout import Narrowing
    from .output import print_rows, print_sentences, with_short_times

    texts = ("run_id", "kind", "backend", "device", "device_type", "driver", "options", "host")
    schema = pa.schema(
        [
            *((name, pa.string()) for name in texts),
            *((name, pa.timestamp("us", "UTC")) for name in ("captured_at", "ingested_at")),
            ("width", pa.int64()),
            *((name, pa.string()) for name in ("form", "dtype", "computed_in")),
            ("labels", pa.map_(pa.string(), pa.string())),
            *((name, pa.int64()) for name in ("kernels", "lanes")),
            *((name, pa.bool_()) for name in _FLAGS),
        ]
    )
    rows = [
        vars(run.provenance)
        | vars(run)
        | {"kind": run.provenance.kind, "kernels": len(run.kernels), "lanes": run.lanes}
        | {"is_sweep": run.sweep is not None, "dtype": run.dtype.name}
        for run in chosen
    ]
    table = with_short_times(pa.Table.from_pylist(rows, schema), form)
    if form is not Format.TABLE:
        print_rows(table, form)
    elif rows:
        unset = [flag for flag in _FLAGS if not any(row[flag] for row in rows)]
        narrowing = Narrowing(below=["options"], spare=_SPARE, wrapping=("device", "driver"))
        print_rows(table.drop_columns(unset), form, narrowing, hide_empty=True)
        print_sentences(f"{plural(len(rows), 'run')} {outcome}")
    else:
        print(f"no run {outcome}")
