"""The tables of `explain`."""

from collections.abc import Sequence

import pyarrow as pa

from ...catalogue import Kernel
from ...plain_rows import cell_text, plain_rows
from ..options import Format
from ..output import print_heading, print_rows, print_table
from .lanes import call_text

#: For each table: the values of `what` whose rows it shows, and the heading of each column.
_TABLES = (
    (
        ("exact", "below", "above", "reference"),
        {"what": "", "value": "value", "bits": "bits", "note": ""},
    ),
    (("profile",), {"name": "profile", "value": "allows", "bits": "bits", "note": ""}),
    (
        ("stored", "live"),
        {"name": "device", "run_id": "run", "value": "returns"}
        | {name: name for name in ("bits", "ulp", "error", "violates")}
        | {"note": ""},
    ),
)


def print_explanation(kernel: Kernel, inputs: Sequence[int], table: pa.Table, form: Format) -> None:
    print_heading([call_text(kernel, [f"{bits:#010x}" for bits in inputs])], form)
    if form is not Format.TABLE:
        print_rows(table, form)
        return
    rows = list(plain_rows(table))
    for row in rows:
        ends = dict.fromkeys(filter(None, (row["allowed_low"], row["allowed_high"])))
        row["bits"] = row["bits"] or " to ".join(ends)
        row["run_id"] = row["run_id"] or row["what"]
    for kinds, columns in _TABLES:
        if lines := [[cell_text(r[n]) for n in columns] for r in rows if r["what"] in kinds]:
            print()
            print_table([*columns.values()], lines, ("ulp", "error"))
