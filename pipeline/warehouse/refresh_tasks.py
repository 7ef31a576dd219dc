"""The tasks of a refresh: one input set's reference, and one fact's rows of the derived tables."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from ..commands.schema import TABLES
from ..parallel import Size, Task
from . import kinds, references
from .facts import Facts
from .files import Damage, WriteFailure
from .run import Run
from .store import Warehouse

_MOST_SMALL_LANES = 1 << 17
_MOST_LARGE_LANES = 1 << 21


def reference_task(
    runs: Sequence[Run], *, must_store: bool, is_remote: bool
) -> Task[dict[str, Damage | None]]:
    """From the first of some runs with one input set that is whole. Gives what became of each."""
    if is_remote:
        runs = [replace(run, root=run.root.absolute()) for run in runs]
    return Task(partial(_reference, runs, must_store), _size(runs[0]))


def rows_task(
    facts: Facts, kind: str, key: str, tables: Sequence[str], *, is_remote: bool
) -> Task[list[pa.Table] | Damage]:
    """It takes along the one fact that it needs, however many there are."""
    root = facts.warehouse.root.absolute() if is_remote else facts.warehouse.root
    its_rows = facts.table.filter(pc.equal(facts.table["key"], key))
    alone = Facts(Warehouse(root), its_rows, facts.lost)
    run = alone.run(key) if kind == kinds.RUN.name else None
    return Task(partial(_rows, alone, key, tables), _size(run) if run else Size.LARGE)


def _size(run: Run) -> Size:
    return Size.of(run.lanes, _MOST_SMALL_LANES, _MOST_LARGE_LANES)


def _reference(runs: Sequence[Run], must_store: bool) -> dict[str, Damage | None]:
    tried: dict[str, Damage | None] = {}
    for run in runs:
        try:
            references.build(run)
        except Damage as damage:
            tried[run.run_id] = damage
        except WriteFailure:
            if must_store:
                raise
            break
        else:
            return tried | {run.run_id: None}
    return tried


def _rows(facts: Facts, key: str, tables: Sequence[str]) -> list[pa.Table] | Damage:
    try:
        return [TABLES[name].keyed_rows(facts, key) for name in tables]
    except Damage as damage:
        return damage
