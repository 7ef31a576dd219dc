"""`diff` for sweeps, which hold counts and checksums in place of most of their lanes."""

import logging
from collections import Counter

import polars as pl

from ...catalogue.inputs.blocks import BLOCK_LANES
from ...floats.distance import Class
from ...warehouse import Run, sweep_facts
from ..stats import sweep_stats
from .lane_diff import ONE_SIDED

log = logging.getLogger(__name__)

_BLOCK = ["kernel", "first_bits", "last_bits", "key", "lanes"]


def differing_blocks(
    left: Run, right: Run, kernels: list[str]
) -> tuple[pl.DataFrame, Counter[str]]:
    """The blocks whose checksums differ or that one side lacks, and the lanes compared.

    Each adaptive search chooses the blocks of its rounds, so one that the other lacks is no
    difference. If two searches part ways because of an output, they share the block that has it.
    """
    ours, theirs = (
        pl.DataFrame(sweep_facts.read(run, "sweep_blocks"))
        .filter(pl.col("kernel").is_in(kernels))
        .unique([*_BLOCK, "checksum"], maintain_order=True)
        .rename({"checksum": f"{side}_checksum", "stage": f"{side}_stage"})
        for run, side in ((left, "left"), (right, "right"))
    )
    a, b = pl.col("left_checksum"), pl.col("right_checksum")
    pairs = ours.join(theirs, on=_BLOCK, how="full", coalesce=True)
    is_shared = a.is_not_null() & b.is_not_null()
    is_chosen = ~is_shared & pl.coalesce("left_stage", "right_stage").is_not_null()
    if lanes := pairs.filter(is_chosen)["lanes"].sum():
        log.info("%s lanes that only one search chose are not compared", f"{lanes:,}")
    pairs = pairs.filter(~is_chosen).drop("left_stage", "right_stage")
    shared = pairs.filter(is_shared)
    kind = (
        pl.when(b.is_null())
        .then(pl.lit(Class.ONLY_LEFT.value))
        .when(a.is_null())
        .then(pl.lit(Class.ONLY_RIGHT.value))
        .otherwise(pl.lit("block"))
    )
    rows = pairs.filter(a.ne_missing(b)).sort(_BLOCK).with_columns(kind.alias("class"))
    return rows, lanes_by_kernel(shared)


def shared_but_unmatched(rows: pl.DataFrame) -> int:
    """Inputs that both sweeps have, in blocks that their ranges cut at different places."""
    is_whole = pl.col("lanes") == pl.col("last_bits") - pl.col("first_bits") + 1
    cut = rows.filter(is_whole, pl.col("key") == 0)
    cut = cut.with_columns(block=pl.col("first_bits") // BLOCK_LANES).cast({pl.UInt32: pl.Int64})
    ours, theirs = (cut.filter(pl.col("class") == side) for side in ONE_SIDED)
    first = pl.max_horizontal("first_bits", "first_bits_right")
    last = pl.min_horizontal("last_bits", "last_bits_right")
    overlaps = ours.join(theirs, on=["kernel", "block"]).select((last - first + 1).clip(0))
    return int(overlaps.to_series().sum())


def possibly_shared(rows: pl.DataFrame, runs: list[Run]) -> int:
    """The most inputs that unmatched blocks can share, under two ranges of several operands."""
    left, right = (run.sweep and run.sweep.range for run in runs)
    if left == right:
        return 0
    several = [name for name, arity in runs[0].arities.items() if arity > 1]
    ours, theirs = (
        lanes_by_kernel(rows.filter(pl.col("kernel").is_in(several), pl.col("class") == side))
        for side in ONE_SIDED
    )
    return (ours & theirs).total()


def classes(run: Run, kernels: list[str]) -> tuple[pl.DataFrame, Counter[str]]:
    """A diff's summary of a whole sweep against the reference, and the lanes compared."""
    counts = pl.DataFrame(sweep_stats.statistics(run, "class", kernels))
    differing = counts.filter(pl.col("class") != Class.SAME.value)
    return differing.sort("kernel", maintain_order=True), lanes_by_kernel(counts)


def lanes_by_kernel(rows: pl.DataFrame) -> Counter[str]:
    totals = rows.group_by("kernel").agg(pl.col("lanes").cast(pl.Int64).sum())
    return Counter(dict(totals.iter_rows()))
