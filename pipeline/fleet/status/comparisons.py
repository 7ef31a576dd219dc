"""Comparing runs by their fingerprints, so that any two sets of results are read only once."""

from collections.abc import Collection, Iterable
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq

from ... import oracle
from ...catalogue import CATALOGUE
from ...query.connections import connected
from ...warehouse import Facts, Run, footer_checksums
from ...warehouse.files import Damage, WriteFailure
from ...warehouse.tables import Schema
from . import lane_changes
from .lane_changes import Change

_SAVED = pa.Table.from_pylist([{"key": "", **vars(Change())}]).schema
_QUERY = """
SELECT run_id, map_from_entries(list((kernel, fingerprint)))
FROM stored_fingerprints GROUP BY run_id
"""


class Comparisons:
    """What was worked out is kept in derived/comparisons.parquet, for the next morning."""

    def __init__(self, schema: Schema, facts: Facts, runs: Iterable[Run]) -> None:
        examples = {results_id(run): run.run_id for run in runs}
        with connected(schema, facts, _QUERY, set(examples.values())) as connection:
            by_run = dict(connection.sql(_QUERY).fetchall())
        self._fingerprints = {key: by_run[run_id] for key, run_id in examples.items()}
        self._path = facts.warehouse.comparisons
        self._known: dict[str, Change] = {}
        with suppress(Damage), footer_checksums.checked(self._path).open() as file:
            if file.schema_arrow == _SAVED:
                self._known = {row.pop("key"): Change(**row) for row in file.read().to_pylist()}
        self._saved_count = len(self._known)

    def fingerprints(self, run: Run) -> dict[str, str]:
        found: dict[str, str] = self._fingerprints[results_id(run)]
        return found

    def between(self, before: Run, after: Run, kernels: Collection[str]) -> dict[str, Change]:
        """The change in each of these kernels whose fingerprint differs."""
        was, now = self.fingerprints(before), self.fingerprints(after)
        keys = {
            name: _key(name, was[name], now[name]) for name in kernels if was[name] != now[name]
        }
        if unknown := [name for name, key in keys.items() if key not in self._known]:
            for name, change in lane_changes.changes(before, after, unknown).items():
                self._known[keys[name]] = change
        return {name: self._known[key] for name, key in keys.items()}

    def save(self) -> None:
        if len(self._known) > self._saved_count:
            rows = [{"key": key, **vars(change)} for key, change in self._known.items()]
            with (
                suppress(WriteFailure),
                footer_checksums.writing(self._path, lambda s: pq.ParquetWriter(s, _SAVED)) as file,
            ):
                file.write_table(pa.Table.from_pylist(rows, _SAVED))


def results_id(run: Run) -> str:
    """Equal for runs with equal results. A sweep's lanes are only a few of its results."""
    return run.run_id if run.sweep else run.lane_set


def _key(kernel: str, before: str, after: str) -> str:
    version = CATALOGUE[kernel].version if kernel in CATALOGUE else 0
    return f"{lane_changes.VERSION} {oracle.VERSION} {version} {kernel} {before} {after}"
