"""How many of each kernel's lanes are in each class, and in each bin of errors."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...oracle import grading
from ...warehouse import Run, sweep_facts
from ...warehouse.run_batches import RunBatch

SCHEMA = pa.schema(sweep_facts.STATS.field(name) for name in ("kernel", "classes", "histogram"))


def of_sweep(run: Run) -> pa.Table:
    stats = sweep_facts.read(run, "sweep_stats")
    return stats.filter(pc.is_null(stats["binade"])).select(SCHEMA.names)


def of_samples(batch: RunBatch) -> Iterator[pa.Table]:
    kernels = [run.known_kernels for run in batch.runs]
    rows: list[dict[str, dict[str, Any]]] = [
        {name: {"kernel": name, "classes": 0} for name in known} for known in kernels
    ]
    for sample in batch.samples():
        right_lanes = sample.count_by_run(sample.right.defined & sample.is_right)
        others = sample[sample.right.defined & ~sample.is_right]
        grades = grading.grades(others)
        starts = np.searchsorted(others.runs, np.arange(len(rows) + 1))
        for run, its_rows in enumerate(rows):
            if kernels[run].get(sample.kernel.name) is sample.kernel:
                row = its_rows[sample.kernel.name]
                its_grades = grading.Grades._make(g[starts[run] : starts[run + 1]] for g in grades)
                found = grading.summary(its_grades, right_lanes[run])
                row["classes"] += found.classes
                if sample.kernel.is_float:
                    row["histogram"] = row.get("histogram", 0) + found.histogram
    return (pa.Table.from_pylist(list(its_rows.values()), SCHEMA) for its_rows in rows)
