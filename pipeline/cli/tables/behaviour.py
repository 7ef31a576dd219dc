"""The tables of `behaviour`."""

import textwrap
from collections.abc import Callable, Hashable, Iterable
from operator import itemgetter

import pyarrow as pa

from ...analysis.behaviour import NOT_DETERMINED, SIDES
from ...catalogue import CATALOGUE, Kernel
from ...commands.behaviour import Behaviour
from ...floats import FloatFormat
from ...floats.text import decimal_text
from ...plain_rows import Row, plain_rows
from ...wording import counted, plural
from ..layout import Narrowing
from ..options import Format
from ..output import print_heading, print_rows, print_sentences, print_table
from .lanes import lane_text, output_text

_KERNELS_WIDTH = 36
_NARROWING = Narrowing(["witnesses"], is_grouped=True, wrapping=("finding", *SIDES, "kernels"))


def print_behaviour(table: pa.Table, run: str, form: Format) -> None:
    """Kernels that behave alike share a line of the table, with the first kernel's witnesses."""
    print_heading([run], form)
    if form is not Format.TABLE:
        print_rows(table, form)
        return
    every, lines = list(plain_rows(table)), []
    present = {row["kernel"] for row in every if row["lanes"]}
    shown = [row for row in every if row["kernel"] in present]
    for trait, groups in _grouped(shown, _finding_and_doubt):
        groups.sort(key=lambda rows: (not rows[0]["lanes"], -len(rows)))
        lines += [[trait * (rows is groups[0]), *_shared_cells(rows)] for rows in groups]
    print()
    print_table(["trait", "finding", "kernels", "witnesses"], lines, (), _NARROWING)
    if absent := {row["kernel"] for row in every} - present:
        print_sentences(
            f"Nothing is determined of {plural(len(absent), 'kernel')} with no lanes here."
        )


def print_differences(result: Behaviour, form: Format) -> None:
    table = result.rows.to_arrow()
    print_heading([f"left:  {result.source}", f"right: {result.other_source}"], form)
    if form is not Format.TABLE:
        print_rows(table, form)
    elif len(table):
        lines = [
            [trait * (rows is groups[0]), *_differing_cells(rows)]
            for trait, groups in _grouped(plain_rows(table), itemgetter(*SIDES))
            for rows in groups
        ]
        print()
        print_table(["trait", *SIDES, "kernels", "witnesses"], lines, (), _NARROWING)
        print()
    counts = [plural(len(table), "difference"), f"{plural(result.alike, 'trait')} alike"]
    counts += [f"{result.undecided:,} determined on one side only"] * bool(result.undecided)
    print_heading(["; ".join(counts)], form)
    if result.unexplained:
        kernels = counted(result.unexplained, "lane")
        print_heading([f"The bits differ, though no trait does: {kernels}. See `diff`."], form)


def _grouped(
    rows: Iterable[Row], key: Callable[[Row], Hashable]
) -> list[tuple[str, list[list[Row]]]]:
    """Each trait, with its rows in groups that have equal keys."""
    traits: dict[str, dict[Hashable, list[Row]]] = {}
    for row in rows:
        traits.setdefault(row["trait"], {}).setdefault(key(row), []).append(row)
    return [(trait, list(groups.values())) for trait, groups in traits.items()]


def _finding_and_doubt(row: Row) -> Hashable:
    return row["finding"], row["note"] if row["finding"] == NOT_DETERMINED else None


def _shared_cells(rows: list[Row]) -> list[str]:
    first = rows[0]
    names = _names(rows) if first["lanes"] or len(rows) <= 8 else plural(len(rows), "kernel")
    return [first["finding"], names, "\n".join(_evidence(first)) or "no lane shows it"]


def _differing_cells(rows: list[Row]) -> list[str]:
    """`right` names a run here, so a witness is shown without its reference."""
    first = rows[0]
    evidence = (
        f"{side + ':':6} {line}"
        for side in SIDES
        for line in _evidence(first, f"{side}_", with_reference=False)
    )
    return [*(first[side] for side in SIDES), _names(rows), "\n".join(evidence)]


def _names(rows: list[Row]) -> str:
    return textwrap.fill(", ".join(row["kernel"] for row in rows), _KERNELS_WIDTH)


def _evidence(row: Row, prefix: str = "", with_reference: bool = True) -> list[str]:
    kernel = CATALOGUE[row["kernel"]]  # Only shipped float32 kernels have traits.
    lines = [_witness(kernel, lane, with_reference) for lane in row[f"{prefix}witnesses"]]
    return [*lines, *filter(None, [row[f"{prefix}note"]])]


def _witness(kernel: Kernel, lane: Row, with_reference: bool) -> str:
    text = lane_text(kernel, lane["inputs"], lane["output"], _decimal)
    right = output_text(kernel, lane["reference"], _decimal)
    is_shown = with_reference and lane["output"] != lane["reference"]
    return f"{text}; right: {right}" if is_shown else text


def _decimal(bits: str, dtype: FloatFormat) -> str:
    """The shortest decimal identifies any float except a NaN, which is shown as its bits."""
    text = decimal_text(int(bits, 16), dtype)
    return bits if text == "nan" else text
