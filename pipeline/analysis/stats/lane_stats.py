"""The statistics of a run's stored lanes, computed by the statements in sql/stats."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...catalogue import Kernel
from ...floats import FloatFormat
from ...floats.text import Range
from ...lanes.batch import SCHEMA as LANES
from ...warehouse import engine, references
from ...warehouse.run import Run

Split = Literal["binade", "class"]

STATEMENTS = (
    "stats/measured",
    "stats/tallies",
    "stats/peaks",
    "stats/contending_blocks",
    "stats/stats",
)

_AGAINST_BASELINE = "stats/against_baseline"
_MEMORY_LIMIT = "512MB"
_SPLIT_COLUMNS = {"binade": ["sign", "binade"], "class": ["class"]}
_NUMBERED_KERNELS = pa.schema(
    [("kernel", pa.string()), *((n, pa.int32()) for n in ("number", "arity", "binades", "bias"))]
)


@dataclass(frozen=True)
class Scan:
    """What the statements need to know about the lanes of `judged`, and what is asked of them."""

    dtype: FloatFormat
    #: A kernel's number is its place here.
    kernels: Sequence[Kernel]
    split: Split | None
    within: Range | None = None

    @property
    def parameters(self) -> dict[str, object]:
        return {
            "dtype": self.dtype.name,
            "split": self.split or "",
            "range": self.within and [*self.within.ordinals_in(self.dtype)],
            "f32_range": self.within and [*self.within.ordinals],
        }

    @property
    def numbered_kernels(self) -> pa.Table:
        rows = [
            (k.name, number, k.arity, k.operand_dtype.binades, k.operand_dtype.bias)
            for number, k in enumerate(self.kernels)
        ]
        named = [dict(zip(_NUMBERED_KERNELS.names, row, strict=True)) for row in rows]
        return pa.Table.from_pylist(named, _NUMBERED_KERNELS)


class Statistics(NamedTuple):
    kernels: pa.Table
    #: The same statistics, split by binade or class if that was asked for.
    parts: pa.Table


def float_kernels(run: Run) -> list[str]:
    return [name for name, kernel in run.known_kernels.items() if kernel.is_float]


def compute(
    run: Run,
    kernels: Sequence[str],
    *,
    split: Split | None = None,
    within: Range | None = None,
    baseline: Run | None = None,
) -> Statistics:
    """Statistics of some float kernels, against the reference or else a baseline run.

    Counting is cheap, but finding the worst lanes is not. So a first scan counts each block, and a
    second scan reads only the blocks that could hold a worst lane.
    """
    files, known = references.aligned(run), run.known_kernels
    scan = Scan(run.dtype, [known[name] for name in kernels], split, within)

    def batches(blocks: Iterable[int] | None) -> Iterator[pa.RecordBatch]:
        return references.judged(files, kernels, blocks, with_flushed=split == "class")

    with connect(run.dtype, *[_AGAINST_BASELINE] * bool(baseline)) as connection:
        if baseline:
            _pair(connection, batches(None), baseline, kernels)

        def judged(blocks: Iterable[int] | None = None) -> AbstractContextManager[None]:
            if baseline:
                return nullcontext()
            return engine.streaming(connection, "judged", references.JUDGED, batches(blocks))

        with judged():
            tally(connection, scan)
        return conclude(connection, judged, 1, scan)[0]


def connect(dtype: FloatFormat, *also: str) -> engine.Connection:
    return engine.connect(
        _MEMORY_LIMIT, code=map(engine.statement, (*STATEMENTS, *also)), only=dtype
    )


def tally(connection: engine.Connection, scan: Scan) -> None:
    """The first scan of `judged`, which makes the table `tallies`."""
    connection.execute(engine.statement("stats/measured"))
    connection.execute(engine.statement("stats/tallies"), scan.parameters)


def conclude(
    connection: engine.Connection,
    judged: Callable[[list[int]], AbstractContextManager[None]],
    runs: int,
    scan: Scan,
) -> list[Statistics]:
    """The second scan, which gives each run's rows. `judged` offers the blocks that it is given."""
    connection.execute(engine.statement("stats/peaks"))
    connection.register("numbered_kernels", scan.numbered_kernels)
    engine.keep_joins_as_written(connection)
    contending = connection.execute(engine.statement("stats/contending_blocks")).fetchall()
    with judged([block for (block,) in contending]):
        query = connection.sql(engine.statement("stats/stats"), params=scan.parameters)
        table = query.to_arrow_table()

    def by_run(is_whole: bool, split: Split | None) -> list[pa.Table]:
        unused = [name for key, names in _SPLIT_COLUMNS.items() if key != split for name in names]
        rows = table.filter(pc.field("is_whole") == is_whole)
        starts = np.searchsorted(rows["run"].to_numpy(), np.arange(runs + 1)).tolist()
        rows = rows.drop_columns(["run", "is_whole", *unused])
        return [rows[start:end] for start, end in pairwise(starts)]

    return list(map(Statistics, by_run(True, None), by_run(False, scan.split)))


def _pair(
    connection: engine.Connection,
    subject: Iterable[pa.RecordBatch],
    baseline: Run,
    kernels: Collection[str],
) -> None:
    """Create the table `judged`, of the lanes whose inputs the baseline has too."""
    answers = (
        batch
        for lanes in baseline.batches()
        for batch in lanes.only(kernels).to_arrow().to_batches()
    )
    with (
        engine.streaming(connection, "subject", references.JUDGED, subject),
        engine.streaming(connection, "baseline", LANES, answers),
    ):
        connection.execute(
            engine.statement(_AGAINST_BASELINE),
            {
                "baseline_is_reference": baseline.provenance.kind == "reference",
                "dtype": baseline.dtype.name,
            },
        )
