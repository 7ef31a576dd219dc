"""Whole `refresh` commands: on nights of the same bits, and beside the first release."""

import argparse
import io
import shutil
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
from harness import Cost, cost, heading, verdict

import ulpmap
from ulpmap.lanes import Lanes
from ulpmap.warehouse import Run, RunWriter, Warehouse

ROOT = Path(__file__).parent.parent
SAMPLE = ROOT / "warehouse" / "samples" / "h200-opencl.obs"
FIRST_RELEASE = "0df1130"
#: Where each folder of the repository is installed.
PACKAGES = {"pipeline": "ulpmap", "sql": "ulpmap/_sql", "kernels": "ulpmap/_kernels"}
#: The share of each run's outputs whose last bit is flipped, so that every kernel differs.
FLIPPED = 0.02


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small-runs", type=int, default=300)
    parser.add_argument("--large-runs", type=int, default=20)
    parser.add_argument("--lanes", type=int, default=1_000_000, help="in each large run")
    parser.add_argument("--rounds", type=int, default=1)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=".") as name:
        folder = Path(name).absolute()
        peer = first_release(folder / "peer")
        small = ulpmap.ingest(SAMPLE, warehouse=folder / "sources")[0].run
        each = asked.lanes // len(small.arities)
        large = ulpmap.capture(
            device="numpy", kernels=[*small.arities], lanes=each, warehouse=folder / "sources"
        )
        # With this provenance, the large runs too are judged by all of OpenCL's profiles.
        large = replace(large, provenance=small.provenance)
        few, many = (nights(folder / f"same-{count}", small, count, 0) for count in (4, 40))
        refresh(few, peer)  # This compiles the peer's modules.

        heading("Time of 40 nights of the same bits / time of 4")
        wall, cpu = ratios((many, None), (few, None), asked.rounds)
        met = [
            verdict(f"wall time; CPU time is {cpu:.2f}x", f"{wall:.2f}x", "at most 2x", wall <= 2)
        ]
        for run, count, least in (small, asked.small_runs, 5), (large, asked.large_runs, 2):
            heading(f"Time at {FIRST_RELEASE} / time now, {count} runs of {run.lanes:,} lanes")
            warehouse = nights(folder / f"differing-{least}", run, count, FLIPPED)
            wall, cpu = ratios((warehouse, peer), (warehouse, None), asked.rounds)
            label = f"wall time; CPU time is {cpu:.2f}x"
            met.append(verdict(label, f"{wall:.2f}x", f"at least {least}x", wall >= least))
    return all(met)


def first_release(folder: Path) -> Path:
    """Lay that commit out as it would be installed."""
    command = ["git", "-C", ROOT, "archive", FIRST_RELEASE, *PACKAGES]
    archive = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    for source, package in PACKAGES.items():
        (folder / source).rename(folder / package)
    return folder


def nights(warehouse: Path, run: Run, count: int, flipped: float) -> Path:
    """Store a run again for each night, with some of its outputs changed."""
    lanes, random = Lanes.concat(list(run.batches())), np.random.default_rng(0)
    for night in range(count):
        date = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=night)
        stated = {"captured_at": date, "host": f"host-{night % 12}", "driver": str(night // 10)}
        out_bits = lanes.out_bits ^ (random.random(len(lanes)) < flipped)
        with RunWriter(Warehouse(warehouse)) as writer:
            writer.add(replace(lanes, out_bits=out_bits))
            writer.commit(replace(run.provenance, **stated))
    return warehouse


def refresh(warehouse: Path, code: Path | None) -> Cost:
    shutil.rmtree(warehouse / "derived", ignore_errors=True)
    return cost("refresh", "--warehouse", str(warehouse), code=code)


def ratios(
    above: tuple[Path, Path | None], below: tuple[Path, Path | None], rounds: int
) -> tuple[float, float]:
    """Of the best wall times, and the best CPU times. Each side is the arguments of `refresh`."""
    costs = np.min([(refresh(*above), refresh(*below)) for _ in range(rounds)], axis=0)
    print("  " + " / ".join("{:.1f} s ({:.1f} s of CPU, {:.0f} MiB)".format(*c) for c in costs))
    wall, cpu, _ = costs[0] / costs[1]
    return wall, cpu


if __name__ == "__main__":
    sys.exit(not main())
