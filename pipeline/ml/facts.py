"""The facts that `admit`, `tune` and `cache import` store, and the table derived from them."""

from collections.abc import Iterable

import pyarrow as pa

from ..warehouse.kinds import Kind
from ..warehouse.tables import Table


def _columns(kind: pa.DataType, names: str) -> Iterable[tuple[str, pa.DataType]]:
    return ((name, kind) for name in names.split())


_TEXT, _COUNT = pa.string(), pa.int64()

#: The columns that format 1 has.
FIRST_TRIALS = pa.schema(
    [
        *_columns(_TEXT, "trial_id backend op dtype shape"),
        ("batch", _COUNT),
        *_columns(_TEXT, "quant candidate candidate_id config device driver host"),
        ("tried_at", pa.timestamp("us", "UTC")),
        *_columns(_TEXT, "tolerance tolerance_id"),
        *_columns(_COUNT, "oracle_version tier"),
        ("oracle_device", _TEXT),
        ("admitted", pa.bool_()),
        *_columns(_TEXT, "problem reason"),
        ("gates", pa.list_(pa.struct(_columns(_TEXT, "gate result detail")))),
        *_columns(pa.list_(_TEXT), "layouts shapes"),
        *_columns(_COUNT, "elements tier4_elements violations incomparable max_ulp golden_max_ulp"),
        ("worst", _TEXT),
        *_columns(pa.uint32(), "worst_bits worst_golden_bits"),
        ("switches", _TEXT),
        ("timeout_s", pa.float64()),
        *_columns(_COUNT, "latency_budget_ns build_ns cold_ns warm_ns"),
        ("samples_ns", pa.list_(_COUNT)),
        *_columns(_TEXT, "clock imported_from"),
        ("rank", _COUNT),
    ]
)

#: A row for each trial, or imported certificate: the fields of `gates.trial.Trial`.
TRIALS = pa.schema(
    [
        *FIRST_TRIALS,
        *_columns(pa.float64(), "worst_abs_error worst_rel_error allowance_used"),
        ("batch_invariant", pa.bool_()),
        ("reads", _TEXT),
    ]
)

#: A row for each candidate that those trials name. `bundle` is JSON, and holds the source.
CANDIDATES = pa.schema(_columns(_TEXT, "candidate_id candidate path bundle"))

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
