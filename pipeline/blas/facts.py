"""What a suite of fixtures stores. Only its library can make it again."""

import pyarrow as pa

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

#: A row for each routine that ran, which sql/stats/fixture_tallies.sql derives.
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
