"""What checking files for damage adds to a query: its time with the check and without."""

import argparse
import sys
import tempfile
import time
from collections.abc import Mapping
from unittest import mock

from harness import heading, verdict

import ulpmap
from ulpmap.warehouse import integrity

KERNELS = ("sin", "exp", "sqrt", "fmaf")
ROUNDS = 7
TARGET = 1.5

#: Elapsed and CPU seconds.
Times = tuple[float, float]

# The fewer columns a query reads, the more the check costs beside it.
OF_ALL_LANES = {
    "one column of lanes": "SELECT sum(out_bits) FROM lanes",
    "lanes by kernel": "SELECT kernel, count(*), max(out_bits) FROM lanes GROUP BY 1",
    "errors by kernel": "SELECT kernel, max(ulp) FROM errors GROUP BY 1",
}
# DuckDB answers this from the files' footers, and reads no lane. It has no target.
OF_NO_LANE = "SELECT count(*) FROM lanes"
OF_ONE_RUN = "SELECT kernel, max(out_bits) FROM lanes WHERE run_id = '{}' GROUP BY 1"


def timed(query: str, warehouse: str) -> Times:
    """Within this process, so that start-up hides nothing."""
    start, cpu_start = time.perf_counter(), time.process_time()
    ulpmap.sql(query, warehouse=warehouse)
    return time.perf_counter() - start, time.process_time() - cpu_start


def unchecked(warehouse: object, files: Mapping[str, str | None]) -> dict[str, str]:
    return {}


def compared(query: str, warehouse: str) -> tuple[list[Times], list[Times]]:
    """The times with the check, and those without. The two take turns."""
    timed(query, warehouse)  # The first query builds references, and computes each SHA-256.
    with_check, without = [], []
    for _ in range(ROUNDS):
        with_check.append(timed(query, warehouse))
        with mock.patch.object(integrity, "damaged", unchecked):
            without.append(timed(query, warehouse))
    return with_check, without


def judged(label: str, ours: list[Times], peers: list[Times]) -> bool:
    ratio, cpu_ratio = (min(t[n] for t in ours) / min(t[n] for t in peers) for n in (0, 1))
    label = f"{label} (CPU time {cpu_ratio:.2f}x)"
    return verdict(label, f"{ratio:.2f}x", f"at most {TARGET}x", ratio <= TARGET)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--lanes", type=int, default=2_000_000, help="in each run")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=".") as many, tempfile.TemporaryDirectory(dir=".") as one:

        def capture(warehouse: str, seed: int) -> str:
            each = asked.lanes // len(KERNELS)
            return ulpmap.capture(
                device="numpy", kernels=KERNELS, lanes=each, seed=seed, warehouse=warehouse
            ).run_id

        run_ids = [capture(many, seed) for seed in range(asked.runs)]
        heading(f"Time with the check / without, {asked.runs} runs of {asked.lanes:,} lanes")
        met = [judged(label, *compared(query, many)) for label, query in OF_ALL_LANES.items()]
        ours, peers = (min(times)[0] for times in compared(OF_NO_LANE, many))
        print(f"  count(*), which reads no lane: {ours / peers:.2f}x, or {ours - peers:.3f} s more")

        heading(f"Time for one run among {asked.runs} / for that run alone, both with the check")
        places = ((OF_ONE_RUN.format(run_ids[0]), many), (OF_ONE_RUN.format(capture(one, 0)), one))
        rounds = [[timed(*place) for place in places] for _ in range(ROUNDS)]
        met.append(judged("lanes by kernel", *map(list, zip(*rounds, strict=True))))
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
