"""The warehouse's kind of fact for a suite of fixtures, and the table that is derived from it."""

import pyarrow as pa

from ..warehouse.kinds import Kind
from ..warehouse.tables import Table

_BITS_BY_NAME = pa.map_(pa.string(), pa.list_(pa.uint32()))

#: A row for each time that a case was run.
RUNS = pa.schema(
    [
        *((name, pa.string()) for name in ("routine", "kind", "name", "arguments")),
        ("scalars", pa.map_(pa.string(), pa.string())),
        ("seed", pa.int64()),
        ("value", pa.float64()),
        *((name, pa.string()) for name in ("verdict", "problem", "detail")),
        ("operand_bits", _BITS_BY_NAME),
        ("output_bits", _BITS_BY_NAME),
        ("excuse", pa.string()),
    ]
)
SUITE = Kind("suite", "suite_id", {"fixture_runs": RUNS})

#: A row for each routine that ran.
TALLIES = pa.schema(
    [
        ("routine", pa.string()),
        ("worst", pa.float64()),
        *((name, pa.int64()) for name in ("runs", "failed")),
        ("directed_worst", pa.float64()),
        *((name, pa.int64()) for name in ("directed", "directed_failed", "known")),
        ("worst_arguments", pa.string()),
    ]
)
TALLIES_TABLE = Table.from_sql(
    "fixture_tallies", SUITE, "fixture_runs", "stats/fixture_tallies", TALLIES
)
