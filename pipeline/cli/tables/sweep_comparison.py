"""The table of `stats` for two sweeps."""

from ...analysis.stats.sweep_comparison import SIDES, SweepComparison
from ...plain_rows import Row, cell_text, plain_rows
from ..layout import Narrowing
from ..options import Format
from ..output import print_heading, print_rows, print_table

_SHOWN = ("max_error", "max_ulp", "diverged", "incomparable", "lanes")


def print_comparison(result: SweepComparison, form: Format) -> None:
    print_heading(result.sources, form)
    table = result.rows.to_arrow()
    if form is Format.TABLE:
        keys = [
            name for name in ("kernel", "sign", "binade", "better") if name in table.schema.names
        ]
        figures = [f"{side}_{name}" for name in _SHOWN for side in SIDES]
        rows = ([_cell(row, n) for n in (*keys, *figures, "note")] for row in plain_rows(table))
        has_nans = any(result.rows[f"{side}_incomparable"].sum() for side in SIDES)
        spare = [name for name in figures[:1:-1] if not (has_nans and "incomparable" in name)]
        narrowing = Narrowing(prose=["note"], spare=spare)
        print()
        print_table([*keys, *figures, "note"], rows, ("binade", *figures), narrowing)
        print()
    else:
        print_rows(table, form)
    print_heading([result.conclusion], form)
    if form is Format.TABLE and "equal" in result.better.values():
        print_heading(["Equal errors need not be equal bits, which `diff` compares."], form)


def _cell(row: Row, name: str) -> str:
    """An error has all the digits that can decide which side is better."""
    if name.endswith("max_error") and row[name] is not None and row[name] < 1000:
        return f"{row[name]:.6f}"
    return cell_text(row[name])
