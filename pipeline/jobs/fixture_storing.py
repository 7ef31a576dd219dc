"""Storing a suite of fixtures as one fact, with a row for each run."""

import socket
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from ..blas.libraries import Library
from ..blas.outcomes import Outcome
from ..blas.runner import Checked, Planned
from ..routines import BLAS
from ..routines.routine import VERSION
from ..warehouse import Warehouse, fixture_facts, kinds
from ..warehouse.writer import FactWriter

_BLOCK_BYTES = 4 << 20


class SuiteWriter(FactWriter):
    def __init__(self, warehouse: Warehouse) -> None:
        super().__init__(warehouse, kinds.SUITE)
        self._rows: list[dict[str, Any]] = []
        self._bytes = 0

    def record(self, planned: Planned, outcome: Outcome) -> None:
        case, judgement = outcome.case, outcome.judgement
        row = {
            "routine": case.routine.name,
            "kind": planned.kind,
            "name": planned.name,
            "arguments": str(case),
            "scalars": case.scalar_texts,
            "seed": case.seed,
            "verdict": "fail" if outcome.failed else "pass",
            "operand_bits": outcome.operand_bits,
            "output_bits": outcome.output_bits,
        }
        self._rows.append(row | vars(judgement))
        arrays = (*outcome.operand_bits.values(), *outcome.output_bits.values())
        self._bytes += sum(array.nbytes for array in arrays)
        if self._bytes >= _BLOCK_BYTES:
            self._flush()

    def commit_suite(
        self, library: Library, results: Sequence[Checked], settings: Mapping[str, object]
    ) -> str:
        self._flush()
        routines = [
            {
                "routine": checked.routine.name,
                "metric": checked.routine.metric.name,
                "threshold": checked.routine.threshold,
                "is_own": checked.routine is not BLAS.get(checked.routine.name),
                "skipped": checked.skipped,
            }
            for checked in results
        ]
        body = {
            "dtype": "f32",
            "library": library.name,
            "library_version": library.version,
            "provenance": replace(library.provenance, host=socket.gethostname()).to_json(),
            "choices": {name: list(map(str, values)) for name, values in library.choices.items()},
            "reference_version": VERSION,
            "routines": routines,
        }
        return self.commit({**body, **settings}).key

    def _flush(self) -> None:
        if self._rows:
            self.write("fixture_runs", pa.Table.from_pylist(self._rows, fixture_facts.RUNS))
        self._rows, self._bytes = [], 0
