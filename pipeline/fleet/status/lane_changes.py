"""How one capture's results differ from another's, kernel by kernel.

The view `regressions` counts the same in SQL, and a test holds the two equal. This copy lets
`status` choose each comparison from the result of the one before.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
import polars as pl

from ... import oracle
from ...analysis.diff.lane_diff import lanes_of
from ...analysis.diff.partitions import partitions
from ...catalogue import Kernel
from ...floats import INCOMPARABLE, Bits, Doubles
from ...lanes.batch import OPERAND_COLUMNS
from ...warehouse import Run, sweep_facts

#: Raise this whenever a `Change` can come out differently. Saved comparisons are then made again.
VERSION = 1

_KEY = ["code", *OPERAND_COLUMNS]
_NAN_AGAINST_NUMBER = 2.0**32


@dataclass
class Change:
    """Counts are of inputs or, between two sweeps, of binades."""

    changed: int = 0
    #: Those that are further from the reference than before.
    worse: int = 0
    #: Those that only the first run has.
    lost: int = 0
    #: How much further from the reference the second run is in all. Negative if it is nearer.
    worsening: float = 0.0
    #: The most that any one got worse by, and that one in words.
    most_worsening: float = -np.inf
    example: str = ""


def changes(
    before: Sequence[Run], after: Sequence[Run], kernels: Collection[str]
) -> dict[str, Change]:
    """Each side's runs are taken together. They must all be samples, or else all be sweeps.

    They must have one variant, and so one format and the same definitions.
    """
    found = {name: Change() for name in kernels}
    if after[0].sweep:
        _add_binades(found, before, after)
        return found
    signatures = sorted({kernel for run in (*before, *after) for kernel in run.kernels})
    known = after[0].catalogue.known(signatures)
    sides = [chain(*(lanes_of(run, [*kernels]) for run in runs)) for runs in (before, after)]
    most_lanes = max(sum(run.lanes for run in runs) for runs in (before, after))
    numbers = {signature: number for number, signature in enumerate(signatures)}
    for was, now in partitions(sides, numbers, most_lanes):
        joined = _outputs(was, "was").join(_outputs(now, "now"), on=_KEY, how="left")
        differing = joined.filter(pl.col("was").ne_missing(pl.col("now"))).sort(_KEY)
        for (code,), rows in differing.partition_by("code", as_dict=True).items():
            name, arity = signatures[code]
            found[name].lost += rows["now"].null_count()
            if len(common := rows.drop_nulls("now")):
                _add_inputs(found[name], name, arity, known.get(name), common)
    return found


def _outputs(rows: Bits, side: str) -> pl.DataFrame:
    """For each input, its distinct outputs in order."""
    lanes = pl.DataFrame(dict(zip([*_KEY, side], rows.T.copy(), strict=True)))
    return lanes.unique().sort(side).group_by(_KEY).agg(side)


def _add_inputs(
    change: Change, name: str, arity: int, kernel: Kernel | None, rows: pl.DataFrame
) -> None:
    worsening = np.zeros(len(rows))
    if kernel:
        right = oracle.reference(kernel, rows.select(OPERAND_COLUMNS).to_numpy().T.copy())
        was, now = (_grades(kernel, rows[side], right) for side in ("was", "now"))
        worsening = np.where(right.defined, now - was, 0)
    change.changed += len(rows)
    change.worse += int(np.count_nonzero(worsening > 0))
    change.worsening += float(worsening.sum())
    if (most := float(worsening.max())) > change.most_worsening:
        row = rows.row(int(worsening.argmax()), named=True)
        operands = ", ".join(f"{row[column]:#010x}" for column in OPERAND_COLUMNS[:arity])
        first, second = (" and ".join(f"{bits:#010x}" for bits in row[s]) for s in ("was", "now"))
        has_several = len(row["was"]) + len(row["now"]) > 2
        outputs = f"gives {second}, against {first}" if has_several else f"is {second}, not {first}"
        change.most_worsening, change.example = most, f"{name}({operands}) {outputs}"


def _grades(kernel: Kernel, outputs: pl.Series, right: oracle.Reference) -> Doubles:
    """How far each input's worst output is from the reference, as in sql/macros/grade.sql."""
    counts = outputs.list.len().to_numpy().astype(np.intp)
    dtype, out = kernel.dtype, outputs.explode().to_numpy()
    ref = right[np.arange(len(counts)).repeat(counts)].beside(dtype, out).bits
    grades = np.ones(len(out))
    if kernel.is_float:
        steps = dtype.ulp(out, ref)
        grades = np.where(steps == INCOMPARABLE, _NAN_AGAINST_NUMBER, np.maximum(steps, 0.5))
        grades[dtype.is_nan(out) & dtype.is_nan(ref)] = 0
    return np.maximum.reduceat(np.where(out == ref, 0, grades), counts.cumsum() - counts)


