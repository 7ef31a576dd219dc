"""The table of `stats`, which `run` and `sweep` print too."""

from collections import Counter
from collections.abc import Iterable

import pyarrow as pa
from rich.text import Text

from ...catalogue import Catalogue, Kernel
from ...floats.text import hex_text
from ...plain_rows import Row, cell_text, plain_rows
from ...wording import plural
from ..options import Format
from ..output import print_heading, print_rows, print_table
from .lanes import operand_texts, with_value

_KEYS = ("kernel", "coverage", "judged_on", "sign", "binade", "class")
_COUNTS = ("lanes", "exact", "diverged", "incomparable", "max_ulp", "mean_ulp", "max_error")


def print_stats(
    table: pa.Table, catalogue: Catalogue, heading: Iterable[str], form: Format
) -> None:
    print_heading(heading, form)
    if form is not Format.TABLE or "max_ulp" not in table.column_names:
        print_rows(table, form)
        return
    keys = [name for name in _KEYS if name in table.column_names]
    kernels = catalogue.kernels
    rows = (
        [
            *(cell_text(row[key]) for key in keys),
            *(_count(row, n) for n in _COUNTS),
            *_witness(row, kernels[row["kernel"]]),
        ]
        for row in plain_rows(table)
    )
    print()
    print_table([*keys, *_COUNTS, "worst inputs", "output, reference"], rows, ("binade", *_COUNTS))
    if any(table["incomparable"].to_pylist()):
        print("\n! marks lanes where one of output and reference is NaN: they have no distance.")
    _print_backward_steps(table, catalogue)
    if "coverage" in keys and "search" in table["coverage"].to_pylist():
        print("\nA search tries only some operands, so its maxima are lower bounds.")


def _print_backward_steps(table: pa.Table, catalogue: Catalogue) -> None:
    """A line for each kernel that should be monotonic, and is not."""
    if "backward_steps" not in table.column_names:
        return
    counts, firsts = Counter[str](), dict[str, list[str]]()
    for row in plain_rows(table):
        if row["backward_steps"]:
            counts[row["kernel"]] += row["backward_steps"]
            firsts.setdefault(row["kernel"], row["backward_inputs"])
    if counts:
        print()
    for name, count in counts.items():
        dtype = catalogue.named(name).operand_dtype
        first, second = (hex_text(int(bits, 16), dtype) for bits in firsts[name])
        print(
            f"{name} steps backwards in {plural(count, 'place')}, first from {first} to {second}."
        )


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
        outputs = [row["worst_output"], row["worst_reference"]]
        outputs = [with_value(bits, kernel.dtype) if kernel.is_float else bits for bits in outputs]
    inputs += [f"{text} !" for text in operand_texts(kernel, row["incomparable_inputs"] or [])]
    return "\n".join(inputs), "\n".join(outputs)
