"""Comparing captures by their fingerprints, so that any two sets of results are read only once."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import datetime
from itertools import product, takewhile

import pyarrow as pa
import pyarrow.parquet as pq

from ... import oracle
from ...catalogue import shipped_version
from ...query.connections import connected
from ...warehouse import Facts, Run, footer_checksums
from ...warehouse.files import Damage, WriteFailure
from ...warehouse.tables import Schema
from ..timelines import Capture, Timeline
from . import lane_changes
from .lane_changes import Change

_SAVED = pa.Table.from_pylist([{"key": "", **vars(Change())}]).schema
_QUERY = """
SELECT run_id, map_from_entries(list((kernel, fingerprint)))
FROM stored_fingerprints GROUP BY run_id
"""


class Comparisons:
    """What was worked out is kept in derived/comparisons.parquet, for the next morning."""

    def __init__(self, schema: Schema, facts: Facts, timelines: Iterable[Timeline]) -> None:
        runs = (run for each in timelines for capture in each.captures for run in capture.runs)
        examples = {_results_id(run): run.run_id for run in runs}
        with connected(schema, facts, _QUERY, set(examples.values())) as connection:
            by_run = dict(connection.sql(_QUERY).fetchall())
        self._of_runs: dict[str, dict[str, str]] = {
            key: by_run[run_id] for key, run_id in examples.items()
        }
        self._of_captures: dict[frozenset[str], dict[str, str]] = {}
        self._path = facts.warehouse.comparisons
        self._known: dict[str, Change] = {}
        with suppress(Damage), footer_checksums.checked(self._path).open() as file:
            if file.schema_arrow == _SAVED:
                self._known = {row.pop("key"): Change(**row) for row in file.read().to_pylist()}
        self._saved_count = len(self._known)

    def fingerprints(self, capture: Capture) -> dict[str, str]:
        """By kernel. Where several of its runs have a kernel, their fingerprints are joined."""
        if (key := results_of(capture)) not in self._of_captures:
            by_kernel: dict[str, set[str]] = {}
            for kernel, fingerprint in (
                item for each in key for item in self._of_runs[each].items()
            ):
                by_kernel.setdefault(kernel, set()).add(fingerprint)
            self._of_captures[key] = {k: "+".join(sorted(by_kernel[k])) for k in sorted(by_kernel)}
        return self._of_captures[key]

    def unchanged_since(self, timeline: Timeline, capture: Capture, kernel: str) -> datetime:
        """Since when a kernel had given the results that it gave in this capture."""
        earlier = reversed(timeline.captures[: timeline.captures.index(capture) + 1])
        results = self.fingerprints(capture).get(kernel)
        same = takewhile(lambda each: self.fingerprints(each).get(kernel) == results, earlier)
        return min(each.time for each in same)

    def runs_that_show(self, before: Capture, after: Capture, kernel: str) -> list[str]:
        """The ids of a run from each capture, between which `diff` shows a kernel's change."""

        def promise(pair: tuple[Run, Run]) -> tuple[bool, ...]:
            was, now = (self._of_runs[_results_id(run)].get(kernel) for run in pair)
            return (
                was is not None,
                now is not None,
                pair[0].input_set == pair[1].input_set and was != now,
                was != now,
            )

        return [run.run_id for run in max(product(before.runs, after.runs), key=promise)]

    def between(
        self, before: Capture, after: Capture, kernels: Collection[str]
    ) -> dict[str, Change]:
        """The change in each of these kernels that has one."""
        was, now = self.fingerprints(before), self.fingerprints(after)
        keys = {
            name: _key(name, was[name], now[name]) for name in kernels if was[name] != now[name]
        }
        if unknown := [name for name, key in keys.items() if key not in self._known]:
            for name, change in lane_changes.changes(before.runs, after.runs, unknown).items():
                self._known[keys[name]] = change
        found = {name: self._known[key] for name, key in keys.items()}
        if before is not after and (others := set(kernels) - keys.keys()):
            found |= lane_changes.final_stage_changes(before.runs, after.runs, others)
        return found

    def save(self) -> None:
        if len(self._known) > self._saved_count:
            rows = [{"key": key, **vars(change)} for key, change in self._known.items()]
            with (
                suppress(WriteFailure),
                footer_checksums.writing(self._path, lambda s: pq.ParquetWriter(s, _SAVED)) as file,
            ):
                file.write_table(pa.Table.from_pylist(rows, _SAVED))


def results_of(capture: Capture) -> frozenset[str]:
    """Equal for captures with equal results."""
    return frozenset(map(_results_id, capture.runs))


def _results_id(run: Run) -> str:
    """A sweep's lanes are only a few of its results."""
    return run.run_id if run.sweep else run.lane_set


def _key(kernel: str, before: str, after: str) -> str:
    """A fingerprint covers the format and the definition of its kernel."""
    version = shipped_version(kernel)
    return f"{lane_changes.VERSION} {oracle.VERSION} {version} {kernel} {before} {after}"