def _add_binades(found: Mapping[str, Change], before: Sequence[Run], after: Sequence[Run]) -> None:
    """A sweep keeps few lanes, so it is compared as in sql/history/parts/sweep_changes.sql."""
    earlier = _measures(before)
    for change in found.values():
        change.changed = 1  # The checksums differ, even if no binade's statistics do.
    # The row of a whole search comes last, and counts only if no binade has got worse.
    for key, now in sorted(_measures(after).items(), key=lambda item: item[0][2] is None):
        name, sign, binade = key
        if name in found and (was := earlier.get(key, now)) != now:
            change = found[name]
            if binade is None and change.worse:
                continue
            change.worse += any(new > old for old, new in zip(was, now, strict=True))
            change.worsening += 1 if now > was else -1
            if now[1] - was[1] > change.most_worsening:
                change.most_worsening = now[1] - was[1]
                where = "its search" if binade is None else f"binade {sign}2^{binade}"
                change.example = (
                    f"the largest distance of {name} in {where} is {now[1]:,} ulp, "
                    f"against {was[1]:,}"
                )


def final_stage_changes(
    before: Sequence[Run], after: Sequence[Run], kernels: Collection[str]
) -> dict[str, Change]:
    """For searches whose fingerprints are equal, the changes that only their last blocks show."""
    earlier, later = _final_checksums(before), _final_checksums(after)
    changed = {block[0] for block, total in later.items() if earlier.get(block, total) != total}
    found = {}
    for name in changed.intersection(kernels):
        was, now = _largest_ulp(before, name), _largest_ulp(after, name)
        example = f"the largest distance of {name} in its search is {now:,} ulp, against {was:,}"
        found[name] = Change(1, int(now > was), 0, np.sign(now - was), now - was, example)
    return found


def _final_checksums(runs: Sequence[Run]) -> dict[tuple[Any, ...], int]:
    """By kernel and block."""
    block_of = itemgetter("kernel", "first_bits", "last_bits", "key", "lanes")
    return {
        block_of(row): row["checksum"]
        for run in runs
        if sweep_facts.FIXED_STATS in run.files
        for row in sweep_facts.read(run, "sweep_blocks").to_pylist()
        if row["stage"] == sweep_facts.FINAL_STAGE
    }


def _largest_ulp(runs: Sequence[Run], kernel: str) -> int:
    rows = (row for run in runs for row in sweep_facts.read(run, "sweep_stats").to_pylist())
    return max(int(row["max_ulp"] or 0) for row in rows if row["kernel"] == kernel)


def _measures(runs: Sequence[Run]) -> dict[tuple[str, str, int | None], list[Any]]:
    """For each of a binade's measures, larger is worse. The last counts zeros of the wrong sign."""
    worst: dict[tuple[str, str, int | None], list[Any]] = {}
    role = sweep_facts.FIXED_STATS if sweep_facts.FIXED_STATS in runs[0].files else "sweep_stats"
    for row in (row for run in runs for row in sweep_facts.read(run, role).to_pylist()):
        if row["binade"] is not None or (role != "sweep_stats" and row["coverage"] == "search"):
            key = row["kernel"], row["sign"], row["binade"]
            sizes = [row[name] or 0 for name in ("incomparable", "max_ulp", "diverged", "mean_ulp")]
            sizes.append(row["classes"][1])
            worst[key] = [*map(max, sizes, worst.get(key, sizes))]
    return worst
