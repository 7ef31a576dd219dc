"""Choose the runs that a history question must read, and split it into passes that fit in memory.

Splitting is possible because no question compares lanes of different kernels, and most compare
only lanes of one series.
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

_CAPTURE, _STEP = ["series", "capture"], ["series", "step"]
_ONE, _OTHER = (
    [f"{side}{name}" for name in ("device", "variant", "host")] for side in ("", "other_")
)


@dataclass(frozen=True)
class Pass:
    run_ids: list[str]
    #: None means every kernel.
    kernels: list[str] | None = None


def needed_runs(question: str, appearances: pl.DataFrame) -> list[str]:
    """The runs without which the answer could differ. `appearances` is in order of position.

    Most nights repeat the night before, so years of history come down to a few runs.
    """
    if KERNELS_READ.get(question) == "changed_kernels":
        needed = _captures_near_a_change(appearances)
    elif question == "nondeterminism":
        needed = appearances
    else:  # Runs with one input set have the same kernels.
        keys = ["driver", "step"] if question == "across_drivers" else []
        needed = appearances.unique(["series", "input_set", *keys], keep="last")
    # A capture is needed whole, and so is a step with several input sets. Otherwise a pass could
    # divide the runs into other parts.
    needed = appearances.join(needed, _CAPTURE, "semi")
    mixed_steps = appearances.filter(pl.col("input_set").n_unique().over(_STEP) > 1)
    needed = pl.concat([needed, mixed_steps.join(needed, _STEP, "semi")])
    return appearances.join(needed, _CAPTURE, "semi")["run_id"].unique().sort().to_list()


def _captures_near_a_change(appearances: pl.DataFrame) -> pl.DataFrame:
    """Those that differ from a neighbour, or that may hold a change or be next to one that does."""
    results = pl.when("is_sweep").then("run_id").otherwise("lane_set")
    captures = (
        appearances.with_columns(results=results)
        .group_by(_CAPTURE, maintain_order=True)
        .agg(
            pl.col("results").unique().sort().str.join(" "),
            may_change=(pl.n_unique("results") > 1) & (pl.n_unique("first_part") > 1),
        )
    )
    is_needed = pl.col("may_change")
    for step in (1, -1):
        is_needed |= pl.col("results").shift(step).over("series") != pl.col("results")
        is_needed |= pl.col("may_change").shift(step).over("series")
    return captures.filter(is_needed)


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


def merge(
    question: str, answers: Sequence[pl.DataFrame], appearances: pl.DataFrame
) -> pl.DataFrame:
    """Give the rows that a single pass over every run would have given, in the same order."""
    rows = pl.concat(answers)
    if "position" in rows.columns:  # Each pass has numbered only its own runs.
        positions = appearances.select("run_id", "time", "position")
        placed = rows.drop("position").join(positions, ["run_id", "time"], "left")
        return placed.select(rows.columns)
    if len(answers) == 1:
        return rows
    if question == "agreement":
        counts = ["common", "differing", "differing_kernels"]
        pairs = rows.group_by(*_ONE, *_OTHER).agg(
            pl.sum("common", "differing"),
            pl.col("differing_kernels").explode().drop_nulls().sort(),
            pl.exclude(counts).first(),
        )
        is_compared = pl.col("common") > 0
        pairs = pairs.with_columns(agree=pl.when(is_compared).then(pl.col("differing") == 0))
        return pairs.sort(~is_compared, "differing", *_ONE, *_OTHER, nulls_last=True).select(
            rows.columns
        )
    keys = ["series", "kernel"] if question == "odd_one_out" else ["series", "position", "kernel"]
    order = appearances.select("run_id", "series", "position").unique("run_id", keep="last")
    keyed = rows.join(order, "run_id", "left", maintain_order="left")
    return keyed.sort(keys, maintain_order=True).select(rows.columns)
