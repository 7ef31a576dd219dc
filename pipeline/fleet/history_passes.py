"""Asking a question of more lanes than fit in memory: in passes, whose answers are then joined.

No question compares lanes of different kernels, and most compare only those of one series.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

#: For each question that groups lanes by input, the view of the kernels whose lanes it needs.
LISTINGS = {
    "regressions": "changed_kernels",
    "first_change": "changed_kernels",
    "nondeterminism": "possibly_unstable_kernels",
    "agreement": "latest_kernels",
    "odd_one_out": "latest_kernels",
}

_MOST_LANES = 1 << 21  # About 1 GiB, as lists of outputs.
_MOST_RUNS = 100  # A view of errors is slow to plan beyond that.

_PAIR = ("device", "variant", "other_device", "other_variant")


@dataclass(frozen=True)
class Pass:
    run_ids: list[str]
    #: None for all.
    kernels: list[str] | None = None


def planned(question: str, timeline: pl.DataFrame, listed: pl.DataFrame) -> list[Pass]:
    """From the timeline's runs, and the `series, run_id, kernel, lanes` that the question needs."""
    if LISTINGS[question] == "latest_kernels":
        run_ids = listed["run_id"].unique().to_list()
        return [Pass(run_ids, kernels) for kernels in _kernel_groups(listed)]
    passes, gathered, lanes = [], list[str](), 0
    for (series,), runs in timeline.group_by("series", maintain_order=True):
        needed, run_ids = listed.filter(series=series), runs["run_id"].to_list()
        size = int(needed["lanes"].sum())
        if size > _MOST_LANES:
            passes += [Pass(run_ids, kernels) for kernels in _kernel_groups(needed)]
            continue
        if gathered and (lanes + size > _MOST_LANES or len(gathered) + len(run_ids) > _MOST_RUNS):
            passes, gathered, lanes = [*passes, Pass(gathered)], [], 0
        gathered, lanes = gathered + run_ids, lanes + size
    return [*passes, *[Pass(gathered)] * bool(gathered)]


def _kernel_groups(listed: pl.DataFrame) -> list[list[str]]:
    groups, lanes = list[list[str]](), _MOST_LANES
    for kernel, size in listed.group_by("kernel").agg(pl.sum("lanes")).sort("kernel").iter_rows():
        if lanes + size > _MOST_LANES:
            groups, lanes = [*groups, []], 0
        groups[-1].append(kernel)
        lanes += size
    return groups


def joined(question: str, answers: Sequence[pl.DataFrame], timeline: pl.DataFrame) -> pl.DataFrame:
    """In the order that one pass would have given."""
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
    keys = ["series", *["position"] * (question != "odd_one_out"), "kernel"]
    # A pass numbers only its own series. Its positions hold, since it has all runs of each series.
    lacking = timeline.drop("position") if "position" in rows.columns else timeline
    placed = rows.drop("series", strict=False).join(
        lacking, on="run_id", how="left", maintain_order="left"
    )
    return placed.sort(keys, maintain_order=True).select(rows.columns)
