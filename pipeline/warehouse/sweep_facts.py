"""The tables that a sweep stores with its kept lanes. Only a device can make them again."""

import pyarrow as pa
import pyarrow.compute as pc

from .run import Run, checked

#: The columns of `stats`, as every table of statistics has them.
MEASURES = [
    *((name, pa.int64()) for name in ("lanes", "exact", "diverged", "incomparable", "max_ulp")),
    ("mean_ulp", pa.float64()),
    ("max_error", pa.float64()),
    ("worst_inputs", pa.list_(pa.uint32())),
    ("worst_output", pa.uint32()),
    ("worst_reference", pa.uint32()),
    ("max_error_inputs", pa.list_(pa.uint32())),
    ("incomparable_inputs", pa.list_(pa.uint32())),
]
BINADE = [("sign", pa.string()), ("binade", pa.int32())]

#: A row for each kernel (with a NULL binade) and for each of its binades.
STATS = pa.schema(
    [
        ("kernel", pa.string()),
        *BINADE,
        *MEASURES,
        ("coverage", pa.string()),
        ("judged_on", pa.string()),
        ("classes", pa.list_(pa.int64())),  # Lanes in each class, in the classes' order.
        ("histogram", pa.list_(pa.int64())),  # Errors up to 1/2, 1, 2, ... 2^24, and the rest.
    ]
)

#: A row for each block. `first_bits` and `last_bits` are its lowest and highest first operand.
BLOCKS = pa.schema(
    [
        ("kernel", pa.string()),
        *((name, pa.uint32()) for name in ("first_bits", "last_bits", "key")),
        ("lanes", pa.int64()),
        ("checksum", pa.uint32()),
    ]
)

_COUNTS = ("lanes", "judged", "violations", "unjudged", "flushed", "observations", "badly_wrong")
#: The columns of `check`, as every table of verdicts has them.
VERDICT_COLUMNS = pa.schema(
    [
        *((name, pa.string()) for name in ("kernel", "verdict", "coverage")),
        *((name, pa.int64()) for name in _COUNTS),
        ("worst_inputs", pa.list_(pa.uint32())),
        *((name, pa.uint32()) for name in ("worst_output", "worst_reference")),
        *((name, pa.uint32()) for name in ("allowed_low", "allowed_high")),
        ("badly_wrong_inputs", pa.list_(pa.uint32())),
        *((name, pa.uint32()) for name in ("badly_wrong_output", "badly_wrong_reference")),
        ("note", pa.string()),
    ]
)
#: A row for each kernel, if the sweep was given a profile.
VERDICTS = pa.schema([("profile", pa.string()), ("profile_id", pa.string()), *VERDICT_COLUMNS])


def read(run: Run, role: str) -> pa.Table:
    with checked(run, role).open() as file:
        return file.read()


def ranked(stats: pa.Table, *, by_binade: bool = False) -> pa.Table:
    """The rows by kernel or by binade, sorted as `stats` sorts them, with integer kernels last."""
    totals = stats.filter(pc.is_null(stats["binade"]))

    def rank(row: dict[str, int]) -> tuple[float, int, object]:
        # With no distance, a float kernel is worst of all, and an integer kernel goes last.
        no_distance = float("inf") if row["incomparable"] else -1 / (1 + row["diverged"])
        worst = no_distance if row["max_ulp"] is None else row["max_ulp"]
        return -worst, -row["incomparable"], row["kernel"]

    keys = totals.select(["kernel", "max_ulp", "diverged", "incomparable"]).to_pylist()
    order = pa.array([row["kernel"] for row in sorted(keys, key=rank)], pa.string())
    rows = stats.filter(pc.is_valid(stats["binade"])) if by_binade else totals
    split = [name for name, _ in BINADE] if by_binade else []
    rows = rows.select(["kernel", *split, *(name for name, _ in MEASURES), "coverage"])
    return rows.take(pc.sort_indices(pc.index_in(rows["kernel"], order)))
