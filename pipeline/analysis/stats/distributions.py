"""How many of each kernel's lanes are in each class, and in each bin of errors."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ...oracle import grading
from ...warehouse import Run, references, sweep_facts

SCHEMA = pa.schema(sweep_facts.STATS.field(name) for name in ("kernel", "classes", "histogram"))


def of(run: Run) -> pa.Table:
    if run.sweep:
        stats = sweep_facts.read(run, "sweep_stats")
        return stats.filter(pc.is_null(stats["binade"])).select(SCHEMA.names)
    rows: dict[str, dict[str, Any]] = {}
    for whole in references.samples(run):
        sample, name = whole[whole.right.defined], whole.kernel.name
        others = sample[~sample.is_right]
        found = grading.summary(grading.grades(others), len(sample) - len(others))
        row = rows.setdefault(name, {"kernel": name, "classes": 0})
        row["classes"] += found.classes
        if sample.kernel.is_float:
            row["histogram"] = row.get("histogram", 0) + found.histogram
    return pa.Table.from_pylist(list(rows.values()), SCHEMA)
