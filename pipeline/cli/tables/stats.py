"""The table of `stats`, which `run` and `sweep` print too."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
from rich.text import Text

from ...catalogue import Catalogue, Kernel
from ...floats.text import hex_text
from ...plain_rows import Row, cell_text, plain_rows
from ...wording import counted, listed, plural
from ..layout import Narrowing
from ..options import Format
from ..output import SHORT_TABLE, print_heading, print_rows, print_sentences, print_table
from .lanes import call_text, operand_texts, output_text

_KEYS = ("kernel", "coverage", "judged_on", "sign", "binade", "class")
_COUNTS = ("lanes", "exact", "diverged", "incomparable", "max_ulp", "mean_ulp", "max_error")
_WITNESS = ("worst inputs", "output, reference")
_SPARE = ("exact", "judged_on", "mean_ulp", "lanes", "diverged")
_WORST_NAMED = 3
_BLIND_SPOTS = "That ignores the sign of a zero and the bits of a NaN, which `diff` compares."


def print_stats(
    table: pa.Table,
    catalogue: Catalogue,
    heading: Iterable[str],
    form: Format,
    measured_from: str = "the reference",
) -> None:
    print_heading(heading, form)
    if form is not Format.TABLE or "max_ulp" not in table.column_names:
        print_rows(table, form)
        return
    rows = list(plain_rows(table))
    keys = [name for name in _KEYS if name in table.column_names]
    is_split = not {"binade", "class"}.isdisjoint(keys)
    exact = [row for row in rows if not (is_split or row["diverged"] or row["incomparable"])]
    # A sweep's row also says how much was swept, which is worth a line while there are few.
    if len(exact) < 2 or ("coverage" in keys and len(rows) <= SHORT_TABLE):
        exact = []
    shown = [row for row in rows if row not in exact]
    is_brief = len(shown) > SHORT_TABLE and not is_split
    if shown:
        print()
        (_print_brief if is_brief else _print_whole)(shown, keys, catalogue)
    print_sentences(*_exact_kernels(exact, measured_from))
    if any(row["incomparable"] for row in rows):
        print_sentences(
            "! marks lanes where one of output and reference is NaN: they have no distance."
        )
    print_sentences(*_backward_steps(rows, catalogue))
    if any(row.get("coverage") == "search" for row in rows):
        print_sentences("A search tries only some operands, so its maxima are lower bounds.")
    worst = _worst_rows(rows)
    lanes = [_worst_lane(row, catalogue.named(row["kernel"])) for row in worst if is_brief]
    if shown or not rows:
        print_sentences(*_conclusion(rows, worst, lanes, measured_from))


def _print_whole(rows: list[Row], keys: list[str], catalogue: Catalogue) -> None:
    cells = ([*_cells(r, keys, _COUNTS), *_witness(r, catalogue.named(r["kernel"]))] for r in rows)
    none_incomparable = ["incomparable"] * (not any(row["incomparable"] for row in rows))
    narrowing = Narrowing(below=_WITNESS, spare=[*none_incomparable, *_SPARE])
    print_table([*keys, *_COUNTS, *_WITNESS], cells, ("binade", *_COUNTS), narrowing)


def _print_brief(rows: list[Row], keys: list[str], catalogue: Catalogue) -> None:
    """One line for each kernel, with its worst operands but not their results."""
    unneeded = {"exact"} if any(r["incomparable"] for r in rows) else {"exact", "incomparable"}
    counts = [name for name in _COUNTS if name not in unneeded]
    cells = (
        [*_cells(row, keys, counts), _worst_bits(row, catalogue.named(row["kernel"]))]
        for row in rows
    )
    narrowing = Narrowing(spare=_SPARE, wrapping=_WITNESS)
    print_table([*keys, *counts, _WITNESS[0]], cells, counts, narrowing)


def _cells(row: Row, keys: Sequence[str], counts: Sequence[str]) -> list[str | Text]:
    return [*(cell_text(row[key]) for key in keys), *(_count(row, name) for name in counts)]


def _count(row: Row, name: str) -> str | Text:
    if name == "incomparable" and row[name]:
        return Text(f"! {row[name]:,}", style="bold red")
    if name == "max_error" and row[name] is not None and row[name] < 1000:
        return f"{row[name]:.4f}"
    if name == "mean_ulp" and row[name] is not None:
        return f"{row[name]:.4g}"
    return cell_text(row[name])


def _witness(row: Row, kernel: Kernel) -> tuple[str, str]:
    """The last two cells: the worst lane if any is wrong, and the first incomparable lane."""
    inputs, outputs = [], []
    if row["diverged"]:
        inputs = operand_texts(kernel, row["worst_inputs"])
        outputs = [output_text(kernel, row[name]) for name in ("worst_output", "worst_reference")]
    if row["incomparable"]:  # Its operands must not stand beside the worst lane's reference.
        inputs += [""] * (len(outputs) - len(inputs))
    inputs += [f"{text} !" for text in operand_texts(kernel, row["incomparable_inputs"] or [])]
    return "\n".join(inputs), "\n".join(outputs)


def _worst_bits(row: Row, kernel: Kernel) -> str:
    if not (row["diverged"] or row["incomparable"]):
        return ""
    texts = operand_texts(kernel, row["worst_inputs" if row["diverged"] else "incomparable_inputs"])
    return " ".join(text.split()[0] for text in texts) + " !" * (not row["diverged"])


def _exact_kernels(rows: list[Row], measured_from: str) -> Iterator[str]:
    for coverage in dict.fromkeys(row.get("coverage") for row in rows):
        names = sorted(row["kernel"] for row in rows if row.get("coverage") == coverage)
        extent = f" (coverage: {coverage})" if coverage else ""
        yield (
            f"{plural(len(names), 'exact kernel')}, equal to {measured_from} in every lane measured"
            f"{extent}: {', '.join(names)}."
        )
    if rows:
        yield _BLIND_SPOTS


def _backward_steps(rows: list[Row], catalogue: Catalogue) -> Iterator[str]:
    """A line for each kernel that should be monotonic, and is not."""
    counts, firsts = Counter[str](), dict[str, list[str]]()
    for row in rows:
        if row.get("backward_steps"):
            counts[row["kernel"]] += row["backward_steps"]
            firsts.setdefault(row["kernel"], row["backward_inputs"])
    for name, count in counts.items():
        dtype = catalogue.named(name).operand_dtype
        first, second = (hex_text(int(bits, 16), dtype) for bits in firsts[name])
        yield f"{name} steps backwards in {plural(count, 'place')}, first from {first} to {second}."


def _worst_rows(rows: list[Row]) -> list[Row]:
    """The row with the largest distance, for each of the worst few kernels."""
    worst: dict[str, Row] = {}
    for row in rows:
        if (row["max_ulp"] or 0) > worst.get(row["kernel"], {"max_ulp": 0})["max_ulp"]:
            worst[row["kernel"]] = row
    return [*worst.values()][:_WORST_NAMED]


def _worst_lane(row: Row, kernel: Kernel) -> str:
    output, reference = (
        output_text(kernel, row[name]).split()[-1] for name in ("worst_output", "worst_reference")
    )
    return f"  {call_text(kernel, row['worst_inputs'])} = {output}, not {reference}"


def _conclusion(
    rows: list[Row], worst: list[Row], lanes: list[str], measured_from: str
) -> Iterator[str]:
    """What has no distance is named too, since it may be ranked low and still be the worst."""
    incomparable, wrong_integers = Counter[str](), Counter[str]()
    for row in rows:
        incomparable[row["kernel"]] += row["incomparable"]
        wrong_integers[row["kernel"]] += row["diverged"] * (row["max_ulp"] is None)
    if not rows:
        yield "No lane of a float kernel was measured."
    elif worst:
        subject = "The worst kernels are" if len(worst) > 1 else "The worst kernel is"
        named = [f"{row['kernel']} ({row['max_ulp']:,} ulp)" for row in worst]
        if len(incomparable) == 1:
            yield f"{worst[0]['kernel']} is up to {worst[0]['max_ulp']:,} ulp from {measured_from}."
        else:
            yield f"{subject} {listed(named)}{':' if lanes else '.'}"
        yield from lanes
    elif not (+incomparable or +wrong_integers):
        yield f"Every lane measured equals {measured_from}."
        yield _BLIND_SPOTS
    if +incomparable:
        yield f"A NaN takes the place of a number, or the reverse, in {counted(+incomparable)}."
    if +wrong_integers:
        yield f"The integer is wrong in {counted(+wrong_integers)}."
