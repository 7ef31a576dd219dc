"""Storing a suite of fixtures as one fact, with a row for each case that was run."""

import json
import socket
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pyarrow as pa

from ..floats import F32
from ..warehouse import Warehouse
from ..warehouse.writer import FactWriter
from . import facts
from .results import Row, SuiteInfo
from .routines.routine import VERSION

_BLOCK_BYTES = 4 << 20


class SuiteWriter(FactWriter):
    def __init__(self, warehouse: Warehouse) -> None:
        super().__init__(warehouse, facts.SUITE)
        self._rows: list[Row] = []
        self._bytes = 0

    def record(self, row: Row) -> None:
        self._rows.append(row)
        arrays = (*row["operand_bits"].values(), *row["output_bits"].values())
        self._bytes += sum(array.nbytes for array in arrays)
        if self._bytes >= _BLOCK_BYTES:
            self._flush()

    def commit_suite(
        self, info: SuiteInfo, skipped: Sequence[int], settings: Mapping[str, object]
    ) -> str:
        """`skipped` counts, for each routine, the cases that the library does not support."""
        self._flush()
        # JSON has no NaN or infinity, so such a value in an entry is stored as text.
        text = json.dumps(info.known_failures)
        entries = json.loads(text, parse_constant=lambda name: str(float(name)))
        body = {
            "dtype": F32.name,
            "library": info.library,
            "library_version": info.version,
            "provenance": replace(info.provenance, host=socket.gethostname()).to_json(),
            "choices": info.choices,
            "reference_version": VERSION,
            "routines": [r | {"skipped": n} for r, n in zip(info.routines, skipped, strict=True)],
            "known_failures": list(map(json.dumps, entries)),
        }
        return self.commit({**body, **settings}).key

    def _flush(self) -> None:
        if self._rows:
            self.write("fixture_runs", pa.Table.from_pylist(self._rows, facts.RUNS))
        self._rows, self._bytes = [], 0
