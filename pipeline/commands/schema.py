"""The one list of the kinds of fact and the derived tables, which commands give the warehouse."""

import pyarrow as pa

from ..analysis import tables as analysis
from ..blas import facts as blas
from ..fleet import fingerprints
from ..ml import ops
from ..ml.facts import CONTENDERS
from ..warehouse import kinds
from ..warehouse.tables import Schema, Table

SCHEMA = Schema(
    kinds=(kinds.RUN, kinds.ARRIVAL, blas.SUITE, kinds.TUNING),
    tables=(
        analysis.KERNEL_STATS,
        analysis.BINADE_STATS,
        analysis.DISTRIBUTIONS,
        Table.of_device_runs(
            "fingerprints", fingerprints.SCHEMA, fingerprints.of, uses_references=False
        ),
        analysis.VERDICTS,
        analysis.BEHAVIOUR,
        blas.TALLIES_TABLE,
        Table.from_sql("contenders", kinds.TUNING, "trials", "stats/contenders", CONTENDERS),
    ),
    constants={
        "op_versions": lambda: pa.table(
            {"op": list(ops.VERSIONS), "version": list(ops.VERSIONS.values())}
        ),
        "undetermined_behaviour": analysis.undetermined_behaviour,
    },
)
