"""Storing a suite of fixtures as one fact, with a row for each case that was run."""

import json
import math
import socket
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pyarrow as pa

from ..warehouse import Warehouse, kinds
from ..warehouse.writer import FactWriter
from . import facts
from .results import RoutineResult, Row, SuiteInfo
from .routines.routine import VERSION

_BLOCK_BYTES = 4 << 20


def _as_text(value: object) -> object:
    """Turn NaN and infinity into text, since JSON has no such numbers."""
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
        self, info: SuiteInfo, results: Sequence[RoutineResult], settings: Mapping[str, object]
    ) -> str:
        self._flush()
        routines = [
            {
                "routine": result.routine.name,
                "metric": result.routine.metric,
                "threshold": result.routine.threshold,
                "is_own": result.routine.is_own,
                "skipped": result.skipped,
            }
            for result in results
        ]
        body = {
            "dtype": "f32",
            "library": info.library,
            "library_version": info.version,
            "provenance": replace(info.provenance, host=socket.gethostname()).to_json(),
            "choices": info.choices,
            "reference_version": VERSION,
            "routines": routines,
            "known_failures": [json.dumps(_as_text(entry)) for entry in info.known_failures],
        }
        return self.commit({**body, **settings}).key

    def _flush(self) -> None:
        if self._rows:
            self.write("fixture_runs", pa.Table.from_pylist(self._rows, facts.RUNS))
        self._rows, self._bytes = [], 0
