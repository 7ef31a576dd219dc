"""Comparing two sets of lanes in polars: which outputs differ, and why."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ...floats import Bits, FloatFormat, polars_distance
from ...floats.distance import Class
from ...lanes import Lanes, Signature
from ...lanes.batch import OPERAND_COLUMNS
from ...warehouse import references
from ...warehouse.run import known_kernels

KEY = ["code", *OPERAND_COLUMNS]

_LEFT, _RIGHT = pl.col("left"), pl.col("right")


def distinct(rows: Bits, side: str) -> pl.DataFrame:
    """The distinct rows, each of which is a kernel's number, three operands and an output."""
    return pl.DataFrame(dict(zip([*KEY, side], rows.T.copy(), strict=True))).unique()


def unstable(side: pl.DataFrame) -> pl.DataFrame:
    """The inputs that have more than one output."""
    return side.group_by(KEY).len().filter(pl.col("len") > 1)


def differences(left: pl.DataFrame, right: pl.DataFrame) -> pl.DataFrame:
    """A row for each output that only one side has for an input; null where it lacks the input.

    Where an input has several outputs, the unmatched ones are paired off in order, and any left
    over are paired with the other side's lowest output. So the rows never multiply.
    """
    unmatched = [
        ours.join(theirs.rename({other: side}), on=[*KEY, side], how="anti")
        .sort(side)
        .with_columns(rank=pl.int_range(pl.len()).over(KEY))
        for ours, side, theirs, other in (
            (left, "left", right, "right"),
            (right, "right", left, "left"),
        )
    ]
    paired = unmatched[0].join(unmatched[1], on=[*KEY, "rank"], how="full", coalesce=True)
    for lanes, side in ((left, "left"), (right, "right")):
        lacking = paired.filter(pl.col(side).is_null())
        lowest = lanes.join(lacking, on=KEY, how="semi").group_by(KEY).agg(lowest=pl.min(side))
        paired = paired.join(lowest, on=KEY, how="left")
        paired = paired.with_columns(pl.coalesce(side, "lowest")).drop("lowest")
    return paired.select(*KEY, "left", "right")


def classified(
    pairs: pl.DataFrame, kernels: Sequence[Signature], dtype: FloatFormat
) -> pl.DataFrame:
    """The pairs with their `class` and `ulp`."""
    lanes = Lanes(
        tuple(kernels),
        pairs["code"].to_numpy().astype(np.int32),
        np.zeros(len(pairs), np.int64),
        np.stack([pairs[name].to_numpy() for name in OPERAND_COLUMNS]),
        np.zeros(len(pairs), np.uint32),
    )
    right = pl.DataFrame(references.compute(lanes))
    # A kernel that the catalogue lacks is treated as a float kernel.
    known = known_kernels(kernels)
    integers = [
        i for i, (name, _) in enumerate(kernels) if name in known and not known[name].is_float
    ]
    is_float = ~pl.col("code").is_in(integers)
    # A zero against a subnormal counts as flushed, unless zero is the right answer.
    zero_is_wrong = (pl.col("ref_bits").fill_null(1) & dtype.magnitude_mask) != 0
    has_subnormal = polars_distance.is_subnormal(_LEFT) | polars_distance.is_subnormal(_RIGHT)
    zero = pl.when(zero_is_wrong & has_subnormal).then(pl.lit(0, pl.UInt32))
    flushed = pl.concat_list("flushed_bits", zero)
    return pairs.hstack(right).select(
        *pairs.columns,
        pl.when(_RIGHT.is_null())
        .then(pl.lit(Class.ONLY_LEFT.value))
        .when(_LEFT.is_null())
        .then(pl.lit(Class.ONLY_RIGHT.value))
        .when(is_float)
        .then(polars_distance.classify(_LEFT, _RIGHT, flushed))
        .otherwise(pl.lit(Class.VALUE.value))
        .alias("class"),
        ulp=pl.when(is_float).then(polars_distance.ulp(_LEFT, _RIGHT)),
    )
