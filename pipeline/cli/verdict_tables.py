"""Verdicts, behaviour and explanations, laid out for people."""

import textwrap
from collections import Counter
from collections.abc import Callable, Sequence

import pyarrow as pa
from rich.text import Text

from ..analysis.behaviour import NOT_DETERMINED
from ..analysis.check.outcome import VERDICTS
from ..catalogue import CATALOGUE
from ..floats.text import decimal_text
from ..wording import plural
from .options import Format
from .output import Row, cell_text, plain_rows, print_heading, print_rows, print_table
from .tables import with_value

_COUNTS = ("judged", "violations", "unjudged", "flushed", "observations", "badly_wrong")
_STYLES = {"fail": "bold red", "known_failure": "yellow", "pass": "green", "unjudged": "dim"}
_WORST_LANES = {
    "fail": "The worst violations:",
    "known_failure": "The worst lanes that known failures excused:",
}
_KERNELS_WIDTH = 36

# The kinds of row in each part of an explanation, and the headings of its columns.
_EXPLANATION = (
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

Show = Callable[[str], str]


def print_verdicts(
    table: pa.Table,
    run: str,
    profile: str,
    objections: Sequence[str],
    form: Format,
    skipped: Sequence[str] = (),
) -> None:
    print_heading([run, f"profile: {profile}"], form)
    if form is Format.TABLE:
        rows = list(plain_rows(table))
        print()
        print_table(
            ["kernel", "verdict", "coverage", *_COUNTS, "note"], map(_counts, rows), _COUNTS
        )
        for verdict, heading in _WORST_LANES.items():
            worst = [row for row in rows if row["worst_inputs"] and row["verdict"] == verdict]
            _print_lines(heading, list(map(_violation, worst)))
        _print_lines(
            "Allowed, but badly wrong:", [_bad(r) for r in rows if r["badly_wrong_inputs"]]
        )
        print()
    else:
        print_rows(table, form)
    print_heading(
        [*(f"not judged: {text}" for text in skipped), conclusion(table, objections)], form
    )


def conclusion(table: pa.Table, objections: Sequence[str]) -> str:
    kernels = Counter(table["verdict"].to_pylist())
    counts = ", ".join(f"{kernels[verdict]} {verdict}" for verdict in VERDICTS if kernels[verdict])
    unjudged = plural(sum(table["unjudged"].to_pylist()), "lane")
    outcome = f"FAILED: {'; '.join(objections)}" if objections else "PASSED"
    return f"{outcome} (kernels: {counts}; {unjudged} unjudged)"


def print_behaviour(table: pa.Table, run: str, form: Format) -> None:
    """A table has one line for the kernels that behave alike, with the first one's witnesses."""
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
        lines += [[trait * (rows is in_order[0]), *_alike(rows)] for rows in in_order]
    print()
    print_table(["trait", "finding", "kernels", "witnesses"], lines)


def print_explanation(kernel: str, inputs: Sequence[int], table: pa.Table, form: Format) -> None:
    call = _operands(kernel, [f"{bits:#010x}" for bits in inputs], with_value)
    print_heading([call], form)
    if form is not Format.TABLE:
        print_rows(table, form)
        return
    rows = list(plain_rows(table))
    for row in rows:
        ends = dict.fromkeys(filter(None, (row["allowed_low"], row["allowed_high"])))
        row["bits"] = row["bits"] or " to ".join(ends)
        row["run_id"] = row["run_id"] or row["what"]
    for kinds, columns in _EXPLANATION:
        if lines := [[cell_text(r[n]) for n in columns] for r in rows if r["what"] in kinds]:
            print()
            print_table([*columns.values()], lines, ("ulp", "error"))


def _alike(rows: list[Row]) -> list[str]:
    first, names = rows[0], ", ".join(row["kernel"] for row in rows)
    if not first["lanes"] and len(rows) > 8:
        names = plural(len(rows), "kernel")
    witnesses = [_witness(first["kernel"], witness) for witness in first["witnesses"]]
    evidence = "\n".join(filter(None, [*witnesses, first["note"]])) or "no lane tells"
    return [first["finding"], textwrap.fill(names, _KERNELS_WIDTH), evidence]


def _counts(row: Row) -> list[str | Text]:
    verdict = Text(row["verdict"], style=_STYLES[row["verdict"]])
    counts = (cell_text(row[name] or None) for name in _COUNTS)
    return [row["kernel"], verdict, row["coverage"], *counts, (row["note"] or "").split("\n")[0]]


def _print_lines(heading: str, lines: list[str]) -> None:
    if lines:
        print_heading(["", heading, *(f"  {line}" for line in lines)], Format.TABLE)


def _violation(row: Row) -> str:
    kernel = row["kernel"]
    ends = dict.fromkeys(_output(kernel, row[end]) for end in ("allowed_low", "allowed_high"))
    call = _call(kernel, row["worst_inputs"], row["worst_output"])
    return f"{call}; allowed: {' to '.join(ends)}"


def _bad(row: Row) -> str:
    call = _call(row["kernel"], row["badly_wrong_inputs"], row["badly_wrong_output"])
    return f"{call}; right: {_output(row['kernel'], row['badly_wrong_reference'])}"


def _witness(name: str, lane: Row) -> str:
    call = _call(name, lane["inputs"], lane["output"], _briefly)
    right = _output(name, lane["reference"], _briefly)
    return call if lane["output"] == lane["reference"] else f"{call}; right: {right}"


def _briefly(bits: str) -> str:
    """The shortest decimal names any float but a NaN."""
    text = decimal_text(int(bits, 16))
    return bits if text == "nan" else text


def _call(name: str, inputs: list[str], output: str, show: Show = with_value) -> str:
    return f"{_operands(name, inputs, show)} = {_output(name, output, show)}"


def _operands(name: str, inputs: list[str], show: Show) -> str:
    takes_floats = CATALOGUE[name].operands == "float"
    return f"{name}({', '.join(show(bits) if takes_floats else bits for bits in inputs)})"


def _output(name: str, bits: str, show: Show = with_value) -> str:
    kernel = CATALOGUE[name]
    return show(bits) if kernel.is_float or kernel.whole_float else bits
