"""Compare warehouses of 1,000 and 10 runs: the time to add a run, and to query `kernel_stats`."""

import argparse
import itertools
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from harness import heading, verdict

import ulpmap

SAMPLE = Path(__file__).parent.parent / "warehouse" / "samples" / "h200-opencl.obs"
FEW = 10
# The derived tables' files are merged at every eighth run, so this includes one merge.
ROUNDS = 8

QUERIES = {
    "kernel_stats, by kernel": "SELECT kernel, max(max_ulp) FROM kernel_stats GROUP BY kernel",
    "kernel_stats joined with runs": (
        "SELECT device, max(max_error) FROM kernel_stats JOIN runs USING (run_id) GROUP BY device"
    ),
}


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    many = parser.parse_args().runs
    builds = itertools.count()

    def add(warehouse: Path) -> None:
        ulpmap.ingest(SAMPLE, labels={"build": str(next(builds))}, warehouse=warehouse)

    def add_and_refresh(warehouse: Path) -> None:
        add(warehouse)
        assert ulpmap.refresh(warehouse=warehouse).built

    with tempfile.TemporaryDirectory(dir=".") as name:
        warehouses = {Path(name, "few"): FEW, Path(name, "many"): many}
        for warehouse, count in warehouses.items():
            for _ in range(count):
                add(warehouse)
            ulpmap.refresh(warehouse=warehouse)

        def compare(label: str, job: Callable[[Path], object]) -> bool:
            """Alternate between the warehouses in one process, to leave out start-up time."""
            times: dict[Path, list[float]] = {warehouse: [] for warehouse in warehouses}
            for _, warehouse in itertools.product(range(ROUNDS), warehouses):
                start = time.perf_counter()
                job(warehouse)
                times[warehouse].append(time.perf_counter() - start)
            few_s, many_s = map(statistics.mean, times.values())
            return verdict(label, f"{many_s / few_s:.2f}x", "at most 2x", many_s <= 2 * few_s)

        heading(f"Time with {many:,} runs / time with {FEW}")
        met = [
            compare(label, lambda warehouse, query=query: ulpmap.sql(query, warehouse=warehouse))
            for label, query in QUERIES.items()
        ]
        met.append(compare("ingest and refresh one run", add_and_refresh))
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
