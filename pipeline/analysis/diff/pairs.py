"""Comparing two sets of lanes: which outputs differ, and why."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ... import oracle
from ...catalogue import Catalogue, Kernel
from ...floats import INCOMPARABLE, Bits, FloatFormat, distance
from ...floats.distance import Class
from ...lanes import Lanes, Signature
from ...lanes.batch import OPERAND_COLUMNS

KEY = ["code", *OPERAND_COLUMNS]


def distinct(rows: Bits, side: str) -> pl.DataFrame:
    """The distinct rows, each of which is a kernel's number, three operands and an output."""
    return pl.DataFrame(dict(zip([*KEY, side], rows.T.copy(), strict=True))).unique()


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


def without_right_overflows(
    pairs: pl.DataFrame, kernels: Sequence[Signature], catalogue: Catalogue
) -> pl.DataFrame:
    """Drop the pairs whose outputs are both right, as NaN and 448 are where e4m3 overflows.

    A reference file can hold only one of the two.
    """
    (lanes, left, right), dtype = _lanes(pairs, kernels), catalogue.dtype
    are_right = np.zeros(len(pairs), bool)
    for signature, where in lanes.by_kernel():
        if kernel := catalogue.known([signature]).get(signature.name):
            found = oracle.reference(kernel, lanes.operand_bits[:, where])
            a, b = (found.beside(dtype, out[where]).bits == out[where] for out in (left, right))
            are_right[where] = found.defined & a & b
    is_one_sided = pl.col("left").is_null() | pl.col("right").is_null()
    return pairs.filter(is_one_sided | pl.Series(~are_right))


def _lanes(pairs: pl.DataFrame, kernels: Sequence[Signature]) -> tuple[Lanes, Bits, Bits]:
    """The pairs' lanes, and each side's outputs. A side that lacks the input has 0."""
    codes, *operand_bits, left, right = (bits.fill_null(0).to_numpy() for bits in pairs)
    numbers = np.arange(len(pairs))
    lanes = Lanes(tuple(kernels), codes.view(np.int32), numbers, np.stack(operand_bits), left)
    return lanes, left, right


def classified(
    pairs: pl.DataFrame, kernels: Sequence[Signature], catalogue: Catalogue
) -> pl.DataFrame:
    """The pairs with their `class` and `ulp`. An unknown kernel is taken to give floats."""
    lanes, left, right = _lanes(pairs, kernels)
    classes = np.full(len(pairs), list(Class).index(Class.VALUE))
    ulp = np.full(len(pairs), INCOMPARABLE)
    dtype = catalogue.dtype
    for signature, where in lanes.by_kernel():
        kernel = catalogue.known([signature]).get(signature.name)
        if kernel is None or kernel.is_float:
            outputs = left[where], right[where]
            classes[where] = _float_classes(dtype, kernel, lanes.operand_bits[:, where], *outputs)
            ulp[where] = dtype.ulp(*outputs)
    one_sided = pl.coalesce(
        pl.when(pl.col("right").is_null()).then(pl.lit(Class.ONLY_LEFT.value)),
        pl.when(pl.col("left").is_null()).then(pl.lit(Class.ONLY_RIGHT.value)),
    )
    return pairs.with_columns(
        one_sided.fill_null(pl.Series([c.value for c in Class]).gather(classes)).alias("class"),
        ulp=pl.when(one_sided.is_null(), pl.Series(ulp != INCOMPARABLE)).then(pl.Series(ulp)),
    )


def _float_classes(
    dtype: FloatFormat, kernel: Kernel | None, operand_bits: Bits, left: Bits, right: Bits
) -> NDArray[np.intp]:
    """A zero against a subnormal also counts as flushed, unless zero is the right answer."""
    flushed = np.zeros((1, len(left)), np.uint32)
    applies = (dtype.is_subnormal(left) | dtype.is_subnormal(right))[None]
    if kernel:
        reference = oracle.reference(kernel, operand_bits)
        applies &= ~(reference.defined & dtype.is_zero(reference.bits))
        outputs, explains = oracle.flushed_outputs(kernel, operand_bits, reference)
        flushed, applies = np.vstack([flushed, outputs]), np.vstack([applies, explains])
    return distance.classify(dtype, left, right, flushed, applies)
