"""`stats` of two sweeps: which is better, for each kernel or each of its binades."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl
import pyarrow as pa

from ...catalogue import Kernel
from ...exceptions import InputError
from ...floats import F32
from ...warehouse import Run, sweep_facts
from ...wording import counted, plural
from ..comparable import require_comparable
from . import sweep_stats
from .run_stats import Stats

log = logging.getLogger(__name__)

Row = Mapping[str, Any]
#: A kernel, and a sign and a binade unless the row is of the whole kernel.
Place = tuple[str, str | None, int | None]

SIDES = ("left", "right")
FIGURES = ("lanes", "diverged", "incomparable", "max_ulp", "mean_ulp", "max_error")
_OF_EACH_SIDE = ("coverage", *FIGURES, "max_error_inputs")
#: Errors are accurate only to this much, so two that are nearer are equal.
_ERROR_ACCURACY = 1e-6
#: Two searches of one function find errors that differ a little, so they tie within this share.
_SEARCH_NOISE = 0.01
_LOWER_BOUNDS = "searches: the maxima are lower bounds"
_UNEQUAL_HELP = "the searches had different stored lanes, which --search fresh avoids"
_OUTCOMES = {
    "left": "left is better",
    "right": "right is better",
    "equal": "equal",
    "mixed": "mixed",
    None: "not ranked",
}
_MOST_KERNELS_NAMED = 4


@dataclass(frozen=True)
class SweepComparison(Stats):
    """Its `rows` have both sides' figures, the column `better`, and a `note`."""

    #: For each whole kernel: left, right, equal, mixed, or None if it cannot be ranked.
    better: dict[str, str | None]
    #: The outcome in one line.
    conclusion: str


def compare(
    left: Run, right: Run, sources: Sequence[str], kernels: Sequence[str], by: str | None
) -> SweepComparison:
    """With no `kernels`, all that both sweeps have are compared."""
    runs = left, right
    require_comparable(left, right, kernels)
    if by == "class":
        raise InputError("expected to compare two sweeps overall or --by binade; found --by class")
    shared, skipped = _shared_kernels(runs, kernels)
    stats = [sweep_stats.stored(run, shared).to_pylist() for run in runs]
    places, unaided = [_by_place(rows) for rows in stats], _without_stored_lanes(runs)
    blocks = [_blocks(run) for run in runs]
    wholes, binades = list[dict[str, Any]](), list[dict[str, Any]]()
    for name in shared:
        kernel = left.catalogue.named(name)
        searches = sum(side[name, None, None]["coverage"] == "search" for side in places)
        if searches:
            obstacle = _unequal_searches(left, right) if searches == 2 else "only one is a search"
        else:
            obstacle = None if blocks[0][name] == blocks[1][name] else "the ranges differ"
        for place in sorted({p for side in places for p in side if p[0] == name}, key=_order):
            pair = [side.get(place) for side in places]
            row = dict[str, Any](zip(("kernel", "sign", "binade"), place, strict=True))
            for side, found in zip(SIDES, pair, strict=True):
                row |= {f"{side}_{key}": found and found[key] for key in _OF_EACH_SIDE}
            row |= _ranked(kernel, pair, obstacle)
            if searches and unaided and row["better"] not in (None, "equal"):
                ours, theirs = (side.get(place) for side in unaided)
                if not (ours and theirs) or _better(ours, theirs, is_search=True) != row["better"]:
                    row |= _ranked(kernel, pair, _UNEQUAL_HELP)
            (wholes if place[1] is None else binades).append(row)
    rows = pl.DataFrame(pa.Table.from_pylist(binades if by else wholes, _schema(bool(by))))
    if left.dtype != F32:
        rows = rows.with_columns(dtype=pl.lit(left.dtype.name))
    better = {row["kernel"]: row["better"] for row in wholes}
    conclusion = _conclusion(wholes, binades if by else [])
    of_left = left.catalogue, left.provenance
    return SweepComparison(rows, (*sources,), skipped, 0, *of_left, better, conclusion)


def _by_place(rows: Iterable[Row]) -> dict[Place, Row]:
    return {(row["kernel"], row["sign"], row["binade"]): row for row in rows}


def _without_stored_lanes(runs: Sequence[Run]) -> list[dict[Place, Row]] | None:
    """If adaptive searches started from different stored lanes, what each found without them."""
    starts = {run.sweep.started_from for run in runs if run.sweep}
    if len(starts) == 1 or not all(sweep_facts.FIXED_STATS in run.files for run in runs):
        return None
    return [_by_place(sweep_facts.read(run, sweep_facts.FIXED_STATS).to_pylist()) for run in runs]


def _shared_kernels(
    runs: Sequence[Run], named: Sequence[str]
) -> tuple[list[str], dict[str, dict[str, int]]]:
    """The kernels to compare, and the lanes of the others by reason and kernel."""
    left, right = (run.arities.keys() for run in runs)
    shared = sorted(name for name in left & right if not named or name in named)
    if not shared or set(named) - set(shared):
        wanted = f"{', '.join(named)} in both sweeps" if named else "sweeps that share a kernel"
        raise InputError(
            f"expected {wanted}; found {', '.join(left)} on the left, and {', '.join(right)} on "
            "the right"
        )
    skipped = {}
    for side, run in zip(SIDES, runs, strict=True):
        if not named and (others := run.arities.keys() - set(shared)):
            rows = sweep_stats.stored(run, others).to_pylist()
            reason = f"as only the {side} sweep has them"
            skipped[reason] = {row["kernel"]: row["lanes"] for row in rows if not row["sign"]}
            log.warning("these lanes are left out, %s: %s", reason, counted(skipped[reason]))
    return shared, skipped


