"""The table of `behaviour`."""

import textwrap

import pyarrow as pa

from ...analysis.behaviour import NOT_DETERMINED
from ...catalogue import CATALOGUE, Kernel
from ...floats import FloatFormat
from ...floats.text import decimal_text
from ...plain_rows import Row, plain_rows
from ...wording import plural
from ..options import Format
from ..output import print_heading, print_rows, print_table
from .lanes import lane_text, output_text

_KERNELS_WIDTH = 36


def print_behaviour(table: pa.Table, run: str, form: Format) -> None:
    """Kernels that behave alike share a line of the table, with the first kernel's witnesses."""
    print_heading([run], form)
    if form is not Format.TABLE:
        print_rows(table, form)
        return
    traits: dict[str, dict[tuple[str, str | None], list[Row]]] = {}
    for row in plain_rows(table):
        note = row["note"] if row["finding"] == NOT_DETERMINED else None
        traits.setdefault(row["trait"], {}).setdefault((row["finding"], note), []).append(row)
    lines = []
    for trait, groups in traits.items():
        in_order = sorted(groups.values(), key=lambda rows: (not rows[0]["lanes"], -len(rows)))
        lines += [[trait * (rows is in_order[0]), *_shared_cells(rows)] for rows in in_order]
    print()
    print_table(["trait", "finding", "kernels", "witnesses"], lines)


def _shared_cells(rows: list[Row]) -> list[str]:
    first, names = rows[0], ", ".join(row["kernel"] for row in rows)
    if not first["lanes"] and len(rows) > 8:
        names = plural(len(rows), "kernel")
    kernel = CATALOGUE[first["kernel"]]  # Only shipped float32 kernels have traits.
    witnesses = [_witness(kernel, witness) for witness in first["witnesses"]]
    evidence = "\n".join(filter(None, [*witnesses, first["note"]])) or "no lane shows it"
    return [first["finding"], textwrap.fill(names, _KERNELS_WIDTH), evidence]


def _witness(kernel: Kernel, lane: Row) -> str:
    text = lane_text(kernel, lane["inputs"], lane["output"], _decimal)
    right = output_text(kernel, lane["reference"], _decimal)
    return text if lane["output"] == lane["reference"] else f"{text}; right: {right}"


def _decimal(bits: str, dtype: FloatFormat) -> str:
    """The shortest decimal identifies any float except a NaN, which is shown as its bits."""
    text = decimal_text(int(bits, 16), dtype)
    return bits if text == "nan" else text
