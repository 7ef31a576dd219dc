"""The tables of `explain`."""

from collections.abc import Sequence

import pyarrow as pa

from ...catalogue import Kernel
from ...plain_rows import Row, cell_text, plain_rows
from ...wording import listed, plural
from ..layout import Narrowing
from ..options import Format
from ..output import print_heading, print_rows, print_sentences, print_table
from .lanes import call_text

_NO_PROMISE = "nothing is promised"
_NARROWING = Narrowing(prose=["note"], below=["violates"], is_grouped=True, spare=["run"])

#: For each table: the values of `what` whose rows it shows, and the heading of each column.
_TABLES = (
    (
        ("exact", "below", "above", "reference"),
        {"what": "", "value": "value", "bits": "bits", "note": "note"},
    ),
    (("profile",), {"name": "profile", "value": "allows", "bits": "bits", "note": "note"}),
    (
        ("stored", "live"),
        {"name": "device", "run_id": "run", "value": "returns"}
        | {name: name for name in ("bits", "ulp", "error", "violates")}
        | {"note": "note"},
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
    unpromised = [row for row in rows if row["what"] == "profile" and row["note"] == _NO_PROMISE]
    for kinds, columns in _TABLES:
        its_rows = [row for row in rows if row["what"] in kinds and row not in unpromised]
        if its_rows:
            print()
            names = [n for n in columns if n != "note" or any(row[n] for row in its_rows)]
            lines = ([cell_text(row[name]) for name in names] for row in its_rows)
            print_table([columns[name] for name in names], lines, ("ulp", "error"), _NARROWING)
        if "profile" in kinds and unpromised:
            who = listed([row["name"] for row in unpromised]) if its_rows else "any profile"
            print_sentences(f"For this input, {_NO_PROMISE} by {who}.")
    print_sentences(*_conclusion([row for row in rows if row["what"] in ("stored", "live")]))


def _conclusion(results: list[Row]) -> list[str]:
    """Only for several results, since one row says the same."""
    if len(results) < 2:
        return []
    outputs = len({row["bits"] for row in results})
    violating = sum(bool(row["violates"]) for row in results)
    return [
        f"These {len(results):,} results have {plural(outputs, 'distinct output')}, and "
        f"{violating:,} of them {'violates' if violating == 1 else 'violate'} a profile."
    ]
