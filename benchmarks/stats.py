"""`stats` from stored lanes and references, beside a DuckDB hash join of two corpus files."""

import argparse
import sys
import tempfile
from pathlib import Path

import duckdb
from harness import best_times, heading, verdict

import ulpmap
from ulpmap.warehouse import engine, references

KERNELS = ("sin", "exp", "ln", "tanh")

# The peer has less to do than `stats`: no fractional error, and no lanes to name. It is given
# operands without repeats, on which a join would multiply rows.
HASH_JOIN = """
    SELECT kernel, count(*), count_if(ulp = 0), max(ulp), avg(ulp)
    FROM (
        SELECT kernel, ulp(device.out_bits, reference.out_bits) AS ulp
        FROM read_parquet($device) AS device
        JOIN read_parquet($reference) AS reference USING (kernel, in0_bits, in1_bits, in2_bits)
    )
    GROUP BY kernel
"""


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lanes", type=int, default=20_000_000)
    lanes = parser.parse_args().lanes
    heading(f"Hash join time / stats time, {lanes:,} lanes")
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as peer:
        each = lanes // len(KERNELS)
        run = ulpmap.capture(device="numpy", kernels=KERNELS, lanes=each, warehouse=folder)
        references.build(run)
        repeating, reference = Path(folder, "all.parquet"), Path(folder, "reference.parquet")
        ulpmap.ref(run, repeating)
        peer.read_parquet(str(repeating)).select("* EXCLUDE lane").distinct().write_parquet(
            str(reference)
        )
        for statement in engine.preamble():
            peer.execute(statement)
        files = {"device": str(run.path()), "reference": str(reference)}
        ours, theirs = best_times(
            [lambda: ulpmap.stats(run), lambda: peer.execute(HASH_JOIN, files).fetchall()], 3
        )
    ratio = theirs / ours
    return verdict(", ".join(KERNELS), f"{ratio:.2f}x", "at least 3x", ratio >= 3)


if __name__ == "__main__":
    sys.exit(not main())
