"""The one list of the kinds of fact and the derived tables, which commands give the warehouse."""

import pyarrow as pa

from ..analysis import tables as analysis
from ..blas import facts as blas
from ..fleet import fingerprints
from ..ml import facts as ml
from ..ml import ops
from ..warehouse import kinds
from ..warehouse.tables import Schema

SCHEMA = Schema(
    kinds=(kinds.RUN, kinds.ARRIVAL, blas.SUITE, ml.TUNING),
    tables=(
        analysis.KERNEL_STATS,
        analysis.BINADE_STATS,
        analysis.DISTRIBUTIONS,
        fingerprints.TABLE,
        analysis.VERDICTS,
        analysis.BEHAVIOUR,
        blas.TALLIES_TABLE,
        ml.CONTENDERS_TABLE,
    ),
    constants={
        "op_versions": lambda: pa.table(
            {"op": list(ops.versions()), "version": list(ops.versions().values())}
        ),
        "undetermined_behaviour": analysis.undetermined_behaviour,
    },
)