def _blocks(run: Run) -> dict[str, set[tuple[int, ...]]]:
    """What fixes each kernel's inputs, unless it was searched."""
    found: dict[str, set[tuple[int, ...]]] = {name: set() for name in run.arities}
    for row in sweep_facts.read(run, "sweep_blocks").to_pylist():
        found[row["kernel"]].add((row["first_bits"], row["last_bits"], row["key"], row["lanes"]))
    return found


def _unequal_searches(left: Run, right: Run) -> str | None:
    assert left.sweep
    assert right.sweep
    if left.sweep.range != right.sweep.range:
        return "the ranges differ"
    if left.sweep.adaptive != right.sweep.adaptive:
        return "only one is adaptive"
    return "the budgets differ" if left.sweep.search_lanes != right.sweep.search_lanes else None


def _order(place: Place) -> tuple[str, int]:
    return place[1] or "", place[2] or 0


def _ranked(kernel: Kernel, pair: Sequence[Row | None], obstacle: str | None) -> dict[str, Any]:
    """The columns `better` and `note`. `obstacle` is why the whole kernel cannot be ranked."""
    ours, theirs = pair
    is_search = any(row and row["coverage"] == "search" for row in pair)
    if not (ours and theirs):
        obstacle = f"only the {'left' if ours else 'right'} sweep has this binade"
    elif not is_search:
        whole_binade = 2**kernel.input_bits // kernel.operand_dtype.binades
        if ours["sign"] and ours["lanes"] == theirs["lanes"] == whole_binade:
            obstacle = None
        elif ours["lanes"] != theirs["lanes"]:
            obstacle = obstacle or "the inputs that have a reference differ"
    note = "; ".join(filter(None, [obstacle, _LOWER_BOUNDS * is_search])) or None
    if obstacle or not (ours and theirs):
        return {"better": None, "note": note}
    return {"better": _better(ours, theirs, is_search), "note": note}


def _better(left: Row, right: Row, is_search: bool) -> str:
    """The worst cases decide, and the counts only break a tie.

    Two searches try different inputs, so their counts cannot be compared.
    """
    nans = [
        bool(row["incomparable"]) if is_search else row["incomparable"] for row in (left, right)
    ]
    noise = _SEARCH_NOISE * is_search
    leads = {
        _lower(*nans),
        _lower(left["max_ulp"], right["max_ulp"], noise),
        _lower(left["max_error"], right["max_error"], noise, _ERROR_ACCURACY),
    } - {"equal"}
    if not (leads or is_search):
        leads = {_lower(left[key], right[key]) for key in ("diverged", "mean_ulp")} - {"equal"}
    return "mixed" if len(leads) > 1 else next(iter(leads), "equal")


def _lower(left: float | None, right: float | None, share: float = 0, amount: float = 0) -> str:
    """A side with no comparable lane has no figure, which is worse than any."""
    ours, theirs = (math.inf if figure is None else figure for figure in (left, right))
    if math.isclose(ours, theirs, rel_tol=max(share, 1e-15), abs_tol=amount):
        return "equal"
    return "left" if ours < theirs else "right"


def _schema(by_binade: bool) -> pa.Schema:
    stored = sweep_facts.STATS
    paired = [(f"{side}_{key}", stored.field(key).type) for key in _OF_EACH_SIDE for side in SIDES]
    keys = [("kernel", pa.string()), *(sweep_facts.BINADE if by_binade else ())]
    return pa.schema([*keys, ("better", pa.string()), *paired, ("note", pa.string())])


def _conclusion(wholes: Sequence[Row], binades: Sequence[Row]) -> str:
    parts = []
    for outcome, words in _OUTCOMES.items():
        if rows := [row for row in wholes if row["better"] == outcome]:
            reasons = dict.fromkeys(row["note"].split("; ")[0] for row in rows if not outcome)
            parts.append(f"{words} for {_names(rows)}" + "".join(f", as {r}" for r in reasons))
    text = "; ".join(parts)
    if counts := Counter(row["better"] for row in binades):
        shares = (
            f"{counts[key]:,} {key or words}" for key, words in _OUTCOMES.items() if counts[key]
        )
        text += f" (binades: {', '.join(shares)})"
    if searched := [row for row in wholes if _LOWER_BOUNDS in (row["note"] or "")]:
        text += f". The maxima of {_names(searched)} come from searches, and are only lower bounds"
    return f"{text[0].upper()}{text[1:]}."


def _names(rows: Iterable[Row]) -> str:
    names = [row["kernel"] for row in rows]
    return ", ".join(names) if len(names) <= _MOST_KERNELS_NAMED else plural(len(names), "kernel")
