"""Comparing two streams of lanes, a part at a time."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import polars as pl

from ...catalogue import Catalogue
from ...floats.distance import Class
from ...lanes import Lanes, Signature
from ...lanes.batch import OPERAND_COLUMNS
from ...warehouse import Run
from ...wording import counted, plural
from . import pairs
from .partitions import partitions

log = logging.getLogger(__name__)

ONE_SIDED = [Class.ONLY_LEFT.value, Class.ONLY_RIGHT.value]


@dataclass(frozen=True)
class Diff:
    #: `kernel, inputs, left, right, class, ulp`, by kernel and inputs, up to the limit asked for.
    #: For two sweeps: `kernel, first_bits, last_bits, lanes, left_checksum, right_checksum, class`.
    rows: pl.DataFrame
    #: By `kernel` and `class`, over all the differences.
    summary: pl.DataFrame
    #: The number of lanes that differ, or of blocks for two sweeps.
    differences: int
    #: The number of distinct inputs that both sides have.
    compared_by_kernel: Counter[str]
    #: The summary of the lanes that only one side has, even if `common` ignores them.
    one_sided: pl.DataFrame = field(default_factory=pl.DataFrame)
    #: The provenance of the left side and of the right.
    sources: tuple[str, ...] = ()
    #: What could not be compared, in words.
    skipped: tuple[str, ...] = ()

    @property
    def compared(self) -> int:
        return self.compared_by_kernel.total()

    def __bool__(self) -> bool:
        raise TypeError("the truth value of a diff is ambiguous: test its `differences`")


def lanes_of(run: Run, kernels: list[str]) -> Iterable[Lanes]:
    return (lanes.only(kernels) for lanes in run.batches())


def compare(runs: list[Run], sides: list[Iterable[Lanes]], common: bool, limit: int | None) -> Diff:
    kernels = sorted({kernel for run in runs for kernel in run.kernels})
    # The runs are comparable, so they agree on each kernel that is compared.
    catalogue = Catalogue(runs[0].dtype, sum((run.provenance.definitions for run in runs), ()))
    has_reference_file = len(runs) == 2 and any(run.provenance.kind == "reference" for run in runs)
    numbers = {kernel: number for number, kernel in enumerate(kernels)}
    unstable: dict[str, Counter[str]] = {"left": Counter(), "right": Counter()}
    rows, summaries, compared = [], [], Counter[str]()
    for left_rows, right_rows in partitions(sides, numbers, max(run.lanes for run in runs)):
        left, right = pairs.distinct(left_rows, "left"), pairs.distinct(right_rows, "right")
        for counts, side in zip(unstable.values(), (left, right), strict=True):
            repeated = side.group_by(pairs.KEY).len().filter(pl.col("len") > 1)
            counts.update(kernels[code].name for code in repeated["code"])
        shared = left.join(right, on=pairs.KEY, how="semi").unique(pairs.KEY)
        for code, inputs in shared["code"].value_counts().iter_rows():
            compared[kernels[code].name] += inputs
        unequal = pairs.differences(left, right)
        if has_reference_file and not catalogue.dtype.has_infinity:
            unequal = pairs.without_right_overflows(unequal, kernels, catalogue)
        found = pairs.classified(unequal, kernels, catalogue)
        summaries.append(found.group_by("code", "class").agg(lanes=pl.len(), max_ulp=pl.max("ulp")))
        found = found.filter(~pl.col("class").is_in(ONE_SIDED)) if common else found
        rows.append(_first(found, limit))
    for name, counts in unstable.items():
        if counts:
            inputs = counted(counts, "input")
            log.warning("the %s has several answers for one input: %s", name, inputs)
    summary = _summary(pl.concat(summaries), kernels)
    one_sided = summary.filter(pl.col("class").is_in(ONE_SIDED))
    if common:
        if len(one_sided) and len(runs) == 2:
            ignored = plural(int(one_sided["lanes"].sum()), "lane")
            log.info("ignored %s that only one side has", ignored)
        summary = summary.filter(~pl.col("class").is_in(ONE_SIDED))
    shown = _named(_first(pl.concat(rows), limit), kernels)
    return Diff(shown, summary, int(summary["lanes"].sum()), compared, one_sided)


def _first(rows: pl.DataFrame, limit: int | None) -> pl.DataFrame:
    return rows.sort(*pairs.KEY, "left", "right").slice(0, limit)


def _lookup(values: Sequence[object]) -> pl.Expr:
    """The value for each row's kernel, from a list that has one for every kernel."""
    return pl.lit(pl.Series(values)).gather(pl.col("code"))


def _summary(parts: pl.DataFrame, kernels: list[Signature]) -> pl.DataFrame:
    return (
        parts.group_by("code", "class")
        .agg(pl.col("lanes").cast(pl.Int64).sum(), pl.max("max_ulp"))
        .sort("code", pl.col("class").cast(pl.Enum([name.value for name in Class])))
        .select(_lookup([k.name for k in kernels]).alias("kernel"), pl.exclude("code"))
    )


def _named(rows: pl.DataFrame, kernels: list[Signature]) -> pl.DataFrame:
    return rows.select(
        _lookup([kernel.name for kernel in kernels]).alias("kernel"),
        pl.concat_list(OPERAND_COLUMNS)
        .list.head(_lookup([k.arity for k in kernels]))
        .alias("inputs"),
        pl.exclude(pairs.KEY),
    )
