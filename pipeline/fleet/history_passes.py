"""Split a history question into passes that each fit in memory, and merge their answers.

This is possible because no question compares lanes of different kernels, and most compare only
lanes of one series (one device and variant).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

#: For each question that reads lanes, the view that lists the runs and kernels that it reads.
KERNELS_READ = {
    "regressions": "changed_kernels",
    "first_change": "changed_kernels",
    "nondeterminism": "possibly_unstable_kernels",
    "agreement": "latest_kernels",
    "odd_one_out": "latest_kernels",
}

_MAX_LANES = 1 << 21  # Grouped into lists of outputs, they take about 1 GiB.
_MAX_RUNS = 100  # With more runs, DuckDB is slow to plan the view `errors`.

_PAIR = ("device", "variant", "other_device", "other_variant")


@dataclass(frozen=True)
class Pass:
    run_ids: list[str]
    #: None means every kernel.
    kernels: list[str] | None = None


def plan(question: str, timeline: pl.DataFrame, sizes: pl.DataFrame) -> list[Pass]:
    """`sizes` has the `series`, `run_id`, `kernel` and `lanes` of all that the question reads."""
    if KERNELS_READ[question] == "latest_kernels":  # It compares series, so each pass has them all.
        run_ids = sizes["run_id"].unique().to_list()
        return [Pass(run_ids, kernels) for kernels in _kernel_groups(sizes)]
    passes, pending, lanes = [], list[str](), 0
    for (series,), runs in timeline.group_by("series", maintain_order=True):
        its_sizes, run_ids = sizes.filter(series=series), runs["run_id"].to_list()
        size = int(its_sizes["lanes"].sum())
        if size > _MAX_LANES:
            passes += [Pass(run_ids, kernels) for kernels in _kernel_groups(its_sizes)]
            continue
        if pending and (lanes + size > _MAX_LANES or len(pending) + len(run_ids) > _MAX_RUNS):
            passes, pending, lanes = [*passes, Pass(pending)], [], 0
        pending, lanes = pending + run_ids, lanes + size
    return [*passes, Pass(pending)] if pending else passes


def _kernel_groups(sizes: pl.DataFrame) -> list[list[str]]:
    groups, lanes = list[list[str]](), _MAX_LANES
    for kernel, size in sizes.group_by("kernel").agg(pl.sum("lanes")).sort("kernel").iter_rows():
        if lanes + size > _MAX_LANES:
            groups, lanes = [*groups, []], 0
        groups[-1].append(kernel)
        lanes += size
    return groups


def merge(question: str, answers: Sequence[pl.DataFrame], timeline: pl.DataFrame) -> pl.DataFrame:
    """Give the rows that a single pass would have given, in the same order."""
    rows = pl.concat(answers)
    if len(answers) == 1:
        return rows
    if question == "agreement":
        pairs = rows.group_by(_PAIR).agg(
            pl.sum("common", "differing"), pl.col("differing_kernels").explode().drop_nulls().sort()
        )
        is_compared = pl.col("common") > 0
        pairs = pairs.with_columns(agree=pl.when(is_compared).then(pl.col("differing") == 0))
        return pairs.sort(~is_compared, "differing", *_PAIR, nulls_last=True).select(rows.columns)
    keys = ["series", "kernel"] if question == "odd_one_out" else ["series", "position", "kernel"]
    # Each pass numbers its own series from 1, so take `series` from the whole timeline.
    # A pass has every run of its series, so its own `position` still orders them.
    order = timeline.drop("position") if "position" in rows.columns else timeline
    keyed = rows.drop("series", strict=False).join(order, "run_id", "left", maintain_order="left")
    return keyed.sort(keys, maintain_order=True).select(rows.columns)
