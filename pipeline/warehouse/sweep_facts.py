"""The tables that a sweep stores with its kept lanes. Only a device can make them again."""

import pyarrow as pa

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
#: For a monotonic function, how often its output steps backwards, and the first two inputs between
#: which it does. Sweeps of the first release lack these.
STEPS = [("backward_steps", pa.int64()), ("backward_inputs", pa.list_(pa.uint32()))]

#: A row for each kernel (with a NULL binade) and for each of its binades.
STATS = pa.schema(
    [
        ("kernel", pa.string()),
        *BINADE,
        *MEASURES,
        ("coverage", pa.string()),
        ("judged_on", pa.string()),
        *STEPS,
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
        # For a block of an adaptive search's rounds, one of the two stages below. Only the files of
        # such a search have this column.
        ("stage", pa.string()),
    ]
)
#: Blocks that follow from the search's own results, and those that may follow from stored lanes.
OWN_STAGE, FINAL_STAGE = "own", "final"
#: An adaptive search also stores STATS of the inputs that every search like it has. In the row of
#: a whole kernel, `max_ulp` and `max_error` cover OWN_STAGE too.
FIXED_STATS = "sweep_fixed_stats"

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
        rows = file.read()
    columns = {"sweep_stats": STATS, "sweep_blocks": BLOCKS}.get(role, rows.schema)
    if rows.schema != columns:
        return pa.concat_tables([columns.empty_table(), rows], promote_options="default")
    return rows


def ranked(stats: pa.Table, *, by_binade: bool = False) -> pa.Table:
    """The rows by kernel or by binade, sorted as `stats` sorts them, with integer kernels last."""
    is_total = [binade is None for binade in stats["binade"].to_pylist()]
    totals = [stats.slice(place, 1) for place, total in enumerate(is_total) if total]

    def rank(total: pa.Table) -> tuple[float, int, float, str]:
        (row,) = total.select(["kernel", *(name for name, _ in MEASURES)]).to_pylist()
        # With no distance, a float kernel is worst of all, and an integer kernel goes last.
        no_distance = float("inf") if row["incomparable"] else -1 / (1 + row["diverged"])
        worst = no_distance if row["max_ulp"] is None else row["max_ulp"]
        return -worst, -row["incomparable"], -(row["max_error"] or 0), row["kernel"]

    rows = pa.concat_tables([stats.slice(0, 0), *sorted(totals, key=rank)]).combine_chunks()
    if by_binade:
        order = {kernel: place for place, kernel in enumerate(rows["kernel"].to_pylist())}
        kernels = stats["kernel"].to_pylist()
        binades = (place for place, total in enumerate(is_total) if not total)
        places = sorted(binades, key=lambda place: order[kernels[place]])
        rows = stats.take(pa.array(places, pa.int64()))
    split = [name for name, _ in BINADE] if by_binade else []
    measures, steps = ([name for name, _ in columns] for columns in (MEASURES, STEPS))
    return rows.select(["kernel", *split, *measures, "coverage", "judged_on", *steps])
