"""The facts that `admit`, `tune` and `cache import` store, and the table derived from them."""

import msgspec
import pyarrow as pa

from ..warehouse.kinds import Kind
from ..warehouse.tables import Table
from .gates.trial import Bucket, Count, FloatBits, Gate, Moment, Trial

_TEXT = pa.string()
#: The column type for each type of field in a `Trial`.
_COLUMN_TYPES = {
    **dict.fromkeys((str, str | None), _TEXT),
    **dict.fromkeys((bool, bool | None), pa.bool_()),
    **dict.fromkeys((float, float | None), pa.float64()),
    **dict.fromkeys((Count, Count | None), pa.int64()),
    FloatBits | None: pa.uint32(),
    Moment: pa.timestamp("us", "UTC"),
    list[str]: pa.list_(_TEXT),
    list[int]: pa.list_(pa.int64()),
    list[Bucket] | None: pa.list_(
        pa.struct(
            (name, _TEXT if name == "shape" else pa.int64()) for name in Bucket.__struct_fields__
        )
    ),
    list[Gate]: pa.list_(pa.struct((name, _TEXT) for name in Gate.__struct_fields__)),
}

#: A row for each trial, or imported certificate.
TRIALS = pa.schema((f.name, _COLUMN_TYPES[f.type]) for f in msgspec.structs.fields(Trial))
#: The columns that format 1 lacks.
FORMAT_2_COLUMNS = TRIALS.names[TRIALS.names.index("rank") + 1 :]

#: A row for each candidate that those trials name. `bundle` is JSON, and holds the source.
CANDIDATES = pa.schema((name, _TEXT) for name in ("candidate_id", "candidate", "path", "bundle"))

TUNING = Kind("tuning", "tuning_id", {"trials": TRIALS, "candidates": CANDIDATES})

#: What sql/stats/contenders.sql keeps of each trial, for ranking.
CONTENDERS = pa.schema(
    TRIALS.field(name)
    for name in (
        "trial_id", "backend", "op", "dtype", "shape", "batch", "quant", "tolerance",
        "tolerance_id", "oracle_version", "device", "driver", "candidate", "candidate_id", "config",
        "admitted", "problem", "tier", "tier4_elements", "max_ulp", "warm_ns", "host", "tried_at",
        "imported_from", "rank", "allowance_used", "batch_invariant", "reads",
    )
)  # fmt: skip
CONTENDERS_TABLE = Table.from_sql("contenders", TUNING, "trials", "stats/contenders", CONTENDERS)
