"""How many of each kernel's lanes are in each class, and in each bin of errors."""

from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .. import oracle
from ..catalogue import CATALOGUE
from ..floats import distance
from ..floats.distance import ERROR_BINS, Class
from . import references, sweep_facts
from .run import Run

SCHEMA = pa.schema(sweep_facts.STATS.field(name) for name in ("kernel", "classes", "histogram"))

_CLASSES = list(Class).index(Class.VALUE) + 1
_BINS = len(ERROR_BINS) + 1


def of(run: Run) -> pa.Table:
    if run.sweep:
        stats = sweep_facts.read(run, "sweep_stats")
        return stats.filter(pc.is_null(stats["binade"])).select(SCHEMA.names)
    totals = defaultdict[str, NDArray[np.int64]](lambda: np.zeros(_CLASSES + _BINS, np.int64))
    for sample in references.samples(run):
        totals[sample.kernel.name] += _counts(sample[sample.right.defined])
    rows = [
        (name, counts[:_CLASSES], counts[_CLASSES:] if CATALOGUE[name].is_float else None)
        for name, counts in totals.items()
    ]
    return pa.Table.from_pylist([dict(zip(SCHEMA.names, row, strict=True)) for row in rows], SCHEMA)


def _counts(sample: oracle.Sample) -> NDArray[np.int64]:
    """The classes, and then the bins. A lane with the reference's bits is in the first of each."""
    wrong = sample[sample.out_bits != sample.right.bits]
    classes, bins = np.full(len(wrong), _CLASSES - 1), np.zeros(0, np.intp)
    if sample.kernel.is_float:
        flushed = oracle.flushed_outputs(wrong.kernel, wrong.operand_bits, wrong.right)
        classes = distance.classify(wrong.out_bits, wrong.right.bits, *flushed)
        error = distance.error(wrong.out_bits, wrong.right.bits, wrong.right.residual)
        bins = np.searchsorted(ERROR_BINS, error[~np.isnan(error)])
    counts = np.bincount(np.concatenate([classes, _CLASSES + bins]), minlength=_CLASSES + _BINS)
    counts[[0, _CLASSES]] += len(sample) - len(wrong)
    return counts
