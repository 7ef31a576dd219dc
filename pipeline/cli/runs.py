"""The options and the output of `ulpmap runs`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Unpack

from typer import Option

from . import options as opt
from .options import Format

if TYPE_CHECKING:
    from ..warehouse import Run


class Options(opt.RunFilters, total=False):
    dtype: Annotated[str, Option(metavar="FORMAT", help="Only runs of this format, such as bf16.")]
    retired: Annotated[bool, Option(help="List the retired runs.")]


def command(form: opt.OutputFormat = Format.TABLE, **keywords: Unpack[Options]) -> None:
    """List the stored runs, oldest first."""
    from ..commands.runs import runs

    print_runs(runs(**keywords), form)


def print_runs(chosen: Iterable["Run"], form: Format) -> None:
    import pyarrow as pa

    from .output import print_rows

    texts = ("run_id", "kind", "backend", "device", "device_type", "driver", "options", "host")
    schema = pa.schema(
        [
            *((name, pa.string()) for name in texts),
            *((name, pa.timestamp("us", "UTC")) for name in ("captured_at", "ingested_at")),
            ("width", pa.int64()),
            *((name, pa.string()) for name in ("dtype", "computed_in")),
            ("labels", pa.map_(pa.string(), pa.string())),
            *((name, pa.int64()) for name in ("kernels", "lanes")),
            *((name, pa.bool_()) for name in ("is_sweep", "retired", "purged")),
        ]
    )
    rows = [
        vars(run.provenance)
        | vars(run)
        | {"kind": run.provenance.kind, "kernels": len(run.kernels), "lanes": run.lanes}
        | {"is_sweep": run.sweep is not None, "dtype": run.dtype.name}
        for run in chosen
    ]
    print_rows(pa.Table.from_pylist(rows, schema), form, hide_empty=True)
