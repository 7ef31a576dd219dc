"""`diff`: a bit-exact comparison of two runs, or of one with the reference."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import polars as pl

from ..exceptions import InputError
from ..floats.distance import Class
from ..records import Lanes, Signature
from ..records.lanes import OPERAND_COLUMNS
from ..warehouse import Run
from . import pairing
from .exporting import REFERENCE, answered
from .notes import counted
from .partitioning import partitions
from .resolving import Folder, RunName, chosen_kernels, describe, opened

log = logging.getLogger(__name__)

_ONE_SIDED = [Class.ONLY_LEFT.value, Class.ONLY_RIGHT.value]


@dataclass(frozen=True)
class Diff:
    #: `kernel, inputs, left, right, class, ulp`, by kernel and inputs, up to the limit asked for.
    rows: pl.DataFrame
    #: `kernel, class, lanes, max_ulp`, over all the differences.
    summary: pl.DataFrame
    #: The provenance of the left side and of the right.
    sources: tuple[str, str]
    #: The distinct inputs that both sides have.
    compared: int

    @property
    def differences(self) -> int:
        return int(self.summary["lanes"].sum())


def diff(
    left: RunName,
    right: RunName | None = None,
    *,
    kernels: Sequence[str] = (),
    common: bool = False,
    limit: int | None = None,
    warehouse: Folder = None,
) -> Diff:
    """Compare outputs on equal kernels and operand bits. With `common`, only on shared inputs."""
    if limit is not None and limit < 0:
        raise InputError(f"expected a limit from 0; found {limit}")
    skipped: Counter[str] = Counter()
    with ExitStack() as stack:
        given = [name for name in (left, right) if name is not None]
        runs = [stack.enter_context(opened(name, warehouse)) for name in given]
        names = chosen_kernels(kernels, runs)
        sources = [describe(name, run) for name, run in zip(given, runs, strict=True)]
        sides: list[Iterable[Lanes]] = [
            (lanes.only(names) for lanes in run.batches()) for run in runs
        ]
        if right is None:
            sources.append(str(REFERENCE))
            sides.append(answered(lanes.only(names), skipped) for lanes in runs[0].batches())
        elif runs[0].provenance.is_same_device(runs[1].provenance):
            log.info("both runs are of the same device")
        result = _compare(runs, sides, (sources[0], sources[1]), common or right is None, limit)
    if skipped:
        log.warning("skipped, with no reference: %s", counted(skipped))
    if not result.compared and not result.differences:
        why = "no lane has a reference" if right is None else "the runs share no inputs"
        raise InputError(f"nothing was compared: {why}")
    return result


def _compare(
    runs: list[Run],
    sides: list[Iterable[Lanes]],
    sources: tuple[str, str],
    common: bool,
    limit: int | None,
) -> Diff:
    kernels = sorted({kernel for run in runs for kernel in run.kernels})
    numbers = {kernel: number for number, kernel in enumerate(kernels)}
    unstable: list[Counter[str]] = [Counter(), Counter()]
    rows, summaries, compared = [], [], 0
    for left_rows, right_rows in partitions(sides, numbers, max(run.lanes for run in runs)):
        left, right = pairing.distinct(left_rows, "left"), pairing.distinct(right_rows, "right")
        for counts, side in zip(unstable, (left, right), strict=True):
            counts.update(kernels[code].name for code in pairing.unstable(side)["code"])
        compared += left.join(right, on=pairing.KEY, how="semi").n_unique(pairing.KEY)
        found = pairing.explained(pairing.differences(left, right), kernels)
        summaries.append(found.group_by("code", "class").agg(lanes=pl.len(), max_ulp=pl.max("ulp")))
        found = found.filter(~pl.col("class").is_in(_ONE_SIDED)) if common else found
        rows.append(_first(found, limit))
    for source, counts in zip(sources, unstable, strict=True):
        if counts:
            log.warning("several answers for one input in %s: %s", source, counted(counts, "input"))
    summary = _summary(pl.concat(summaries), kernels)
    if common:
        ignored = summary.filter(pl.col("class").is_in(_ONE_SIDED))
        if len(ignored) and len(runs) == 2:
            log.info("ignored %s lanes that only one side has", f"{ignored['lanes'].sum():,}")
        summary = summary.filter(~pl.col("class").is_in(_ONE_SIDED))
    return Diff(_named(_first(pl.concat(rows), limit), kernels), summary, sources, compared)


def _first(rows: pl.DataFrame, limit: int | None) -> pl.DataFrame:
    return rows.sort(*pairing.KEY, "left", "right").slice(0, limit)


def _lookup(values: Sequence[object]) -> pl.Expr:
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
        pl.exclude(pairing.KEY),
    )
