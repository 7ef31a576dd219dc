"""Storing a suite of fixtures as one fact, with a row for each run."""

import json
import math
import socket
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pyarrow as pa

from ..warehouse import Warehouse, kinds
from ..warehouse.writer import FactWriter
from . import facts
from .results import Checked, Row, Subject
from .routines.routine import VERSION

_BLOCK_BYTES = 4 << 20


def _as_text(value: object) -> object:
    if isinstance(value, Mapping):
        return {name: _as_text(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_as_text, value))
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


class SuiteWriter(FactWriter):
    def __init__(self, warehouse: Warehouse) -> None:
        super().__init__(warehouse, kinds.SUITE)
        self._rows: list[Row] = []
        self._bytes = 0

    def record(self, row: Row) -> None:
        self._rows.append(row)
        arrays = (*row["operand_bits"].values(), *row["output_bits"].values())
        self._bytes += sum(array.nbytes for array in arrays)
        if self._bytes >= _BLOCK_BYTES:
            self._flush()

    def commit_suite(
        self, library: Subject, results: Sequence[Checked], settings: Mapping[str, object]
    ) -> str:
        self._flush()
        routines = [
            {
                "routine": checked.standard.name,
                "metric": checked.standard.metric,
                "threshold": checked.standard.threshold,
                "is_own": checked.standard.is_own,
                "skipped": checked.skipped,
            }
            for checked in results
        ]
        body = {
            "dtype": "f32",
            "library": library.name,
            "library_version": library.version,
            "provenance": replace(library.provenance, host=socket.gethostname()).to_json(),
            "choices": library.choices,
            "reference_version": VERSION,
            "routines": routines,
            # Each entry is JSON text. A value may be NaN, which JSON can hold only as text too.
            "known_failures": [json.dumps(_as_text(entry)) for entry in library.known_failures],
        }
        return self.commit({**body, **settings}).key

    def _flush(self) -> None:
        if self._rows:
            self.write("fixture_runs", pa.Table.from_pylist(self._rows, facts.RUNS))
        self._rows, self._bytes = [], 0
