"""A warehouse of 1,000 runs and a billion lanes, beside one of a tenth the size.

Each made-up device is one of this machine's real captures with seeded errors of its own, and each
of its drivers changes one kernel. Costs are in CPU time, which other work disturbs least.
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
from harness import Cost, cost, heading, verdict

import ulpmap
from ulpmap import corpus
from ulpmap.catalogue import CATALOGUE
from ulpmap.lanes import Lanes, Provenance

DRIVERS = 20
BATCH_RUNS = 100
VARIANTS = ({}, {"options": "-cl-fast-relaxed-math"}, {"device": "numpy"})

QUESTIONS = {
    "across_devices": ["--kernel=sin"],
    "across_drivers": ["--device=GPU 0000"],
    "regressions": [],
    "first_change": ["--device=GPU 0000"],
    "agreement": ["--kernel=sin"],
    "odd_one_out": ["--kernel=sin"],
    "nondeterminism": [],
}

Capture = tuple[Provenance, Lanes]


def real_captures(lanes: int, folder: Path) -> list[Capture]:
    each = -(-lanes // len(CATALOGUE))
    runs = [ulpmap.capture(lanes=each, warehouse=folder, **variant) for variant in VARIANTS]
    return [(run.provenance, Lanes.concat(list(run.batches()))) for run in runs]


def nudged(lanes: Lanes, among: np.ndarray, seed: int) -> Lanes:
    """One in a hundred of some lanes gets another last bit."""
    chosen = among & (np.random.default_rng(seed).random(len(lanes)) < 0.01)
    return replace(lanes, out_bits=lanes.out_bits ^ chosen)


def variations(captures: list[Capture]) -> Iterator[Capture]:
    """Device by device, and driver by driver, without end."""
    for device in range(10**4):
        stated, lanes = captures[device % len(captures)]
        lanes = nudged(lanes, np.ones(len(lanes), bool), device)
        for driver in range(DRIVERS):
            lanes = nudged(lanes, lanes.codes == (device + 7 * driver) % len(CATALOGUE), driver)
            day = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(driver)
            name = f"GPU {device:04}"
            yield replace(stated, device=name, driver=str(driver), captured_at=day), lanes


def measure(runs: int, captures: list[Capture], folder: Path) -> dict[str, Cost]:
    warehouse, inbox, source = (
        f"--warehouse={folder}/warehouse",
        folder / "in",
        variations(captures),
    )

    def ingest(count: int) -> Cost:
        inbox.mkdir(parents=True)
        for number in range(count):
            stated, lanes = next(source)
            corpus.write(inbox / f"{number:04}.parquet", "run.parquet", stated, [lanes])
        spent = cost("ingest", str(inbox), warehouse)
        shutil.rmtree(inbox)
        return spent

    def steps() -> Iterator[tuple[str, Cost]]:
        batches = [ingest(min(BATCH_RUNS, runs - done)) for done in range(0, runs, BATCH_RUNS)]
        seconds, cpu_seconds, peaks = zip(*batches, strict=True)
        yield "ingest", Cost(sum(seconds), sum(cpu_seconds), max(peaks))
        yield "refresh --full", cost("refresh", "--full", warehouse)
        ingest(1)
        yield "refresh, after one more run", cost("refresh", warehouse)
        for question, filters in QUESTIONS.items():
            yield " ".join([question, *filters]), cost("history", question, *filters, warehouse)
        yield "report", cost("report", f"--output={folder}/report.html", warehouse)

    heading(f"{runs:,} runs, {runs * len(captures[0][1]):,} lanes")
    costs = {}
    for step, spent in steps():
        costs[step] = spent
        print(f"  {step:<46} {spent.cpu_seconds:8.1f} CPU s {spent.peak_mib:6.0f} MiB", flush=True)
    for part in ("warehouse/facts", "warehouse/derived", "report.html"):
        paths = [folder / part, *(folder / part).rglob("*")]
        print(f"  {part:<46} {sum(p.stat().st_size for p in paths if p.is_file()) / 1e6:8.1f} MB")
    return costs


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--lanes", type=int, default=10**6, help="in each run")
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the warehouses")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=".") as name:
        folder = asked.keep or Path(name)
        captures = real_captures(asked.lanes, Path(name, "real"))
        small, large = (
            measure(runs, captures, folder / str(runs)) for runs in (asked.runs // 10, asked.runs)
        )
    heading("CPU time with ten times the runs, and peak memory")
    met = []
    for step, spent in large.items():
        growth = spent.cpu_seconds / small[step].cpu_seconds
        figure, is_met = (
            f"{growth:.1f}x, {spent.peak_mib:.0f} MiB",
            growth <= 10 and spent.peak_mib < 2048,
        )
        met.append(verdict(step, figure, "at most 10x, under 2 GiB", is_met))
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
